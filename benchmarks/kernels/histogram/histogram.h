// The input and the check.
#include "../common/bench.h"

#define BINS 256

static inline unsigned char *random_bytes(int n)
{
    unsigned char *bytes = (unsigned char *)allocate(n, 1);
    for (int i = 0; i < n; i++) bytes[i] = random_bits(1, i) >> 24;
    return bytes;
}

static inline void check_histogram(int n, const unsigned char *bytes, const unsigned *bins)
{
    long counts[BINS] = {0};
    for (int i = 0; i < n; i++) counts[bytes[i]]++;
    for (int bin = 0; bin < BINS; bin++) expect_near(bin, bins[bin], counts[bin], 0);
}
