/* Work that any thread leaves for the one that may use the runtime. That is the state's until the
 * state closes, and from then on whichever brings an errand. */
#pragma once

#include "core/runtime/runtime.h"

struct Errand {
  void (*run)(Errand *errand); /* may free it */
  Errand *next;
};

/* From any thread, at any time. The errand holds a reference to the runtime until it has run. */
void errand_send(Runtime *runtime, Errand *errand);

/* Runs those that have been sent. */
void errands_run(Runtime *runtime);

/* The state's last use of the runtime but for its release. */
void errands_leave_unattended(Runtime *runtime);
