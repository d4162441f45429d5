/* Instantiating and replaying graphs. */
#include "core/runtime/graph.h"

#include "core/runtime/watch.h"

#include <stdlib.h>

/* The driver frees a graph that is in flight when it completes, and each held resource knows of the
 * replays that use it. */
static void dispose_graph(Resource *resource) {
  Graph *graph = (Graph *)resource;
  Device *device = resource->device;
  if (graph->executable)
    runtime_defer(device->runtime, DEVICE_CALL(device, GraphExecDestroy, graph->executable));
  use_list_release(&graph->held);
}

static const ResourceType GRAPH_RESOURCE = {"graph", dispose_graph, .disposes_in_order = true};

/* Takes `held`. */
static Error *instantiate(Device *device, CUgraph recorded, UseList held, Graph **result) {
  Graph *graph = calloc(1, sizeof *graph);
  if (!graph) {
    use_list_release(&held);
    return error_no_memory();
  }
  resource_init(&graph->resource, &GRAPH_RESOURCE, device);
  graph->held = held;
  graph->peer_losses = device->runtime->peer_losses;
  Error *error = DEVICE_CALL(device, GraphGetNodes, recorded, NULL, &graph->node_count)
                     ?: DEVICE_CALL(device, GraphInstantiateWithFlags, &graph->executable, recorded,
                                    CUDA_GRAPH_INSTANTIATE_FLAG_USE_NODE_PRIORITY);
  if (error)
    resource_release(&graph->resource);
  else
    *result = graph;
  return error;
}

Error *graph_from_recording(Device *device, Graph **graph) {
  CUgraph recorded;
  UseList held;
  TRY(recording_end(device->runtime, &recorded, &held));
  Error *error = instantiate(device, recorded, held, graph);
  runtime_defer(device->runtime, DEVICE_CALL(device, GraphDestroy, recorded));
  return error;
}

void graph_abandon_recording(Device *device) {
  CUgraph recorded;
  UseList held;
  error_free(recording_end(device->runtime, &recorded, &held)
                 ?: DEVICE_CALL(device, GraphDestroy, recorded));
  use_list_release(&held);
}

Error *graph_launch(Graph *graph, Stream *stream) {
  Device *device = graph->resource.device;
  if (device->runtime->recording)
    return error_new("cannot launch a graph while another is being recorded; call the function "
                     "that it was recorded from");
  if (stream->device != device)
    return error_new("the graph was recorded on device %d, and the stream is on device %d",
                     device->ordinal, stream->device->ordinal);
  if (graph->held.crosses_devices && graph->peer_losses != device->runtime->peer_losses)
    return error_new("the graph uses several devices, and peer access has been disabled since it "
                     "was recorded; record it again");
  TRY(watch_again(graph->held.mailboxes));
  Operation replay = {.kind = OPERATION_GRAPH,
                      .name = "a graph",
                      .stream = stream,
                      .uses = graph->held.uses,
                      .use_count = graph->held.count,
                      .mailboxes = graph->held.mailboxes};
  return QUEUE(&replay, GraphLaunch, graph->executable, replay.handle);
}

bool graph_uses(const Graph *graph, const Resource *resource, Range range) {
  for (const Use *use = graph->held.uses; use < graph->held.uses + graph->held.count; use++)
    if (use->resource == resource && ranges_overlap(use->range, range)) return true;
  return false;
}
