/* A recorded graph, ready to replay. */
#pragma once

#include "core/runtime/recording.h"

typedef struct Graph {
  Resource resource;
  CUgraphExec executable;
  size_t node_count;
  UseList held;
  uint64_t peer_losses; /* the runtime's, when it was recorded */
} Graph;

/* Ends the recording that was begun on `device`, whatever else happens. */
MUST_CHECK Error *graph_from_recording(Device *device, Graph **graph);

/* Ends the recording and drops what it has. */
void graph_abandon_recording(Device *device);

MUST_CHECK Error *graph_launch(Graph *graph, Stream *stream);

/* Whether a replay reads or writes some of the range. */
bool graph_uses(const Graph *graph, const Resource *resource, Range range);
