/* The recording of streams' work into a graph. */
#pragma once

#include "cpu/queue.h"

/* Nodes are numbered from 1, so that 0 is "none". */
typedef struct Node {
  size_t previous; /* in the same stream */
  size_t joined;   /* what the stream waited for */
  Work *work;
  CUevent records, awaits; /* events outside the graph */
} Node;

typedef struct Capture {
  Counted counted;
  struct Stream *origin; /* NULL once the capture has ended */
  CUstreamCaptureMode mode;
  pthread_t thread;
  bool is_spoiled;
  Node *nodes;
  size_t count, capacity;
  LIST_HEAD(, Stream) streams;
  LIST_ENTRY(Capture) others;
} Capture;

/* Appends to the capture that `stream` is in. */
CUresult cpu_capture_node(struct Stream *stream, Node node);

/* Brings a stream into a capture. */
void cpu_join_capture(struct Stream *stream, Capture *capture);

/* For a stream that is being destroyed. */
void cpu_abandon_capture(struct Stream *stream);

/* Each fails, and spoils the captures concerned, if the call is not allowed now: on a stream that
 * is being captured, in a context that has one, or during any capture that is not relaxed. */
CUresult cpu_forbid_in_stream_capture(struct Stream *stream, const char *action);
CUresult cpu_forbid_in_context_capture(const Context *context, const char *action);
CUresult cpu_forbid_in_strict_capture(const char *action);
