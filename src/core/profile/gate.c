/* The gate's kernel, in PTX so that profiling needs no compiler. */
#include "core/profile/gate.h"

static const char PTX[] =
    ".version 6.0\n"
    ".target sm_52\n"
    ".address_size 64\n"
    ".entry luacuda_profile_gate(.param .u64 opened, .param .u64 hold, .param .u64 timeout) {\n"
    "  .reg .u64 %address, %hold, %deadline, %opened, %now;\n"
    "  .reg .pred %waits;\n"
    "  ld.param.u64 %address, [opened];\n"
    "  ld.param.u64 %hold, [hold];\n"
    "  ld.param.u64 %deadline, [timeout];\n"
    "  mov.u64 %now, %globaltimer;\n"
    "  add.u64 %deadline, %deadline, %now;\n"
    "again:\n"
    "  ld.volatile.global.u64 %opened, [%address];\n"
    "  mov.u64 %now, %globaltimer;\n"
    "  setp.lt.u64 %waits, %opened, %hold;\n"
    "  setp.lt.and.u64 %waits, %now, %deadline, %waits;\n"
    "  @%waits bra again;\n"
    "  ret;\n"
    "}\n";

Error *gate_load(Gate *gate, Device *device) {
  void *opened = NULL;
  TRY(DEVICE_CALL(device, MemHostAlloc, &opened, sizeof *gate->opened, CU_MEMHOSTALLOC_DEVICEMAP));
  gate->opened = opened;
  gate_open(gate);
  TRY(DEVICE_CALL(device, MemHostGetDevicePointer, &gate->opened_address, opened, 0));
  TRY(DEVICE_CALL(device, ModuleLoadDataEx, &gate->module, PTX, 0, NULL, NULL));
  return DEVICE_CALL(device, ModuleGetFunction, &gate->function, gate->module,
                     "luacuda_profile_gate");
}

void gate_unload(Gate *gate, Device *device) {
  if (gate->module) error_free(DEVICE_CALL(device, ModuleUnload, gate->module));
  if (gate->opened) error_free(DEVICE_CALL(device, MemFreeHost, (void *)gate->opened));
  *gate = (Gate){0};
}

CUresult gate_hold(Gate *gate, const Driver *driver, CUstream stream) {
  gate->holds++;
  void *parameters[] = {&gate->opened_address, &gate->holds, &(uint64_t){GATE_TIMEOUT}};
  return driver->LaunchKernel(gate->function, 1, 1, 1, 1, 1, 1, 0, stream, parameters, NULL);
}
