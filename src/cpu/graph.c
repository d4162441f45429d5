/* Ordering a capture's nodes, and replaying them. */
#include "cpu/graph.h"

#include <stdlib.h>

#include "cpu/event.h"

typedef struct Graph {
  Object object;
  size_t count;
  Node nodes[];
} Graph;

typedef struct Executable {
  Object object;
  Graph *graph;
  Step *last_replay; /* a replay waits for the one before it, on whatever stream */
} Executable;

static void destroy_graph(void *object) {
  Graph *graph = object;
  for (size_t i = 0; i < graph->count; i++) cpu_release(graph->nodes[i].work);
}

static void destroy_executable(void *object) {
  Executable *executable = object;
  cpu_release(executable->graph);
  cpu_release(executable->last_replay);
}

static const ObjectType GRAPH = {"graph", NULL, destroy_graph};
static const ObjectType EXECUTABLE = {"executable graph", NULL, destroy_executable};

static bool does_something(const Node *node) { return node->work || node->records || node->awaits; }

/* Places each node as late as its edges allow, as the queues would have run it, so that an edge
 * that is missing shows. `placed` has an entry for "none"; `stack` has room for every node. */
static void place_nodes(const Capture *capture, Graph *graph, bool *placed, size_t *stack) {
  size_t depth = 0;
  placed[0] = true;
  if (capture->origin->last_node) stack[depth++] = capture->origin->last_node;
  while (depth) {
    const Node *node = &capture->nodes[stack[depth - 1] - 1];
    if (!placed[node->previous]) {
      stack[depth++] = node->previous;
    } else if (!placed[node->joined]) {
      stack[depth++] = node->joined;
    } else {
      placed[stack[--depth]] = true;
      if (!does_something(node)) continue;
      graph->nodes[graph->count++] = *node;
      cpu_retain(node->work);
    }
  }
}

static CUresult fill_graph(const Capture *capture, Graph *graph, size_t expected) {
  bool *placed = calloc(capture->count + 1, sizeof *placed);
  size_t *stack = calloc(capture->count + 1, sizeof *stack);
  bool has_memory = placed && stack;
  if (has_memory) place_nodes(capture, graph, placed, stack);
  free(placed);
  free(stack);
  REQUIRE_HOST_MEMORY(has_memory);
  REQUIRE(graph->count == expected, STREAM_CAPTURE_UNJOINED,
          "the capture ends before the work of a stream that it forked");
  return CUDA_SUCCESS;
}

CUresult cpu_make_graph(const Capture *capture, CUgraph *handle) {
  size_t count = 0;
  for (size_t i = 0; i < capture->count; i++) count += does_something(&capture->nodes[i]);
  Context *context = capture->origin->queue.object.context;
  Graph *graph = cpu_open(&GRAPH, sizeof *graph + count * sizeof(Node), context);
  REQUIRE_HOST_MEMORY(graph);
  CUresult result = fill_graph(capture, graph, count);
  if (result)
    cpu_close(graph);
  else
    *handle = graph->object.handle;
  return result;
}

CUresult cpu_GraphGetNodes(CUgraph handle, CUgraphNode *nodes, size_t *count) {
  ENTER();
  Graph *graph;
  FIND(graph, &GRAPH, handle);
  for (size_t i = 0; nodes && i < *count; i++)
    nodes[i] = i < graph->count ? (CUgraphNode)&graph->nodes[i] : NULL;
  *count = nodes ? MIN(*count, graph->count) : graph->count;
  return CUDA_SUCCESS;
}

CUresult cpu_GraphDestroy(CUgraph handle) {
  ENTER_TO_RELEASE();
  return cpu_close_handle(&GRAPH, handle);
}

CUresult cpu_GraphInstantiateWithFlags(CUgraphExec *handle, CUgraph graph_handle,
                                       unsigned long long flags) {
  ENTER_CONTEXT(context);
  Graph *graph;
  FIND(graph, &GRAPH, graph_handle);
  if (flags & CUDA_GRAPH_INSTANTIATE_FLAG_DEVICE_LAUNCH)
    return NEEDS_GPU("launching a graph from a kernel");
  Executable *executable = cpu_open(&EXECUTABLE, sizeof *executable, context);
  REQUIRE_HOST_MEMORY(executable);
  executable->graph = cpu_retain(graph);
  *handle = executable->object.handle;
  return CUDA_SUCCESS;
}

static CUresult replay(const Node *node, Stream *stream) {
  if (node->records) return cpu_enqueue_record(stream, node->records);
  if (node->awaits) return cpu_enqueue_wait(stream, node->awaits);
  return cpu_enqueue(stream, node->work, NULL);
}

CUresult cpu_GraphLaunch(CUgraphExec handle, CUstream stream_handle) {
  ENTER();
  Executable *executable;
  Stream *stream;
  FIND(executable, &EXECUTABLE, handle);
  CHECK(cpu_stream(stream_handle, &stream));
  CHECK(cpu_forbid_in_stream_capture(stream, "launching a graph"));
  CHECK(cpu_enqueue(stream, NULL, executable->last_replay));
  for (size_t i = 0; i < executable->graph->count; i++)
    CHECK(replay(&executable->graph->nodes[i], stream));
  cpu_release(executable->last_replay);
  executable->last_replay = cpu_retain(stream->queue.last);
  cpu_relieve(&stream->queue);
  return CUDA_SUCCESS;
}

CUresult cpu_GraphExecDestroy(CUgraphExec handle) {
  ENTER_TO_RELEASE();
  return cpu_close_handle(&EXECUTABLE, handle);
}
