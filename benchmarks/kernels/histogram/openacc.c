// histogram.c in OpenACC. GCC 12 has no reductions over arrays, so the counts are atomic.
#include "histogram.h"

static void count(int n, const unsigned char *bytes, unsigned *bins)
{
#pragma acc parallel loop present(bytes[:n], bins[:BINS])
    for (int i = 0; i < n; i++) {
#pragma acc atomic
        bins[bytes[i]]++;
    }
}

int main(int argc, char **argv)
{
    require(argc == 3, "usage: openacc LAUNCHES N");
    int launches = count_of(argv[1]), n = count_of(argv[2]);
    unsigned char *bytes = random_bytes(n);
    unsigned *bins = allocate(BINS, sizeof *bins);

#pragma acc data copyin(bytes[:n]) copyout(bins[:BINS])
    for (int launch = 0; launch < launches; launch++) {
        memset(bins, 0, BINS * sizeof *bins);
#pragma acc update device(bins[:BINS])
        TIMED(count(n, bytes, bins));
    }

    check_histogram(n, bytes, bins);
    return passed();
}
