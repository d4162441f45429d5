/* Schedules tasks on threads, and keeps them clear of exit and fork. Those two concern the whole
 * process and give their handlers no argument, so this state is global.
 *
 * At exit NVRTC destroys its static objects, which a compile must not be using. It registers some
 * of the destructors in the middle of a compile, so they may run before any atexit handler of ours.
 * The destructors of the exiting thread's own variables come earlier still. */
#include "core/base/workers.h"

#include <pthread.h>
#include <sched.h>
#include <signal.h>
#include <stdlib.h>
#include <time.h>

enum {
  MAX_QUEUED = 32,
  MAX_BACKGROUND_THREADS = 4, /* NVRTC gains nothing from more */
  STACK_BYTES = 64 << 20,     /* it recurses, and a host's default may be small */
  SECOND = 1000000000
};

/* NOLINTBEGIN(bugprone-reserved-identifier,cert-dcl*): glibc's, behind C++'s thread_local */
extern void *__dso_handle;
int __cxa_thread_atexit_impl(void (*destructor)(void *), void *object, void *library);
/* NOLINTEND(bugprone-reserved-identifier,cert-dcl*) */

static struct {
  pthread_mutex_t lock;
  pthread_cond_t ended;
  Link queued, running;
  int holds; /* while there are any, nothing leaves the queue */
  bool has_run, has_retired;
  pthread_t retired; /* the last thread to end, which nobody has joined */
} workers = {.lock = PTHREAD_MUTEX_INITIALIZER,
             .ended = PTHREAD_COND_INITIALIZER,
             .queued = {&workers.queued, &workers.queued},
             .running = {&workers.running, &workers.running}};

static _Thread_local enum { THREAD_NEW, THREAD_WATCHED, THREAD_ENDING } this_thread;

/* ---- With the lock held ---- */

typedef struct Census {
  int all, background, urgent;
} Census;

static Census count_tasks(const Link *list) {
  Census census = {0};
  LIST_EACH (link, list) {
    const WorkerTask *task = LIST_MEMBER(link, WorkerTask, link);
    census.all++;
    census.background += task->is_background;
    census.urgent += task->is_urgent;
  }
  return census;
}

static void *work(void *argument);

/* The thread inherits a full mask, so the host's signals still go to its own threads. */
static bool start_thread(WorkerTask *task) {
  pthread_attr_t attributes;
  pthread_t thread;
  sigset_t all, old;
  pthread_attr_init(&attributes);
  pthread_attr_setstacksize(&attributes, STACK_BYTES);
  sigfillset(&all);
  pthread_sigmask(SIG_SETMASK, &all, &old);
  bool has_started = pthread_create(&thread, &attributes, work, task) == 0;
  pthread_sigmask(SIG_SETMASK, &old, NULL);
  pthread_attr_destroy(&attributes);
  if (!has_started) return false;
  list_append(&workers.running, &task->link);
  task->state = TASK_RUNNING;
  return true;
}

/* One core is left to the script. */
static int background_limit(void) {
  cpu_set_t cores;
  if (sched_getaffinity(0, sizeof cores, &cores) != 0) return MAX_BACKGROUND_THREADS;
  int spare = CPU_COUNT(&cores) - 1;
  return spare < 1 ? 1 : spare < MAX_BACKGROUND_THREADS ? spare : MAX_BACKGROUND_THREADS;
}

static void drop(WorkerTask *task) {
  list_remove(&task->link);
  task->is_background = false;
  task->state = TASK_IDLE;
}

static void drop_queued(void) {
  LIST_EACH (link, &workers.queued) drop(LIST_MEMBER(link, WorkerTask, link));
}

static void start_queued(void) {
  while (!list_is_empty(&workers.queued) && !workers.holds) {
    Census running = count_tasks(&workers.running);
    if (running.urgent > 0 || running.background >= background_limit()) return;
    WorkerTask *task = LIST_MEMBER(list_take_first(&workers.queued), WorkerTask, link);
    if (!start_thread(task)) drop(task);
  }
}

/* A thread is in NVRTC's code until it is gone, as that has thread-local destructors too. */
static void join_retired(void) {
  if (workers.has_retired) pthread_join(workers.retired, NULL);
  workers.has_retired = false;
}

static struct timespec deadline_in(uint64_t nanoseconds) {
  struct timespec now;
  clock_gettime(CLOCK_MONOTONIC, &now);
  nanoseconds += (uint64_t)now.tv_nsec;
  return (struct timespec){now.tv_sec + (time_t)(nanoseconds / SECOND),
                           (long)(nanoseconds % SECOND)};
}

/* False once the deadline has passed. NULL is none. */
static bool await_an_end(const struct timespec *deadline) {
  if (!deadline) return pthread_cond_wait(&workers.ended, &workers.lock) == 0;
  return pthread_cond_clockwait(&workers.ended, &workers.lock, CLOCK_MONOTONIC, deadline) == 0;
}

static void await_background(const struct timespec *deadline) {
  workers.holds++;
  while (count_tasks(&workers.running).background > 0 && await_an_end(deadline)) continue;
  workers.holds--;
  join_retired();
}

/* ---- Exit and fork ---- */

static void end_process(void) {
  pthread_mutex_lock(&workers.lock);
  workers.holds++;
  drop_queued();
  while (!list_is_empty(&workers.running)) await_an_end(NULL);
  join_retired();
  pthread_mutex_unlock(&workers.lock);
}

/* This cannot tell whether the process ends too. So a task that may be long is left to an exit
 * handler, which as the newest runs first. */
static void end_thread(void *unused) {
  (void)unused;
  this_thread = THREAD_ENDING;
  pthread_mutex_lock(&workers.lock);
  await_background(NULL);
  drop_queued();
  Census running = count_tasks(&workers.running);
  pthread_mutex_unlock(&workers.lock);
  if (running.all > running.urgent) atexit(end_process);
}

/* The child's exit should find none of NVRTC's locks taken. The wait has a limit because another
 * library's handler may hold something that the compile needs. */
static void before_fork(void) {
  struct timespec deadline = deadline_in(SECOND);
  pthread_mutex_lock(&workers.lock);
  await_background(&deadline);
}

static void resume_parent(void) {
  start_queued();
  pthread_mutex_unlock(&workers.lock);
}

/* What a running task has half made is left alone. */
static void resume_child(void) {
  drop_queued();
  LIST_EACH (link, &workers.running) {
    WorkerTask *task = LIST_MEMBER(link, WorkerTask, link);
    task->dispose = NULL;
    drop(task);
  }
  workers.ended = (pthread_cond_t)PTHREAD_COND_INITIALIZER;
  workers.holds = 0;
  pthread_mutex_unlock(&workers.lock);
}

static void watch_process(void) {
  pthread_atfork(before_fork, resume_parent, resume_child);
  atexit(end_process);
}

static void watch_this_thread(void) {
  static pthread_once_t once = PTHREAD_ONCE_INIT;
  if (this_thread != THREAD_NEW) return;
  this_thread = THREAD_WATCHED;
  pthread_once(&once, watch_process);
  __cxa_thread_atexit_impl(end_thread, NULL, &__dso_handle);
}

/* ---- Tasks ---- */

static void *work(void *argument) {
  WorkerTask *task = argument;
  pthread_setname_np(pthread_self(), "luacuda compile");
  task->run(task);
  pthread_mutex_lock(&workers.lock);
  /* For an exit from a thread that has given no task: ahead of what NVRTC has just registered. */
  if (!workers.has_run) atexit(end_process);
  workers.has_run = true;
  list_remove(&task->link);
  if (task->is_abandoned)
    task->dispose(task);
  else
    task->state = TASK_DONE;
  join_retired();
  workers.retired = pthread_self();
  workers.has_retired = true;
  start_queued();
  pthread_mutex_unlock(&workers.lock);
  pthread_cond_broadcast(&workers.ended);
  return NULL;
}

bool workers_are_overloaded(void) {
  pthread_mutex_lock(&workers.lock);
  int count = count_tasks(&workers.queued).all;
  pthread_mutex_unlock(&workers.lock);
  return count >= MAX_QUEUED;
}

void workers_queue(WorkerTask *task) {
  if (this_thread == THREAD_ENDING) return;
  watch_this_thread();
  pthread_mutex_lock(&workers.lock);
  task->is_background = true;
  task->state = TASK_QUEUED;
  list_append(&workers.queued, &task->link);
  start_queued();
  pthread_mutex_unlock(&workers.lock);
}

void workers_hurry(WorkerTask *task) {
  watch_this_thread();
  pthread_mutex_lock(&workers.lock);
  if (task->state == TASK_QUEUED) drop(task);
  task->is_urgent = true;
  bool has_no_thread =
      task->state == TASK_IDLE && (this_thread == THREAD_ENDING || !start_thread(task));
  pthread_mutex_unlock(&workers.lock);
  if (!has_no_thread) return;
  task->run(task);
  task->state = TASK_DONE;
}

bool workers_wait(WorkerTask *task, uint64_t nanoseconds) {
  struct timespec deadline = deadline_in(nanoseconds);
  pthread_mutex_lock(&workers.lock);
  while (task->state == TASK_RUNNING && await_an_end(&deadline)) continue;
  pthread_mutex_unlock(&workers.lock);
  return task->state == TASK_DONE;
}

void workers_withdraw(WorkerTask *task) {
  pthread_mutex_lock(&workers.lock);
  if (task->state == TASK_QUEUED) drop(task);
  pthread_mutex_unlock(&workers.lock);
}

void workers_abandon(WorkerTask *task) {
  pthread_mutex_lock(&workers.lock);
  if (task->state == TASK_QUEUED) drop(task);
  bool is_running = task->state == TASK_RUNNING;
  task->is_abandoned = true;
  task->is_urgent = false;
  start_queued();
  pthread_mutex_unlock(&workers.lock);
  if (!is_running && task->dispose) task->dispose(task);
}
