/* A few threads that run a Mover over the pieces of one large transfer. One thread cannot copy
 * memory as fast as the bus takes it. */
#pragma once

#include "core/transfer/transfer.h"

#include <pthread.h>

enum { MOVER_POOL_MAX_THREADS = 8, MOVER_POOL_MAX_PENDING = 16 };

typedef struct Piece {
  size_t offset, size;
  void *bytes;
  bool done;
  Error *error;
} Piece;

typedef struct MoverPool {
  Mover mover;
  pthread_mutex_t lock;
  pthread_cond_t submitted, completed;
  Piece pieces[MOVER_POOL_MAX_PENDING]; /* a ring */
  size_t submit_count, start_count, collect_count;
  bool stopping;
  size_t thread_count;
  pthread_t threads[MOVER_POOL_MAX_THREADS];
} MoverPool;

/* With few pieces, or no threads to be had, mover_pool_submit does the work itself. */
void mover_pool_start(MoverPool *pool, Mover mover, size_t piece_count);

/* At most MOVER_POOL_MAX_PENDING pieces may be uncollected. */
void mover_pool_submit(MoverPool *pool, size_t offset, void *bytes, size_t size);

/* Waits for the oldest uncollected piece. */
MUST_CHECK Error *mover_pool_collect(MoverPool *pool);

void mover_pool_stop(MoverPool *pool);
