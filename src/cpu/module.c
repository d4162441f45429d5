/* Loading and unloading modules, and finding their kernels and variables. */
#include "cpu/module.h"

#include <stdlib.h>
#include <string.h>

#include "cpu/capture.h"
#include "cpu/link.h"
#include "cpu/reference.h"

static void close_module(void *object) {
  Module *module = object;
  for (size_t i = 0; i < module->part_count; i++) cpu_close(module->parts[i]);
}

static void destroy_module(void *object) {
  Module *module = object;
  free(module->parts);
  ptx_free(module->program);
}

const ObjectType CPU_MODULE = {"module", close_module, destroy_module};

static bool is_data(const PtxVariable *variable) {
  return variable->kind == PTX_VARIABLE_GLOBAL || variable->kind == PTX_VARIABLE_CONSTANT;
}

static CUresult open_parts(Module *module) {
  size_t variable_count = 0;
  while (ptx_kernel(module->program, module->function_count)) module->function_count++;
  while (ptx_variable(module->program, variable_count)) variable_count++;
  module->parts = calloc(module->function_count + variable_count + 1, sizeof(Object *));
  REQUIRE_HOST_MEMORY(module->parts);
  for (size_t i = 0; i < module->function_count; i++) {
    Function *function = cpu_open_function(module, ptx_kernel(module->program, i));
    REQUIRE_HOST_MEMORY(function);
    module->parts[module->part_count++] = &function->object;
  }
  for (size_t i = 0; i < variable_count; i++) {
    const PtxVariable *variable = ptx_variable(module->program, i);
    Allocation *allocation = NULL;
    Reference *reference = NULL;
    if (!is_data(variable))
      CHECK(cpu_open_reference(module, variable, &reference));
    else if (variable->size)
      CHECK(cpu_adopt(module->object.context, MEMORY_VARIABLE, variable->address, variable->size,
                      &allocation));
    module->parts[module->part_count++] = reference ? (Object *)reference : (Object *)allocation;
  }
  return CUDA_SUCCESS;
}

CUresult cpu_ModuleLoadDataEx(CUmodule *handle, const void *image, unsigned count,
                              CUjit_option *keys, void **values) {
  ENTER_CONTEXT(context);
  REQUIRE(image, INVALID_VALUE, "the image is null");
  PtxProgram *program;
  CHECK(cpu_load_image(image, (JitOptions){count, keys, values}, &program));
  Module *module = cpu_open(&CPU_MODULE, sizeof *module, context);
  if (!module) ptx_free(program);
  REQUIRE_HOST_MEMORY(module);
  module->program = program;
  CUresult result = open_parts(module);
  if (result)
    cpu_close(module);
  else
    *handle = module->object.handle;
  return result;
}

/* As on a GPU, this waits for the device. */
CUresult cpu_ModuleUnload(CUmodule handle) {
  ENTER_TO_RELEASE();
  Module *module;
  FIND(module, &CPU_MODULE, handle);
  CHECK(cpu_forbid_in_strict_capture("unloading a module"));
  cpu_drain(module->object.context);
  return cpu_close_handle(&CPU_MODULE, handle);
}

CUresult cpu_ModuleGetFunction(CUfunction *function, CUmodule handle, const char *name) {
  ENTER();
  Module *module;
  FIND(module, &CPU_MODULE, handle);
  for (size_t i = 0; i < module->function_count; i++) {
    if (strcmp(ptx_kernel(module->program, i)->name, name) != 0) continue;
    *function = module->parts[i]->handle;
    return CUDA_SUCCESS;
  }
  return FAIL(NOT_FOUND, "the module has no kernel '%s'", name);
}

CUresult cpu_ModuleGetFunctionCount(unsigned *count, CUmodule handle) {
  ENTER();
  Module *module;
  FIND(module, &CPU_MODULE, handle);
  *count = (unsigned)module->function_count;
  return CUDA_SUCCESS;
}

CUresult cpu_ModuleEnumerateFunctions(CUfunction *functions, unsigned count, CUmodule handle) {
  ENTER();
  Module *module;
  FIND(module, &CPU_MODULE, handle);
  for (size_t i = 0; i < MIN(count, module->function_count); i++)
    functions[i] = module->parts[i]->handle;
  return CUDA_SUCCESS;
}

CUresult cpu_ModuleGetGlobal(CUdeviceptr *address, size_t *size, CUmodule handle,
                             const char *name) {
  ENTER();
  Module *module;
  FIND(module, &CPU_MODULE, handle);
  const PtxVariable *variable;
  for (size_t i = 0; (variable = ptx_variable(module->program, i)); i++) {
    if (!is_data(variable) || strcmp(variable->name, name) != 0) continue;
    if (address) *address = (uintptr_t)variable->address;
    if (size) *size = variable->size;
    return CUDA_SUCCESS;
  }
  return FAIL(NOT_FOUND, "the module has no variable '%s'", name);
}
