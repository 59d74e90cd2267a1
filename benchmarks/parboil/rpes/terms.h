// For the variants with Parboil's structure: a thread for each term, and batches of terms for blocks.
#ifndef RPES_TERMS_H
#define RPES_TERMS_H

#include "problem.h"

#define BATCH 64
#define THREADS 256 // of a block that adds up batches

struct batch {
    int result, first_term;
};

// The batches of result r run from start[r] up to start[r + 1].
static struct batch *list_batches(struct problem p, int *start)
{
    start[0] = 0;
    for (int r = 0; r < p.result_count; r++) {
        struct quartet q = p.quartets[r];
        int terms = p.shells[q.i].count * p.shells[q.j].count * p.shells[q.k].count * p.shells[q.l].count;
        start[r + 1] = element_count((long long)start[r] + ceil_div(terms, BATCH), 1);
    }
    struct batch *batches = (struct batch *)allocate(start[p.result_count], sizeof *batches);
    for (int r = 0; r < p.result_count; r++)
        for (int b = start[r]; b < start[r + 1]; b++) {
            batches[b].result = r;
            batches[b].first_term = (b - start[r]) * BATCH;
        }
    return batches;
}

static inline DEVICE_FUNCTION float squared(float x, float y, float z) { return x * x + y * y + z * z; }

// Term number n of a result, or 0 past the last.
static inline DEVICE_FUNCTION float term(const struct shell *shells, const struct primitive *primitives,
                                         struct quartet of, int n)
{
    struct shell A = shells[of.i], B = shells[of.j], C = shells[of.k], D = shells[of.l];
    struct primitive d = primitives[D.first + n % D.count];
    n /= D.count;
    struct primitive c = primitives[C.first + n % C.count];
    n /= C.count;
    struct primitive b = primitives[B.first + n % B.count];
    n /= B.count;
    if (n >= A.count) return 0;
    struct primitive a = primitives[A.first + n];

    float p = a.exponent + b.exponent, q = c.exponent + d.exponent, u = a.exponent / p, v = c.exponent / q;
    float decay = u * b.exponent * squared(A.x - B.x, A.y - B.y, A.z - B.z) +
                  v * d.exponent * squared(C.x - D.x, C.y - D.y, C.z - D.z);
    float g = a.coefficient * b.coefficient * c.coefficient * d.coefficient * expf(-decay) /
              (p * q * sqrtf(p + q));
    if (g * g <= SMALLEST_SQUARE) return 0;
    float apart = squared(B.x + u * (A.x - B.x) - (D.x + v * (C.x - D.x)),
                          B.y + u * (A.y - B.y) - (D.y + v * (C.y - D.y)),
                          B.z + u * (A.z - B.z) - (D.z + v * (C.z - D.z)));
    return TWO_PI_TO_2_5 * g * boys(apart * p * q / (p + q));
}

#endif
