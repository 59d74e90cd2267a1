// tpacf in the original hiCUDA directives. They have no atomics, so each thread keeps a histogram of its own.
#include "../sky.h"

#define THREADS 256

// A binary search for the number of edges above the pair's cosine.
static int slot_of(struct point a, struct point b, const float *edges)
{
    float cosine = a.x * b.x + a.y * b.y + a.z * b.z;
    int slot = 0;
    for (int step = SLOTS / 2; step > 0; step /= 2)
        if (cosine < edges[slot + step - 1]) slot += step;
    return slot;
}

// There is a job for each random set against the observed one, and then for each set against itself.
static void count_pairs(const struct point *points, int sets, int size, const float edges[SLOTS],
                        uint32_t counts[KINDS][SLOTS])
{
    int jobs = 2 * sets + 1, chunks = ceil_div(size, THREADS);
    uint32_t(*partial)[BINS] = allocate(element_count(jobs, chunks), sizeof *partial);
#pragma hicuda global alloc points[0:(sets+1)*size-1] edges[*] copyin
#pragma hicuda global alloc partial[0:jobs*chunks-1][*] counts[*][*]

#pragma hicuda kernel count_chunks tblock(jobs, chunks) thread(THREADS)
#pragma hicuda loop_partition over_tblock
    for (int job = 0; job < jobs; job++)
#pragma hicuda loop_partition over_tblock
        for (int chunk = 0; chunk < chunks; chunk++) {
            int within = job >= sets;
            int set = (within ? job - sets : job + 1) * size, partners = within ? set : 0;
            int tiles = within ? chunk + 1 : chunks;
            uint32_t tallies[BINS + 2][THREADS];
#pragma hicuda shared alloc tallies[*][*]
#pragma hicuda shared alloc edges[*] copyin
#pragma hicuda loop_partition over_thread
            for (int t = 0; t < THREADS; t++) {
                for (int slot = 0; slot < BINS + 2; slot++) tallies[slot][t] = 0;
                int i = chunk * THREADS + t, end = i >= size ? 0 : within ? i : size;
                struct point own = points[set + (i < size ? i : 0)];
                for (int tile = 0; tile < tiles; tile++) {
                    int first = partners + tile * THREADS, left = end - tile * THREADS;
                    int count = left < THREADS ? left : THREADS;
#pragma hicuda shared alloc points[first:first+THREADS-1] copyin
#pragma hicuda barrier
                    for (int j = 0; j < count; j++) tallies[slot_of(own, points[first + j], edges)][t]++;
#pragma hicuda barrier
#pragma hicuda shared remove points
                }
            }
#pragma hicuda loop_partition over_thread
            for (int bin = 0; bin < BINS; bin++) {
                uint32_t sum = 0;
                // Each thread starts in another bank.
                for (int t = 0; t < THREADS; t++) sum += tallies[bin + 1][(t + bin) % THREADS];
                partial[job * chunks + chunk][bin] = sum;
            }
#pragma hicuda barrier
#pragma hicuda shared remove tallies edges
        }
#pragma hicuda kernel_end

#pragma hicuda kernel add_chunks tblock(KINDS) thread(BINS)
#pragma hicuda loop_partition over_tblock
    for (int kind = 0; kind < KINDS; kind++)
#pragma hicuda loop_partition over_thread
        for (int bin = 0; bin < BINS; bin++) {
            int first = kind == DR ? 0 : kind == DD ? sets : sets + 1, end = first + (kind == DD ? 1 : sets);
            uint32_t sum = 0;
            for (int block = first * chunks; block < end * chunks; block++) sum += partial[block][bin];
            counts[kind][bin + 1] = sum;
        }
#pragma hicuda kernel_end

#pragma hicuda global copyout counts[*][1:BINS]
#pragma hicuda global free points edges partial counts
    free(partial);
}

int main(int argc, char **argv)
{
    struct sky sky = read_sky(argc, argv);
    float edges[SLOTS];
    make_edges(edges);
    uint32_t counts[KINDS][SLOTS];
    count_pairs(sky.points, sky.random_sets, sky.set_size, edges, counts);
    write_counts(sky.output, counts);
    free(sky.points);
    return 0;
}
