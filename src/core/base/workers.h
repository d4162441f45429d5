/* The threads on which NVRTC runs. There is one for each running task, and none when idle. The end
 * of the process waits for them, and so for a moment does a fork. */
#pragma once

#include "core/base/list.h"

#include <stdatomic.h>
#include <stdint.h>

typedef enum TaskState {
  TASK_IDLE, /* not yet given to the workers, or dropped by them */
  TASK_QUEUED,
  TASK_RUNNING,
  TASK_DONE
} TaskState;

/* The owner sets the two functions, and the rest to zeros. */
typedef struct WorkerTask {
  void (*run)(struct WorkerTask *task);
  void (*dispose)(struct WorkerTask *task); /* on any thread */
  _Atomic TaskState state;
  bool is_background, is_urgent, is_abandoned;
  Link link;
} WorkerTask;

/* Whether so many tasks are queued that no more should be. */
bool workers_are_overloaded(void);

/* For an idle task that is short. It runs when a core is free and no task is urgent; or, as a
 * thread or the process ends, it is dropped and so is idle again. */
void workers_queue(WorkerTask *task);

/* Makes a task urgent, and starts it if it has not started. With no thread to be had, runs it. */
void workers_hurry(WorkerTask *task);

#define TASK_NO_LIMIT ((uint64_t)INT64_MAX)

/* Waits at most so long for a task that is running, and tells whether it is done. */
bool workers_wait(WorkerTask *task, uint64_t nanoseconds);

/* Drops a task that is queued. */
void workers_withdraw(WorkerTask *task);

/* Never waits: a running task is disposed of when it ends. */
void workers_abandon(WorkerTask *task);
