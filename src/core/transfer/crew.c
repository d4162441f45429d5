/* The threads of a large transfer. They touch host memory only, never the driver. */
#include "core/transfer/crew.h"

#include <signal.h>
#include <unistd.h>

/* Called with the lock held. */
static void run_next_piece(Crew *crew) {
  Piece *piece = &crew->pieces[crew->start_count++ % CREW_MAX_PENDING];
  pthread_mutex_unlock(&crew->lock);
  Error *error = crew->mover.move(crew->mover.context, piece->offset, piece->bytes, piece->size);
  pthread_mutex_lock(&crew->lock);
  piece->error = error;
  piece->done = true;
  pthread_cond_signal(&crew->completed);
}

static void *work(void *argument) {
  Crew *crew = argument;
  pthread_mutex_lock(&crew->lock);
  while (!crew->stopping) {
    if (crew->start_count < crew->submit_count)
      run_next_piece(crew);
    else
      pthread_cond_wait(&crew->submitted, &crew->lock);
  }
  pthread_mutex_unlock(&crew->lock);
  return NULL;
}

void crew_start(Crew *crew, Mover mover, size_t piece_count) {
  *crew = (Crew){.mover = mover,
                 .lock = PTHREAD_MUTEX_INITIALIZER,
                 .submitted = PTHREAD_COND_INITIALIZER,
                 .completed = PTHREAD_COND_INITIALIZER};
  size_t wanted = piece_count > 1 ? piece_count : 0, cores = (size_t)sysconf(_SC_NPROCESSORS_ONLN);
  if (wanted > cores) wanted = cores;
  if (wanted > CREW_MAX_THREADS) wanted = CREW_MAX_THREADS;

  /* The threads inherit a full mask, so the host's signals still go to its own threads. */
  sigset_t all, old;
  sigfillset(&all);
  pthread_sigmask(SIG_SETMASK, &all, &old);
  while (crew->thread_count < wanted &&
         pthread_create(&crew->threads[crew->thread_count], NULL, work, crew) == 0)
    crew->thread_count++;
  pthread_sigmask(SIG_SETMASK, &old, NULL);
}

void crew_submit(Crew *crew, size_t offset, void *bytes, size_t size) {
  pthread_mutex_lock(&crew->lock);
  crew->pieces[crew->submit_count++ % CREW_MAX_PENDING] =
      (Piece){.offset = offset, .size = size, .bytes = bytes};
  if (!crew->thread_count) run_next_piece(crew);
  pthread_mutex_unlock(&crew->lock);
  pthread_cond_signal(&crew->submitted);
}

Error *crew_collect(Crew *crew) {
  Piece *piece = &crew->pieces[crew->collect_count++ % CREW_MAX_PENDING];
  pthread_mutex_lock(&crew->lock);
  while (!piece->done) pthread_cond_wait(&crew->completed, &crew->lock);
  pthread_mutex_unlock(&crew->lock);
  return piece->error;
}

void crew_stop(Crew *crew) {
  pthread_mutex_lock(&crew->lock);
  crew->stopping = true;
  pthread_mutex_unlock(&crew->lock);
  pthread_cond_broadcast(&crew->submitted);
  for (size_t i = 0; i < crew->thread_count; i++) pthread_join(crew->threads[i], NULL);
  for (size_t i = crew->collect_count; i < crew->submit_count; i++)
    error_free(crew->pieces[i % CREW_MAX_PENDING].error);
  pthread_cond_destroy(&crew->submitted);
  pthread_cond_destroy(&crew->completed);
  pthread_mutex_destroy(&crew->lock);
}
