/* Each runtime's list of the built-in kernels that it has needed. */
#include "core/builtin.h"

#include "core/embedded.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { MAX_INSTANCE = 96, HEADER_COUNT = 4 };

/* What the kernels may include. */
static const char *const HEADERS[HEADER_COUNT] = {"cuda/compiler/runtime.cuh",
                                                  "cuda/kernels/elements.cuh",
                                                  "cuda/kernels/keys.cuh", "cuda/kernels/walk.cuh"};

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
  char *options[] = {"-minimal"}, *headers[HEADER_COUNT];
  for (int i = 0; i < HEADER_COUNT; i++) headers[i] = (char *)embedded_file(HEADERS[i])->text;
  Source source = {.text = {file->text, file->size},
                   .name = name,
                   .options = {.items = options, .count = 1},
                   .header_names = {.items = (char **)HEADERS, .count = HEADER_COUNT},
                   .header_texts = {.items = headers, .count = HEADER_COUNT},
                   .kernels = {.items = instances, .count = 1}};
  Error *error = kernel_compile(device, &source, instance, &builtin->kernel);
  if (error)
    free(builtin);
  else
    device->runtime->builtins = builtin;
  return error;
}

Error *builtin_launch(Launch *launch, void **parameters, const char *file,
                      const char *instance_format, ...) {
  char instance[MAX_INSTANCE];
  va_list arguments;
  va_start(arguments, instance_format);
  vsnprintf(instance, sizeof instance, instance_format, arguments);
  va_end(arguments);

  Device *device = launch->stream->device;
  const Builtin *builtin = device->runtime->builtins;
  while (builtin && (strcmp(builtin->instance, instance) != 0 || strcmp(builtin->file, file) != 0))
    builtin = builtin->next;
  if (!builtin) TRY(add_builtin(device, file, instance));
  return launch_kernel(launch, (builtin ?: device->runtime->builtins)->kernel, parameters);
}

void builtin_init(Launch *launch, Stream *stream, const char *name, int64_t blocks,
                  int64_t threads) {
  launch_init(launch, stream, blocks);
  launch->counts_blocks = true;
  launch->block = (Extent){1, {threads, 1, 1}};
  launch->name = name;
}

void builtins_free(Runtime *runtime) {
  while (runtime->builtins) {
    Builtin *builtin = runtime->builtins;
    runtime->builtins = builtin->next;
    kernel_free(builtin->kernel);
    free(builtin);
  }
}
