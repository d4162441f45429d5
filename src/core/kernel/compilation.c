/* Hands a copy of a source to a worker, which may outlive the wait and the runtime. */
#include "core/kernel/compilation.h"

#include "core/runtime/observer.h"
#include "core/runtime/wait.h"

#include <stdlib.h>

enum { INTERRUPT_PERIOD = 5000000 }; /* in nanoseconds */

Error *compilation_recall(Device *device, const Source *source, CodeImage **image) {
  Target target;
  TRY(device_target(device, &target));
  uint64_t start = clock_nanoseconds();
  TRY(compile_recall(source, target, image));
  if (*image && device->runtime->observer)
    device->runtime->observer->compiled(device->runtime, source->name, start, true);
  return NULL;
}

static void run(WorkerTask *task) {
  Compilation *self = (Compilation *)task;
  self->error =
      compile(&self->source, self->target, &self->cancellation, &self->image, &self->was_cached);
}

static void dispose(WorkerTask *task) {
  Compilation *self = (Compilation *)task;
  source_free(&self->source);
  code_image_free(self->image);
  error_free(self->error);
  free(self);
}

Error *compilation_create(Device *device, const Source *source, Compilation **result) {
  Target target;
  TRY(device_target(device, &target));
  TRY(compiler_load(target.machine));
  Compilation *compilation = malloc(sizeof *compilation);
  if (!compilation) return error_no_memory();
  *compilation = (Compilation){.task = {.run = run, .dispose = dispose}, .target = target};
  Error *error = source_copy(source, &compilation->source);
  if (error)
    free(compilation);
  else
    *result = compilation;
  return error;
}

Error *compilation_wait(Compilation *compilation, Runtime *runtime, CodeImage **image) {
  uint64_t start = clock_nanoseconds();
  workers_hurry(&compilation->task);
  while (!workers_wait(&compilation->task, INTERRUPT_PERIOD)) TRY(wait_check_interrupt(runtime));
  if (runtime->observer)
    runtime->observer->compiled(runtime, compilation->source.name, start, compilation->was_cached);
  Error *error = compilation->error;
  *image = compilation->image;
  compilation->image = NULL;
  compilation->error = NULL;
  return error;
}

void compilation_free(Compilation *compilation) {
  if (compilation->task.state == TASK_RUNNING) compile_cancel(&compilation->cancellation);
  workers_abandon(&compilation->task);
}

Error *compilation_run(Device *device, const Source *source, CodeImage **image) {
  TRY(compilation_recall(device, source, image));
  if (*image) return NULL;
  Compilation *compilation;
  TRY(compilation_create(device, source, &compilation));
  Error *error = compilation_wait(compilation, device->runtime, image);
  compilation_free(compilation);
  return error;
}
