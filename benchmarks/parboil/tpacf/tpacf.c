// Parboil's tpacf: histograms of the angles between points on the sky, observed (D) and random (R).
#include "sky.h"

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
#pragma hicuda shape points[(sets+1)*size]
#pragma hicuda kernel tpacf tblock(2 * sets + 1, ceil_div(size, THREADS)) thread(THREADS)
#pragma hicuda loop_partition over_tblock reduction(+: counts[*][*])
    for (int job = 0; job <= 2 * sets; job++) {
#pragma hicuda shared alloc edges[*] copyin
#pragma hicuda barrier
#pragma hicuda loop_partition over_tblock(CYCLIC) over_thread
        for (int i = 0; i < size; i++) {
            int kind = job < sets ? DR : job == sets ? DD : RR;
            const struct point *set = points + (kind == DR ? job + 1 : job - sets) * size;
            const struct point *partners = kind == DR ? points : set;
            struct point own = set[i];
            int count = kind == DR ? size : i;
            for (int j = 0; j < count; j++) counts[kind][slot_of(own, partners[j], edges)]++;
        }
    }
#pragma hicuda kernel_end
}

int main(int argc, char **argv)
{
    struct sky sky = read_sky(argc, argv);
    float edges[SLOTS];
    make_edges(edges);
    uint32_t counts[KINDS][SLOTS] = {{0}};
    count_pairs(sky.points, sky.random_sets, sky.set_size, edges, counts);
    write_counts(sky.output, counts);
    free(sky.points);
    return 0;
}
