/* A list of errands that takes no lock, and who runs them once the state has closed. */
#include "core/runtime/errand.h"

#include "core/runtime/device.h"

void errands_run(Runtime *runtime) {
  if (!atomic_load(&runtime->errands)) return;
  for (Errand *errand = atomic_exchange(&runtime->errands, NULL), *next; errand; errand = next) {
    next = errand->next;
    errand->run(errand);
  }
}

/* A thread that finds the runtime taken leaves its errand to the taker, which looks again after
 * letting go. So none ever blocks, not even inside a release callback that the taker runs. */
static void attend(Runtime *runtime) {
  while (atomic_load(&runtime->errands) && atomic_exchange(&runtime->unattended, false)) {
    errands_run(runtime);
    for (Device *device = runtime->devices; device < runtime->devices + runtime->device_count;
         device++)
      if (device->context) error_free(device_trim(device));
    atomic_store(&runtime->unattended, true);
  }
}

void errands_leave_unattended(Runtime *runtime) {
  atomic_store(&runtime->unattended, true);
  attend(runtime);
}

void errand_send(Runtime *runtime, Errand *errand) {
  runtime_retain(runtime);
  errand->next = atomic_load(&runtime->errands);
  while (!atomic_compare_exchange_weak(&runtime->errands, &errand->next, errand)) continue;
  attend(runtime);
  runtime_release(runtime);
}
