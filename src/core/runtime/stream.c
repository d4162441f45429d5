/* Streams, their marks, and waits for their tickets. */
#include "core/runtime/stream.h"

#include "core/runtime/wait.h"

#include <stdlib.h>

/* A closed stream stays until its work is seen to be finished. Looking at a few busy streams, in
 * turn, each time one is made keeps a script that never waits from piling them up. */
static void reap_closed_streams(Device *device) {
  enum { TURNS = 4 };
  Link *busy = &device->busy_streams;
  for (int turn = 0; turn < TURNS && !list_is_empty(busy); turn++) {
    Stream *stream = LIST_MEMBER(busy->next, Stream, busy);
    list_move(busy, &stream->busy);
    bool finished = true;
    if (stream->closed)
      runtime_defer(device->runtime, stream_query(stream, stream->queued, &finished));
    if (!finished) return;
  }
}

static Stream *new_stream(Device *device, CUstream handle, StreamOptions options) {
  if (!device->runtime->recording) reap_closed_streams(device);
  Stream *stream = calloc(1, sizeof *stream);
  if (!stream) return NULL;
  stream->device = device;
  stream->handle = handle;
  stream->options = options;
  stream->references = 1;
  stream->serial = runtime_serial(device->runtime);
  list_init(&stream->busy);
  return stream;
}

Error *stream_create(Device *device, StreamOptions options, Stream **stream) {
  Stream *created = new_stream(device, NULL, options);
  if (!created) return error_no_memory();
  Error *error =
      DEVICE_CALL(device, StreamCreateWithPriority, &created->handle,
                  options.blocking ? CU_STREAM_DEFAULT : CU_STREAM_NON_BLOCKING, options.priority);
  if (error)
    free(created);
  else
    *stream = created;
  return error;
}

Error *stream_wrap(Device *device, CUstream handle, Stream **stream) {
  int priority = 0;
  unsigned flags = 0;
  TRY(DEVICE_CALL(device, StreamGetPriority, handle, &priority));
  TRY(DEVICE_CALL(device, StreamGetFlags, handle, &flags));
  Stream *wrapped =
      new_stream(device, handle, (StreamOptions){priority, !(flags & CU_STREAM_NON_BLOCKING)});
  if (!wrapped) return error_no_memory();
  wrapped->foreign = true;
  *stream = wrapped;
  return NULL;
}

Error *stream_set_window(Stream *stream, CUaccessPolicyWindow window) {
  for (; stream; stream = stream->stand_in) {
    TRY(DEVICE_CALL(stream->device, StreamSetAttribute, stream->handle,
                    CU_STREAM_ATTRIBUTE_ACCESS_POLICY_WINDOW,
                    &(CUstreamAttrValue){.accessPolicyWindow = window}));
    stream->window = window;
  }
  return NULL;
}

static void destroy_mark(Stream *stream, Mark *mark) {
  if (!mark->event) return;
  runtime_defer(stream->device->runtime, DEVICE_CALL(stream->device, EventDestroy, mark->event));
  mark->event = NULL;
}

/* From here on the struct is only a record, which may outlive the context. */
static void destroy_marks(Stream *stream) {
  for (Mark *mark = stream->marks; mark < stream->marks + MARK_COUNT && mark->event; mark++)
    destroy_mark(stream, mark);
  destroy_mark(stream, &stream->checkpoint);
}

void stream_close(Stream *stream) {
  Device *device = stream->device;
  spares_free(device, stream);
  Error *error = stream->capturing ? NULL : stream_mark(stream);
  if (error) {
    /* Without a last mark nothing could wait for the work later. */
    error = error_first(error, DEVICE_CALL(device, StreamSynchronize, stream->handle));
    stream->finished = stream->queued;
    list_remove(&stream->busy);
    stream->references--; /* the device's; the caller's remains */
  }
  if (!stream->foreign)
    error = error_first(error, DEVICE_CALL(device, StreamDestroy, stream->handle));
  runtime_defer(device->runtime, error);
  stream->closed = true;
  if (list_is_empty(&stream->busy)) destroy_marks(stream);
  stream_release(stream);
}

void stream_release(Stream *stream) {
  if (--stream->references == 0) free(stream);
}

static Error *record_mark(Stream *stream, Mark *mark) {
  if (!mark->event)
    TRY(DEVICE_CALL(stream->device, EventCreate, &mark->event, CU_EVENT_DISABLE_TIMING));
  TRY(DEVICE_CALL(stream->device, EventRecord, mark->event, stream->handle));
  mark->ticket = stream->queued;
  return NULL;
}

Error *stream_mark(Stream *stream) {
  if (stream->marked == stream->queued || stream->finished == stream->queued) return NULL;
  TRY(record_mark(stream, &stream->marks[stream->mark_count % MARK_COUNT]));
  stream->marked = stream->queued;
  stream->mark_count++;
  return NULL;
}

/* The oldest mark that covers an unfinished ticket; it is recorded now if there is none. */
static Error *find_mark(Stream *stream, Ticket ticket, Mark *mark) {
  if (ticket > stream->marked) TRY(stream_mark(stream));
  size_t oldest = stream->mark_count > MARK_COUNT ? stream->mark_count - MARK_COUNT : 0;
  size_t found = stream->mark_count - 1;
  while (found > oldest && stream->marks[(found - 1) % MARK_COUNT].ticket >= ticket) found--;
  *mark = stream->marks[found % MARK_COUNT];
  return NULL;
}

Error *stream_follow(Stream *stream, Stream *other, Ticket ticket) {
  Awaited *awaited = &stream->awaited[other->serial % AWAITED_COUNT];
  if (stream == other || ticket <= other->finished ||
      (awaited->serial == other->serial && ticket <= awaited->ticket))
    return NULL;
  Mark mark;
  TRY(find_mark(other, ticket, &mark));
  TRY(DEVICE_CALL(stream->device, StreamWaitEvent, stream->handle, mark.event, 0));
  *awaited = (Awaited){other->serial, mark.ticket};
  return NULL;
}

/* As find_mark, but the end of a stream of our own needs no event: the stream can be asked. */
static Error *find_goal(Stream *stream, Ticket ticket, Mark *goal) {
  if (ticket <= stream->marked || stream->foreign) return find_mark(stream, ticket, goal);
  *goal = (Mark){NULL, stream->queued};
  return NULL;
}

/* A pool can trim only the frees that a synchronising call has seen, and a query is none. */
static Error *reach_goal(Stream *stream, Mark goal) {
  if (stream->last_free > stream->finished)
    TRY(goal.event ? DEVICE_CALL(stream->device, EventSynchronize, goal.event)
                   : DEVICE_CALL(stream->device, StreamSynchronize, stream->handle));
  stream_note_finished(stream, goal.ticket);
  return NULL;
}

Error *stream_query(Stream *stream, Ticket ticket, bool *finished) {
  *finished = ticket <= stream->finished;
  if (*finished) return NULL;
  Mark goal;
  TRY(find_goal(stream, ticket, &goal));
  TRY(milestone_query(stream->device, (Milestone){goal.event, stream->handle}, finished));
  return *finished ? reach_goal(stream, goal) : NULL;
}

Error *stream_wait(Stream *stream, Ticket ticket) {
  if (ticket <= stream->finished) return NULL;
  Mark goal;
  TRY(find_goal(stream, ticket, &goal));
  TRY(milestone_wait(stream->device, (Milestone){goal.event, stream->handle}));
  return reach_goal(stream, goal);
}

Error *stream_catch_up(Stream *stream) {
  bool reached = false;
  TRY(stream_query(stream, stream->queued, &reached));
  if (reached || stream->closed) return NULL;
  Mark *checkpoint = &stream->checkpoint;
  if (checkpoint->ticket > stream->finished) {
    TRY(milestone_query(stream->device, (Milestone){.event = checkpoint->event}, &reached));
    if (!reached) return NULL;
    if (checkpoint->ticket >= stream->queued) return reach_goal(stream, *checkpoint);
    TRY(reach_goal(stream, *checkpoint));
  }
  return record_mark(stream, checkpoint);
}

void stream_note_finished(Stream *stream, Ticket ticket) {
  if (ticket <= stream->finished) return;
  stream->finished = ticket;
  if (ticket < stream->queued) return;
  list_remove(&stream->busy);
  if (list_is_empty(&stream->device->busy_streams)) stream->device->fault.suspect_count = 0;
  if (stream->closed) destroy_marks(stream);
  stream_release(stream);
}
