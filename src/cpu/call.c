/* The way into and out of every call: initialisation, forks, the lock and requested failures. */
#include "cpu/call.h"

#include <stdio.h>
#include <string.h>

#include "cpu/cpu.h"

pthread_mutex_t cpu_lock = PTHREAD_MUTEX_INITIALIZER;
_Thread_local bool cpu_in_callback;

static bool initialized, forked, shut_down;

static struct {
  unsigned long countdown;
  char name[64];
  CUresult code;
} requested_failure;

unsigned long cpu_fail_call(unsigned long count, const char *name, CUresult code) {
  pthread_mutex_lock(&cpu_lock);
  unsigned long left = requested_failure.countdown;
  requested_failure.countdown = count;
  requested_failure.code = code;
  snprintf(requested_failure.name, sizeof requested_failure.name, "%s", name ? name : "");
  pthread_mutex_unlock(&cpu_lock);
  return left;
}

void cpu_shut_down(void) {
  pthread_mutex_lock(&cpu_lock);
  shut_down = true;
  pthread_mutex_unlock(&cpu_lock);
}

static CUresult admit(const char *name, CallKind kind) {
  REQUIRE(!shut_down, DEINITIALIZED, "the driver is shutting down");
  REQUIRE(initialized || kind == CALL_BEFORE_INIT, NOT_INITIALIZED, "cuInit has not been called");
  if (!requested_failure.countdown) return CUDA_SUCCESS;
  bool counts =
      *requested_failure.name ? !strcmp(name, requested_failure.name) : kind != CALL_RELEASING;
  if (!counts || --requested_failure.countdown) return CUDA_SUCCESS;
  cpu_explain(requested_failure.code, "cu%s was made to fail", name);
  return requested_failure.code;
}

CUresult cpu_enter(const char *function, CallKind kind) {
  /* Before the lock, which a thread that the child lacks may hold. */
  REQUIRE(!forked, NOT_INITIALIZED, "CUDA cannot be used in a forked child");
  REQUIRE(!cpu_in_callback, NOT_PERMITTED, "a stream callback may not call the driver");
  pthread_mutex_lock(&cpu_lock);
  CUresult result = admit(function + strlen("cpu_"), kind);
  if (result) pthread_mutex_unlock(&cpu_lock);
  return result;
}

void cpu_leave(const CUresult *entered) {
  if (*entered == CUDA_SUCCESS) pthread_mutex_unlock(&cpu_lock);
}

static void mark_forked(void) { forked = true; }

CUresult cpu_mark_initialized(void) {
  REQUIRE_HOST_MEMORY(pthread_atfork(NULL, NULL, mark_forked) == 0);
  initialized = true;
  return CUDA_SUCCESS;
}
