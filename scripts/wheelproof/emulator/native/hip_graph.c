/* Graphs. Nodes run in the order in which they were added, which respects every dependency. An
   executable graph is a copy of its graph, and a child is a copy of its graph's work. */
#include <stdlib.h>
#include <string.h>

#include "hip.h"

typedef struct Node {
  Work *work;
  size_t work_count;
  size_t index; /* In its graph, and so in each executable of that. */
  bool is_root;
} Node;

struct Graph {
  Node **nodes;
  size_t count;
};

static void *grown_by_one(void *array, size_t count, size_t element_bytes) {
  void *grown = realloc(array, (count + 1) * element_bytes);
  if (!grown)
    stop_broken("this machine has no memory for a graph");
  return grown;
}

static void append(Node *node, Work work) {
  work.arguments = copy_of(work.arguments, work.bytes);
  node->work = grown_by_one(node->work, node->work_count, sizeof work);
  node->work[node->work_count++] = work;
}

static void append_all(Node *node, const Node *other) {
  for (size_t i = 0; i < other->work_count; i++)
    append(node, other->work[i]);
}

static Node *emptied(Node *node) {
  while (node->work_count)
    free((void *)node->work[--node->work_count].arguments);
  return node;
}

static Node *add_node(Graph *graph, size_t dependency_count) {
  Node *node = copy_of(&(Node){NULL, 0, graph->count, !dependency_count}, sizeof *node);
  graph->nodes = (Node **)grown_by_one((void *)graph->nodes, graph->count, sizeof(Node *));
  return graph->nodes[graph->count++] = node;
}

void add_captured(Graph *graph, Work work) {
  append(add_node(graph, graph->count), work);
}

EXPORT hipError_t hipGraphCreate(Graph **graph, unsigned) {
  *graph = allocate(sizeof **graph);
  return hipSuccess;
}

EXPORT hipError_t hipGraphDestroy(Graph *graph) {
  for (size_t i = 0; i < graph->count; i++) {
    free(emptied(graph->nodes[i])->work);
    free(graph->nodes[i]);
  }
  free((void *)graph->nodes);
  free(graph);
  return hipSuccess;
}

EXPORT hipError_t hipGraphInstantiate(Graph **executable, const Graph *graph, Node **, char *,
                                      size_t) {
  hipGraphCreate(executable, 0);
  for (size_t i = 0; i < graph->count; i++)
    append_all(add_node(*executable, i), graph->nodes[i]);
  return hipSuccess;
}

EXPORT hipError_t hipGraphExecDestroy(Graph *executable) {
  return hipGraphDestroy(executable);
}

EXPORT hipError_t hipGraphLaunch(const Graph *executable, Stream *stream) {
  for (size_t i = 0; i < executable->count; i++)
    for (size_t j = 0; j < executable->nodes[i]->work_count; j++)
      enqueue(stream, executable->nodes[i]->work[j]);
  return hipSuccess;
}

/* With no array, only count. With one, `count` first says how many it has room for. */
static hipError_t list_nodes(const Graph *graph, bool only_roots, Node **nodes, size_t *count) {
  size_t found = 0;
  for (size_t i = 0; i < graph->count && (!nodes || found < *count); i++) {
    if (only_roots && !graph->nodes[i]->is_root)
      continue;
    if (nodes)
      nodes[found] = graph->nodes[i];
    found++;
  }
  *count = found;
  return hipSuccess;
}

EXPORT hipError_t hipGraphGetNodes(const Graph *graph, Node **nodes, size_t *count) {
  return list_nodes(graph, false, nodes, count);
}

EXPORT hipError_t hipGraphGetRootNodes(const Graph *graph, Node **nodes, size_t *count) {
  return list_nodes(graph, true, nodes, count);
}

/* Each kind of node has a function that sets it, one that adds it to a graph, and one that changes
   it in an executable. */

#define NEW_NODE Node **node, Graph *graph, const Node *const *, size_t dependency_count
#define ADDED (*node = add_node(graph, dependency_count))
#define OLD_NODE const Graph *executable, const Node *node
#define CHANGED executable->nodes[node->index]

EXPORT hipError_t hipGraphAddEmptyNode(NEW_NODE) {
  (void)ADDED;
  return hipSuccess;
}

static hipError_t set_launch(Node *node, const LaunchRequest *request) {
  Work work = {0};
  hipError_t error = work_of_launch(request, &work);
  if (!error)
    append(emptied(node), work);
  free((void *)work.arguments);
  return error;
}

EXPORT hipError_t hipGraphAddKernelNode(NEW_NODE, const LaunchRequest *request) {
  return set_launch(ADDED, request);
}

EXPORT hipError_t hipGraphExecKernelNodeSetParams(OLD_NODE, const LaunchRequest *request) {
  return set_launch(CHANGED, request);
}

static hipError_t set_child(Node *node, const Graph *child) {
  emptied(node);
  for (size_t i = 0; i < child->count; i++)
    append_all(node, child->nodes[i]);
  return hipSuccess;
}

EXPORT hipError_t hipGraphAddChildGraphNode(NEW_NODE, const Graph *child) {
  return set_child(ADDED, child);
}

EXPORT hipError_t hipGraphExecChildGraphNodeSetParams(OLD_NODE, const Graph *child) {
  return set_child(CHANGED, child);
}

static hipError_t set_copy(Node *node, Copy copy) {
  if (!is_valid_copy(copy))
    return failure(hipErrorInvalidValue);
  append(emptied(node), WORK(run_copy, copy));
  return hipSuccess;
}

EXPORT hipError_t hipGraphAddMemcpyNode1D(NEW_NODE, void *to, const void *from, size_t bytes, int) {
  return set_copy(ADDED, (Copy){to, from, bytes});
}

EXPORT hipError_t hipGraphExecMemcpyNodeSetParams1D(OLD_NODE, void *to, const void *from,
                                                    size_t bytes, int) {
  return set_copy(CHANGED, (Copy){to, from, bytes});
}

/* hipMemsetParams. */
typedef struct {
  void *to;
  unsigned element_bytes;
  size_t height, pitch;
  unsigned value;
  size_t width;
} FillRequest;

static hipError_t set_fill(Node *node, const FillRequest *request) {
  if (request->height != 1)
    stop_not_emulated("a graph's node that fills several rows");
  Fill fill = {request->to, request->value, request->element_bytes, request->width};
  if (!is_valid_fill(fill))
    return failure(hipErrorInvalidValue);
  append(emptied(node), WORK(run_fill, fill));
  return hipSuccess;
}

EXPORT hipError_t hipGraphAddMemsetNode(NEW_NODE, const FillRequest *request) {
  return set_fill(ADDED, request);
}

EXPORT hipError_t hipGraphExecMemsetNodeSetParams(OLD_NODE, const FillRequest *request) {
  return set_fill(CHANGED, request);
}
