// Parboil's bfs: the number of edges on the shortest path from one node of a directed graph to every other.
#include <limits.h>
#include <stdlib.h>

#include "parboil.h"

#define UNREACHED INT_MAX

struct node {
    _Alignas(8) int first_edge;
    int end_edge;
};

struct graph {
    int node_count, edge_count, source;
    struct node *nodes;
    int *targets;
};

// `distance` starts as UNREACHED.
static void search(struct graph graph, int *distance)
{
    int count = graph.node_count;
    // The queue holds one level after another, and a node joins it once.
    struct node *queue = allocate(count, sizeof *queue);
    int *level_size = allocate(count + 1L, sizeof *level_size);
    distance[graph.source] = 0;
    queue[0] = graph.nodes[graph.source];
    level_size[0] = 1;
#pragma hicuda global alloc graph.nodes[0:count-1] graph.targets[0:graph.edge_count-1] copyin
#pragma hicuda global alloc distance[0:count-1] level_size[0:count] copyin
#pragma hicuda global alloc queue[0:count-1] copyin queue[0]
#pragma hicuda kernel bfs
    for (int level = 0, end = 0; level_size[level] > 0; level++) {
        int begin = end;
        end += level_size[level];
#pragma hicuda loop_partition
        for (int place = begin; place < end; place++) {
            struct node node = queue[place];
#pragma hicuda loop_partition
            for (int edge = node.first_edge; edge < node.end_edge; edge++) {
                int target = graph.targets[edge], before, slot;
                struct node reached = graph.nodes[target];
#pragma hicuda atomic
                {
                    before = distance[target];
                    if (distance[target] > level + 1) distance[target] = level + 1;
                }
                if (before != UNREACHED) continue;
#pragma hicuda atomic
                slot = level_size[level + 1]++;
                queue[end + slot] = reached;
            }
        }
    }
#pragma hicuda kernel_end
#pragma hicuda global copyout distance[0:count-1]
#pragma hicuda global free graph.nodes graph.targets distance level_size queue
    free(queue);
    free(level_size);
}

static int read_within(struct file in, const char *name, int least, int most)
{
    int value = read_text_int(in);
    if (value < least || value > most) fail("%s: %s must be from %d to %d, not %d", in.path, name, least, most, value);
    return value;
}

static struct graph read_graph(const char *path)
{
    struct file in = open_input(path);
    struct graph graph;
    graph.node_count = read_within(in, "the number of nodes", 1, INT_MAX);
    graph.nodes = allocate(graph.node_count, sizeof *graph.nodes);
    int edges_used = 0;
    for (struct node *node = graph.nodes; node < graph.nodes + graph.node_count; node++) {
        node->first_edge = read_within(in, "a node's first edge", 0, INT_MAX);
        node->end_edge = node->first_edge + read_within(in, "a node's number of edges", 0, INT_MAX - node->first_edge);
        if (node->end_edge > edges_used) edges_used = node->end_edge;
    }
    graph.source = read_within(in, "the source", 0, graph.node_count - 1);
    graph.edge_count = read_within(in, "the number of edges", edges_used, INT_MAX);
    graph.targets = allocate(graph.edge_count, sizeof *graph.targets);
    for (int edge = 0; edge < graph.edge_count; edge++) {
        graph.targets[edge] = read_within(in, "an edge's target", 0, graph.node_count - 1);
        read_text_int(in); // the weight: every edge counts as 1
    }
    close_text_input(in);
    return graph;
}

int main(int argc, char **argv)
{
    struct arguments args = parse_arguments(argc, argv, "-i GRAPH -o OUT");
    if (args.input_count != 1 || args.parameter_count) fail_with_usage();
    struct graph graph = read_graph(args.inputs[0]);
    int *distance = allocate(graph.node_count, sizeof *distance);
    for (int node = 0; node < graph.node_count; node++) distance[node] = UNREACHED;

    search(graph, distance);

    struct file out = open_output(args.output);
    fprintf(out.stream, "%d\n", graph.node_count);
    for (int node = 0; node < graph.node_count; node++) fprintf(out.stream, "%d %d\n", node, distance[node]);
    close_output(out);
    free(graph.nodes);
    free(graph.targets);
    free(distance);
    return 0;
}
