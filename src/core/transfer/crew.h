/* A few threads that run a Mover over the pieces of one large transfer. One thread cannot copy
 * memory as fast as the bus takes it. */
#pragma once

#include "core/transfer/transfer.h"

#include <pthread.h>

enum { CREW_MAX_THREADS = 8, CREW_MAX_PENDING = 16 };

typedef struct Piece {
  size_t offset, size;
  void *bytes;
  bool done;
  Error *error;
} Piece;

typedef struct Crew {
  Mover mover;
  pthread_mutex_t lock;
  pthread_cond_t submitted, completed;
  Piece pieces[CREW_MAX_PENDING]; /* a ring */
  size_t submit_count, start_count, collect_count;
  bool stopping;
  size_t thread_count;
  pthread_t threads[CREW_MAX_THREADS];
} Crew;

/* With few pieces, or no threads to be had, crew_submit does the work itself. */
void crew_start(Crew *crew, Mover mover, size_t piece_count);

/* At most CREW_MAX_PENDING pieces may be uncollected. */
void crew_submit(Crew *crew, size_t offset, void *bytes, size_t size);

/* Waits for the oldest uncollected piece. */
MUST_CHECK Error *crew_collect(Crew *crew);

void crew_stop(Crew *crew);
