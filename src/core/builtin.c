/* Each runtime's list of the built-in kernels that it has needed. */
#include "core/builtin.h"

#include "core/embedded.h"

#include <stdlib.h>
#include <string.h>

struct Builtin {
  Builtin *next;
  const char *file;
  Kernel *kernel;
  char instance[];
};

static Error *add_builtin(Device *device, const char *name, const char *instance) {
  const EmbeddedFile *file = embedded_file(name);
  size_t size = strlen(instance) + 1;
  Builtin *builtin = malloc(sizeof *builtin + size);
  if (!builtin) return error_no_memory();
  *builtin = (Builtin){device->runtime->builtins, file->name, NULL};
  char *instances[] = {memcpy(builtin->instance, instance, size)};
  Source source = {.text = {file->text, file->size}, .name = name, .kernels = {instances, 1, 1}};
  Error *error = kernel_compile(device, &source, instance, &builtin->kernel);
  if (error)
    free(builtin);
  else
    device->runtime->builtins = builtin;
  return error;
}

Error *builtin_kernel(Device *device, const char *file, const char *instance,
                      const Kernel **kernel) {
  const Builtin *builtin = device->runtime->builtins;
  while (builtin && (strcmp(builtin->instance, instance) != 0 || strcmp(builtin->file, file) != 0))
    builtin = builtin->next;
  if (!builtin) TRY(add_builtin(device, file, instance));
  *kernel = (builtin ? builtin : device->runtime->builtins)->kernel;
  return NULL;
}

void builtins_free(Runtime *runtime) {
  while (runtime->builtins) {
    Builtin *builtin = runtime->builtins;
    runtime->builtins = builtin->next;
    kernel_free(builtin->kernel);
    free(builtin);
  }
}
