/* Streams: queues with the rules of the default stream and of capture. */
#pragma once

#include "cpu/capture.h"
#include "cpu/context.h"

typedef struct Stream {
  Queue queue;
  unsigned flags;
  int priority;
  CUaccessPolicyWindow window;
  CUsynchronizationPolicy synchronization_policy;
  Capture *capture; /* or NULL */
  size_t last_node; /* in the capture */
  LIST_ENTRY(Stream) in_context, in_capture;
} Stream;

/* NULL with no memory. */
Stream *cpu_open_default_stream(Context *context);

/* The default streams' handles name those of the current context. */
CUresult cpu_stream(CUstream handle, Stream **stream);

/* Appends a step to a stream that is not being captured, as cpu_push does. */
CUresult cpu_enqueue(Stream *stream, Work *work, Step *after);

/* Queues or captures `work`, and consumes it. May let go of the lock. */
CUresult cpu_submit(Stream *stream, Work *work);
