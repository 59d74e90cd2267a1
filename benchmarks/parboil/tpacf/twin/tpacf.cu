// Hand-written CUDA with the structure of ../hicuda/tpacf.c.
#include "twin.cuh"

#include "../sky.h"

constexpr int THREADS = 256;

// A binary search for the number of edges above the pair's cosine.
static __device__ int slot_of(point a, point b, const float *edges)
{
    float cosine = a.x * b.x + a.y * b.y + a.z * b.z;
    int slot = 0;
    for (int step = SLOTS / 2; step > 0; step /= 2)
        if (cosine < edges[slot + step - 1]) slot += step;
    return slot;
}

// There is a job for each random set against the observed one, and then for each set against itself.
static __global__ void __launch_bounds__(THREADS)
    count_chunks(const point *points, int sets, int size, const float *all_edges, uint32_t *partial)
{
    __shared__ uint32_t tallies[BINS + 2][THREADS];
    __shared__ float edges[SLOTS];
    __shared__ point staged[THREADS];
    int job = blockIdx.y, chunk = blockIdx.x, chunks = gridDim.x, t = threadIdx.x;
    bool within = job >= sets;
    int set = (within ? job - sets : job + 1) * size, partners = within ? set : 0;
    int tiles = within ? chunk + 1 : chunks;

    if (t < SLOTS) edges[t] = all_edges[t];
    for (int slot = 0; slot < BINS + 2; slot++) tallies[slot][t] = 0;
    int i = chunk * THREADS + t, end = i >= size ? 0 : within ? i : size;
    point own = points[set + (i < size ? i : 0)];
    for (int tile = 0; tile < tiles; tile++) {
        int first = tile * THREADS, count = min(end - first, THREADS);
        if (first + t < size) staged[t] = points[partners + first + t];
        __syncthreads();
        for (int j = 0; j < count; j++) tallies[slot_of(own, staged[j], edges)][t]++;
        __syncthreads();
    }
    if (t < BINS) {
        uint32_t sum = 0;
        // Each thread starts in another bank.
        for (int other = 0; other < THREADS; other++) sum += tallies[t + 1][(other + t) % THREADS];
        partial[(job * chunks + chunk) * BINS + t] = sum;
    }
}

static __global__ void add_chunks(const uint32_t *partial, int sets, int chunks, uint32_t *counts)
{
    int kind = blockIdx.x, bin = threadIdx.x;
    int first = kind == DR ? 0 : kind == DD ? sets : sets + 1, end = first + (kind == DD ? 1 : sets);
    uint32_t sum = 0;
    for (int block = first * chunks; block < end * chunks; block++) sum += partial[block * BINS + bin];
    counts[kind * SLOTS + bin + 1] = sum;
}

int main(int argc, char **argv)
{
    struct sky sky = read_sky(argc, argv);
    float edges[SLOTS];
    make_edges(edges);
    int sets = sky.random_sets, size = sky.set_size, jobs = 2 * sets + 1, chunks = ceil_div(size, THREADS);

    point *points = device_copy(sky.points, (sets + 1) * size);
    float *device_edges = device_copy(edges, SLOTS);
    uint32_t *partial = device_array<uint32_t>(element_count(element_count(jobs, chunks), BINS));
    uint32_t *device_counts = device_array<uint32_t>(KINDS * SLOTS);
    timed_launch(count_chunks, dim3(chunks, jobs), THREADS, points, sets, size, device_edges, partial);
    timed_launch(add_chunks, KINDS, BINS, partial, sets, chunks, device_counts);
    uint32_t counts[KINDS][SLOTS];
    transfer(&counts[0][0], device_counts, KINDS * SLOTS);

    write_counts(sky.output, counts);
    report_times();
    free(sky.points);
    return 0;
}
