/* Orders a function's basic blocks so that lanes which part meet again as early as they can. The
 * interpreter always runs the lanes that are furthest behind, so a block must follow all that lead
 * to it, a loop must be contiguous, and only its last instruction may branch back. */
#include <string.h>

#include "cpu/ptx/isa/decoder.h"

#define NONE UINT32_MAX

typedef struct Node {
  uint32_t start, end;
  uint32_t next[2];    /* falling through, and branching */
  uint32_t first_edge; /* of those that lead here; edge e is next[e % 2] of node e / 2 */
  uint32_t sibling_edges[2];
  uint32_t entered, left;  /* times in the depth-first search; 0 if it is never reached */
  uint32_t loop;           /* header of the innermost loop around it, not counting its own */
  uint32_t outermost;      /* union-find over the loops found so far */
  uint32_t child, sibling; /* the members of a loop, in order */
  uint32_t label, latch;   /* `latch` is set for a loop's header */
} Node;

typedef struct Graph {
  Node *nodes;
  uint32_t count, reached;
  uint32_t *preorder, *postorder, *stack;
} Graph;

static Graph find_blocks(Loader *loader, const Instruction *code, uint32_t first, uint32_t length) {
  const uint32_t *labels = loader->labels.items;
  uint32_t *block_at = load_scratch(loader, (length + 1) * sizeof *block_at);
  block_at[0] = 1;
  for (uint32_t i = 0; i < length; i++) {
    if (code[i].control != CONTROL_NONE) block_at[i + 1] = 1;
    if (has_target(&code[i])) block_at[labels[code[i].target] - first] = 1;
  }
  Graph graph = {0};
  for (uint32_t i = 0; i < length; i++) {
    graph.count += block_at[i];
    block_at[i] = graph.count - 1;
  }
  graph.nodes = load_scratch(loader, graph.count * sizeof *graph.nodes);
  graph.preorder = load_scratch(loader, sizeof(uint32_t) * graph.count);
  graph.postorder = load_scratch(loader, sizeof(uint32_t) * graph.count);
  graph.stack = load_scratch(loader, sizeof(uint32_t) * (graph.count + 1));
  for (uint32_t i = 0; i < length; i++) {
    uint32_t index = block_at[i];
    Node *node = &graph.nodes[index];
    if (!node->end)
      *node = (Node){.start = i,
                     .first_edge = NONE,
                     .loop = NONE,
                     .outermost = index,
                     .child = NONE,
                     .latch = NONE};
    node->end = i + 1;
    node->next[0] = code[i].control <= CONTROL_BRANCH ? index + 1 : NONE;
    node->next[1] = has_target(&code[i]) ? block_at[labels[code[i].target] - first] : NONE;
  }
  return graph;
}

/* Takes branches before falling through, so that the reversed postorder keeps the source's. */
static void search(Graph *graph) {
  Node *nodes = graph->nodes;
  uint32_t depth = 1, time = 1, finished = 0;
  graph->reached = nodes[0].entered = 1;
  while (depth) {
    uint32_t index = graph->stack[depth - 1], fresh = NONE;
    Node *node = &nodes[index];
    for (uint32_t side = 0; side < 2; side++)
      if (node->next[side] != NONE && !nodes[node->next[side]].entered) fresh = node->next[side];
    if (fresh != NONE) {
      nodes[fresh].entered = ++time;
      graph->preorder[graph->reached++] = graph->stack[depth++] = fresh;
      continue;
    }
    for (uint32_t side = 0; side < 2; side++) {
      if (node->next[side] == NONE) continue;
      node->sibling_edges[side] = nodes[node->next[side]].first_edge;
      nodes[node->next[side]].first_edge = index * 2 + side;
    }
    node->left = ++time;
    graph->postorder[finished++] = index;
    depth--;
  }
}

static bool descends_from(const Node *node, const Node *ancestor) {
  return node->entered >= ancestor->entered && node->left <= ancestor->left;
}

static uint32_t outermost(Node *nodes, uint32_t index) {
  while (nodes[index].outermost != index)
    index = nodes[index].outermost = nodes[nodes[index].outermost].outermost;
  return index;
}

/* A loop is what reaches its header again from below it in the search. Inner loops come first. */
static void find_loop(Loader *loader, Graph *graph, uint32_t header) {
  Node *nodes = graph->nodes;
  uint32_t depth = 0;
  for (graph->stack[depth++] = header; depth;) {
    uint32_t edge = nodes[graph->stack[--depth]].first_edge;
    for (; edge != NONE; edge = nodes[edge / 2].sibling_edges[edge % 2]) {
      if (!descends_from(&nodes[edge / 2], &nodes[header])) continue;
      if (nodes[header].latch == NONE) nodes[header].latch = body_new_label(loader);
      uint32_t member = outermost(nodes, edge / 2);
      if (member == header) continue;
      nodes[member].loop = nodes[member].outermost = header;
      graph->stack[depth++] = member;
    }
  }
}

static uint32_t edge_label(const Node *from, const Node *to) {
  return descends_from(from, to) ? to->latch : to->label;
}

/* Places a label, first dropping a jump to it from just before. */
static void place(Loader *loader, uint32_t label, uint32_t *barrier) {
  PtxProgram *program = loader->program;
  const Instruction *end = program->code.items + program->code.count;
  if (program->code.count > *barrier && end[-1].control == CONTROL_JUMP && end[-1].target == label)
    program->code.count--;
  body_place_label(loader, label);
  *barrier = program->code.count;
}

static void copy_block(Loader *loader, const Graph *graph, const Node *node,
                       const Instruction *code) {
  for (uint32_t i = node->start; i < node->end; i++) {
    Instruction copy = code[i];
    if (has_target(&copy)) copy.target = edge_label(node, &graph->nodes[node->next[1]]);
    APPEND(loader, loader->program->code, copy);
    loader->body.location = copy.location;
  }
  if (node->next[0] != NONE) emit_jump(loader, edge_label(node, &graph->nodes[node->next[0]]));
}

void layout_blocks(Loader *loader, uint32_t first) {
  PtxProgram *program = loader->program;
  uint32_t length = program->code.count - first;
  Instruction *code = load_scratch(loader, length * sizeof *code);
  memcpy(code, program->code.items + first, length * sizeof *code);
  Graph graph = find_blocks(loader, code, first, length);
  Node *nodes = graph.nodes;
  search(&graph);
  for (uint32_t i = graph.reached; i-- > 0;) find_loop(loader, &graph, graph.preorder[i]);
  uint32_t top = NONE;
  for (uint32_t i = 0; i < graph.reached; i++) {
    Node *node = &nodes[graph.postorder[i]];
    uint32_t *members = node->loop == NONE ? &top : &nodes[node->loop].child;
    node->sibling = *members;
    *members = graph.postorder[i];
    node->label = body_new_label(loader);
  }

  uint32_t barrier = program->code.count = first;
  for (const Node *node = &nodes[top]; node;) {
    place(loader, node->label, &barrier);
    copy_block(loader, &graph, node, code);
    uint32_t next = node->child;
    while (next == NONE && node) {
      if (node->latch != NONE) {
        place(loader, node->latch, &barrier);
        emit_jump(loader, node->label);
      }
      next = node->sibling;
      node = node->loop == NONE ? NULL : &nodes[node->loop];
    }
    node = next == NONE ? NULL : &nodes[next];
  }
  for (Instruction *at = program->code.items + first;
       at < program->code.items + program->code.count; at++)
    if (has_target(at)) at->target = loader->labels.items[at->target];
}
