/* The threads of a large transfer. They touch host memory only, never the driver. */
#include "core/transfer/mover_pool.h"

#include <signal.h>
#include <unistd.h>

/* Called with the lock held. */
static void run_next_piece(MoverPool *pool) {
  Piece *piece = &pool->pieces[pool->start_count++ % MOVER_POOL_MAX_PENDING];
  pthread_mutex_unlock(&pool->lock);
  Error *error = pool->mover.move(pool->mover.context, piece->offset, piece->bytes, piece->size);
  pthread_mutex_lock(&pool->lock);
  piece->error = error;
  piece->done = true;
  pthread_cond_signal(&pool->completed);
}

static void *work(void *argument) {
  MoverPool *pool = argument;
  pthread_mutex_lock(&pool->lock);
  while (!pool->stopping) {
    if (pool->start_count < pool->submit_count)
      run_next_piece(pool);
    else
      pthread_cond_wait(&pool->submitted, &pool->lock);
  }
  pthread_mutex_unlock(&pool->lock);
  return NULL;
}

void mover_pool_start(MoverPool *pool, Mover mover, size_t piece_count) {
  *pool = (MoverPool){.mover = mover,
                      .lock = PTHREAD_MUTEX_INITIALIZER,
                      .submitted = PTHREAD_COND_INITIALIZER,
                      .completed = PTHREAD_COND_INITIALIZER};
  size_t wanted = piece_count > 1 ? piece_count : 0, cores = (size_t)sysconf(_SC_NPROCESSORS_ONLN);
  if (wanted > cores) wanted = cores;
  if (wanted > MOVER_POOL_MAX_THREADS) wanted = MOVER_POOL_MAX_THREADS;

  /* The threads inherit a full mask, so the host's signals still go to its own threads. */
  sigset_t all, old;
  sigfillset(&all);
  pthread_sigmask(SIG_SETMASK, &all, &old);
  while (pool->thread_count < wanted &&
         pthread_create(&pool->threads[pool->thread_count], NULL, work, pool) == 0)
    pool->thread_count++;
  pthread_sigmask(SIG_SETMASK, &old, NULL);
}

void mover_pool_submit(MoverPool *pool, size_t offset, void *bytes, size_t size) {
  pthread_mutex_lock(&pool->lock);
  pool->pieces[pool->submit_count++ % MOVER_POOL_MAX_PENDING] =
      (Piece){.offset = offset, .size = size, .bytes = bytes};
  if (!pool->thread_count) run_next_piece(pool);
  pthread_mutex_unlock(&pool->lock);
  pthread_cond_signal(&pool->submitted);
}

Error *mover_pool_collect(MoverPool *pool) {
  Piece *piece = &pool->pieces[pool->collect_count++ % MOVER_POOL_MAX_PENDING];
  pthread_mutex_lock(&pool->lock);
  while (!piece->done) pthread_cond_wait(&pool->completed, &pool->lock);
  pthread_mutex_unlock(&pool->lock);
  return piece->error;
}

void mover_pool_stop(MoverPool *pool) {
  pthread_mutex_lock(&pool->lock);
  pool->stopping = true;
  pthread_mutex_unlock(&pool->lock);
  pthread_cond_broadcast(&pool->submitted);
  for (size_t i = 0; i < pool->thread_count; i++) pthread_join(pool->threads[i], NULL);
  for (size_t i = pool->collect_count; i < pool->submit_count; i++)
    error_free(pool->pieces[i % MOVER_POOL_MAX_PENDING].error);
  pthread_cond_destroy(&pool->submitted);
  pthread_cond_destroy(&pool->completed);
  pthread_mutex_destroy(&pool->lock);
}
