/* Profiles: what was queued from which line of the script, and how long the device took over it.
 * Any number can run at once, and each sees what is queued between its own two ends. */
#pragma once

#include "core/base/bytes.h"
#include "core/runtime/observer.h"

enum { MAX_SITES = 8192, MAX_NAME_BYTES = 1024, PLACE_SOURCE_SIZE = 64 };

typedef struct Trace Trace;

typedef struct Place {
  char source[PLACE_SOURCE_SIZE];
  int line; /* 0 when no script is running */
} Place;

/* One name at one place. */
typedef struct Site {
  const char *kind; /* "kernel", "copy", "fill", "graph" or "range" */
  Bytes name;
  Place place;
  size_t index;
} Site;

typedef struct Totals {
  const Site *site; /* NULL if the profile has not met it */
  uint64_t calls, timed_calls, bytes, nanoseconds;
} Totals;

typedef struct Profile {
  Runtime *runtime;
  Link link;
  uint64_t serial;     /* work with a greater one was queued after the profile began */
  uint64_t start, end; /* on the host's clock; `end` is 0 while it runs */
  uint64_t compiles, cache_hits, compile_nanoseconds;
  size_t peak_memory, peak_pinned_memory;
  Trace *trace; /* or NULL */
  Totals totals[MAX_SITES];
} Profile;

/* `trace_path` may be NULL. `locate` gets the runtime's owner, and must not run Lua code. */
MUST_CHECK Error *profile_begin(Runtime *runtime, const char *trace_path,
                                void (*locate)(void *owner, Place *place), Profile **profile);

/* Waits for the profile's own work, and for no other stream. */
MUST_CHECK Error *profile_wait(Profile *profile);

/* Takes the times of what has finished, and puts the trace in place. The rest stays untimed. */
MUST_CHECK Error *profile_end(Profile *profile);

void profile_free(Profile *profile);

/* A stretch of the script that has a name, here and in NVIDIA's tools. */
typedef struct ProfileRange ProfileRange;

MUST_CHECK Error *profile_range_begin(Runtime *runtime, Bytes name, const Place *place,
                                      ProfileRange **range);
void profile_range_end(ProfileRange *range);

/* The rest is for stopwatch.c, while a profile exists. */

/* An operation as the device ran it. */
typedef struct Measurement {
  const Site *site;
  uint64_t serial, bytes;
  uint64_t start, nanoseconds; /* on the host's clock */
} Measurement;

/* Counts an operation that has just been queued, and returns all but its times. */
Measurement profiler_count(const Operation *operation);

/* `introduced` starts at 0 for each stream, and tells which traces have a track for it. */
void profiler_add_time(const Stream *stream, uint64_t *introduced, const Measurement *measurement);
