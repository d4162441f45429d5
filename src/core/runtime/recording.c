/* The stand-in streams of a recording, and the resources that it collects. */
#include "core/runtime/recording.h"

#include "core/runtime/mailbox.h"
#include "core/runtime/unwritten.h"

#include <stdlib.h>

typedef struct Fork {
  struct Fork *next;
  Stream *stream; /* held */
} Fork;

struct Recording {
  Stream *origin; /* begins and ends the capture, and has no work but its first mark */
  Fork *forks;
  UseList held; /* two for each resource: the range that is read, and the range that is written */
};

void use_list_release(UseList *list) {
  for (size_t i = 0; i < list->count; i++) resource_release(list->uses[i].resource);
  free(list->uses);
  for (Mailbox *mailbox = list->mailboxes, *next; mailbox; mailbox = next) {
    next = mailbox->next;
    mailbox_release(mailbox);
  }
  *list = (UseList){0};
}

static Error *create_captured_stream(Device *device, int priority, Stream **stream) {
  TRY(stream_create(device, (StreamOptions){.priority = priority}, stream));
  (*stream)->capturing = true;
  return NULL;
}

Error *recording_begin(Device *device) {
  Runtime *runtime = device->runtime;
  if (runtime->recording) return error_new("a graph is already being recorded");
  Recording *recording = calloc(1, sizeof *recording);
  if (!recording) return error_no_memory();
  Error *error = create_captured_stream(device, 0, &recording->origin)
                     ?: DEVICE_CALL(device, StreamBeginCapture, recording->origin->handle,
                                    CU_STREAM_CAPTURE_MODE_RELAXED);
  if (error) {
    if (recording->origin) stream_close(recording->origin);
    free(recording);
    return error;
  }
  stream_advance(recording->origin);
  runtime->recording = recording;
  return NULL;
}

uint64_t recording_serial(const Runtime *runtime) {
  return runtime->recording ? runtime->recording->origin->serial : 0;
}

Mailbox **recording_mailboxes(Recording *recording) { return &recording->held.mailboxes; }

Error *recording_stand_in(Recording *recording, Stream **stream) {
  Stream *real = *stream;
  if (real->capturing) return NULL;
  if (!real->stand_in) {
    Fork *fork = malloc(sizeof *fork);
    if (!fork) return error_no_memory();
    Stream *stand_in = NULL;
    Error *error = create_captured_stream(real->device, real->options.priority, &stand_in)
                       ?: (real->window.num_bytes ? stream_set_window(stand_in, real->window) : NULL) ?: stream_follow(stand_in, recording->origin, 1);
    if (error) {
      if (stand_in) stream_close(stand_in);
      free(fork);
      return error;
    }
    stream_advance(stand_in);
    stream_retain(real);
    real->stand_in = stand_in;
    *fork = (Fork){recording->forks, real};
    recording->forks = fork;
  }
  *stream = real->stand_in;
  return NULL;
}

static Error *add_resource(UseList *held, Resource *resource) {
  if (held->count == held->capacity) {
    size_t capacity = held->capacity ? 2 * held->capacity : 16;
    Use *uses = realloc(held->uses, capacity * sizeof *uses);
    if (!uses) return error_no_memory();
    held->uses = uses;
    held->capacity = capacity;
  }
  resource->holding = held->count + 1;
  for (Access access = ACCESS_READ; access <= ACCESS_WRITE; access++) {
    resource_retain(resource);
    held->uses[held->count++] = (Use){.resource = resource, .access = access};
  }
  return NULL;
}

Error *recording_hold(Stream *stand_in, Use use, History **history) {
  Recording *recording = stand_in->device->runtime->recording;
  Resource *resource = use.resource;
  recording->held.crosses_devices |= resource->device != stand_in->device;
  if (!resource->holding) TRY(add_resource(&recording->held, resource));
  Use *held = &recording->held.uses[resource->holding - 1];
  Range written = held[ACCESS_WRITE].range;
  /* A replay needs no contents that it makes itself. */
  if (resource->history->made_in != recording->origin->serial &&
      (use.range.begin < written.begin || use.range.end > written.end))
    held[use.access].needs_contents |= use.needs_contents;
  range_widen(&held[use.access].range, use.range);
  History **recorded = &resource->history->recorded;
  if (!*recorded && !(*recorded = calloc(1, sizeof **recorded))) return error_no_memory();
  *history = *recorded;
  return NULL;
}

/* Takes the recording's marks off the resources, and drops the uses that stayed empty. */
static void settle_uses(UseList *held, uint64_t serial) {
  size_t kept = 0;
  for (size_t i = 0; i < held->count; i++) {
    Use use = held->uses[i];
    History **recorded = &use.resource->history->recorded;
    if (*recorded) history_clear(*recorded);
    free(*recorded);
    *recorded = NULL;
    use.resource->holding = 0;
    if (use.access == ACCESS_WRITE) unwritten_add(use, serial);
    if (use.range.begin == use.range.end)
      resource_release(use.resource);
    else
      held->uses[kept++] = use;
  }
  held->count = kept;
}

Error *recording_end(Runtime *runtime, CUgraph *graph, UseList *uses) {
  Recording *recording = runtime->recording;
  Stream *origin = recording->origin;
  Error *error = NULL;
  for (Fork *fork = recording->forks; fork; fork = fork->next) {
    Stream *stand_in = fork->stream->stand_in;
    error = error_first(error, stream_follow(origin, stand_in, stand_in->queued));
  }
  *graph = NULL;
  error = error_first(error, DEVICE_CALL(origin->device, StreamEndCapture, origin->handle, graph));
  if (error && *graph) error_free(DEVICE_CALL(origin->device, GraphDestroy, *graph));

  settle_uses(&recording->held, origin->serial);
  while (recording->forks) {
    Fork *fork = recording->forks;
    recording->forks = fork->next;
    stream_close(fork->stream->stand_in);
    fork->stream->stand_in = NULL;
    stream_release(fork->stream);
    free(fork);
  }
  stream_close(origin);
  runtime->recording = NULL;
  if (error) use_list_release(&recording->held);
  *uses = recording->held;
  free(recording);
  return error;
}
