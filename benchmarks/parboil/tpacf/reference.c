// Counts for tpacf's checker. It compares every pair with every edge, which needs no search and vectorises.
#include <stdint.h>

#define EDGES 21

// Adds to reached[k] the pairs whose dot product is at least edges[k].
// A set holds all x, then all y, then all z.
void count_pairs(const float *a, const float *b, int size, int same_set, const float *edges, int64_t *reached)
{
#pragma omp parallel for schedule(dynamic, 16) reduction(+ : reached[:EDGES])
    for (int i = 0; i < size; i++) {
        int partners = same_set ? i : size;
        for (int first = 0; first < partners; first += 2048) {
            float dots[2048];
            int count = partners - first < 2048 ? partners - first : 2048;
            const float *x = b + first, *y = x + size, *z = y + size;
            for (int j = 0; j < count; j++)
                dots[j] = a[i] * x[j] + a[size + i] * y[j] + a[2 * size + i] * z[j];
            for (int k = 0; k < EDGES; k++) {
                int hits = 0;
                for (int j = 0; j < count; j++) hits += dots[j] >= edges[k];
                reached[k] += hits;
            }
        }
    }
}
