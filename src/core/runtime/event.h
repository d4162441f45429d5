/* The events that scripts make. Ordering has its own; see stream.h. */
#pragma once

#include "core/runtime/failed_checks.h"

typedef struct Event {
  Resource resource;
  CUevent handle;
  bool timed;
  bool recorded;
  uint64_t graph_serial; /* of the recording in which it marks a place, or 0 */
  Await await;           /* its end is where it was recorded, unless replays record it */
} Event;

/* What a wait for the event waits for. */
Subject event_subject(const Event *event);

MUST_CHECK Error *event_create(Device *device, bool timed, Event **event);

/* In a graph, an event only joins that graph's streams, unless it is `external`: then each replay
 * records it. */
MUST_CHECK Error *event_record(Event *event, Stream *stream, bool external);

MUST_CHECK Error *event_query(Event *event, bool *reached);
MUST_CHECK Error *event_wait(Event *event);

/* Waits for both. */
MUST_CHECK Error *event_elapsed_ms(Event *start, Event *stop, float *milliseconds);

/* Make later work on `stream` wait for the event, or for all that is now queued on `other`. */
MUST_CHECK Error *stream_wait_for_event(Stream *stream, Event *event);
MUST_CHECK Error *stream_wait_for_stream(Stream *stream, Stream *other);
