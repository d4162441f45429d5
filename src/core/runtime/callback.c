/* The queue of due callbacks. cuStreamAddCallback feeds it, because unlike cuLaunchHostFunc it
 * also fires after a fault. */
#include "core/runtime/callback.h"

#include <errno.h>
#include <pthread.h>
#include <stdlib.h>
#include <string.h>
#include <sys/eventfd.h>
#include <time.h>
#include <unistd.h>

enum { SETTLE_MILLISECONDS = 200 };

struct CallbackQueue {
  pthread_mutex_t lock;
  int descriptor;
  atomic_size_t references; /* the owner's, and one for each notice that is owed */
  Link due;
  size_t due_count;
};

typedef struct Entry {
  Notice notice;
  CallbackQueue *queue;
  Link link;
} Entry;

Error *callback_queue_create(CallbackQueue **queue) {
  CallbackQueue *created = malloc(sizeof *created);
  if (!created) return error_no_memory();
  *created = (CallbackQueue){.lock = PTHREAD_MUTEX_INITIALIZER,
                             .descriptor = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK),
                             .references = 1};
  if (created->descriptor < 0) {
    Error *error = error_new("cannot make a descriptor for callbacks: %s", strerror(errno));
    free(created);
    return error;
  }
  list_init(&created->due);
  *queue = created;
  return NULL;
}

void callback_queue_release(CallbackQueue *queue) {
  if (atomic_fetch_sub(&queue->references, 1) != 1) return;
  LIST_EACH (link, &queue->due) free(LIST_MEMBER(link, Entry, link));
  close(queue->descriptor);
  pthread_mutex_destroy(&queue->lock);
  free(queue);
}

int callback_queue_descriptor(const CallbackQueue *queue) { return queue->descriptor; }

/* Runs on a thread of the driver, where no CUDA call is allowed. */
static void deliver(CUstream stream, CUresult result, void *argument) {
  (void)stream;
  Entry *entry = argument;
  CallbackQueue *queue = entry->queue;
  entry->notice.result = result;
  pthread_mutex_lock(&queue->lock);
  list_append(&queue->due, &entry->link);
  if (queue->due_count++ == 0) eventfd_write(queue->descriptor, 1);
  pthread_mutex_unlock(&queue->lock);
  callback_queue_release(queue);
}

Error *callback_queue_add(CallbackQueue *queue, Stream *stream, int64_t token) {
  TRY(runtime_refuse_in_recording(stream->device->runtime, "add a callback"));
  Entry *entry = malloc(sizeof *entry);
  if (!entry) return error_no_memory();
  *entry = (Entry){.notice = {.token = token, .device = stream->device}, .queue = queue};
  atomic_fetch_add(&queue->references, 1);
  Operation add = {.kind = OPERATION_SIGNAL, .stream = stream};
  Error *error = QUEUE(&add, StreamAddCallback, add.handle, deliver, entry, 0);
  if (error) {
    atomic_fetch_sub(&queue->references, 1);
    free(entry);
  }
  return error;
}

size_t callback_queue_due(CallbackQueue *queue) {
  pthread_mutex_lock(&queue->lock);
  size_t count = queue->due_count;
  pthread_mutex_unlock(&queue->lock);
  return count;
}

bool callback_queue_take(CallbackQueue *queue, Notice *notice) {
  pthread_mutex_lock(&queue->lock);
  bool found = queue->due_count > 0;
  if (found) {
    Entry *entry = LIST_MEMBER(queue->due.next, Entry, link);
    *notice = entry->notice;
    list_remove(&entry->link);
    free(entry);
    if (--queue->due_count == 0) eventfd_read(queue->descriptor, &(eventfd_t){0});
  }
  pthread_mutex_unlock(&queue->lock);
  return found;
}

void callback_queue_settle(CallbackQueue *queue) {
  for (int i = 0; i < SETTLE_MILLISECONDS && atomic_load(&queue->references) > 1; i++)
    nanosleep(&(struct timespec){.tv_nsec = 1000000}, NULL);
}
