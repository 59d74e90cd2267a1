// How often each value occurs in an array of bytes.
#include "histogram.h"

static void count(int n, const unsigned char *bytes, unsigned *bins)
{
#pragma hicuda kernel histogram
#pragma hicuda loop_partition reduction(+: bins[0:BINS-1])
    for (int i = 0; i < n; i++) bins[bytes[i]]++;
#pragma hicuda kernel_end
}

int main(int argc, char **argv)
{
    require(argc == 3, "usage: histogram LAUNCHES N");
    int launches = count_of(argv[1]), n = count_of(argv[2]);
    unsigned char *bytes = random_bytes(n);
    unsigned *bins = allocate(BINS, sizeof *bins);

#pragma hicuda global alloc bytes[0:n-1] copyin
#pragma hicuda global alloc bins[0:BINS-1]
    for (int launch = 0; launch < launches; launch++) {
        memset(bins, 0, BINS * sizeof *bins);
#pragma hicuda global copyin bins[0:BINS-1]
        TIMED(count(n, bytes, bins));
    }
#pragma hicuda global copyout bins[0:BINS-1]

    check_histogram(n, bytes, bins);
    return passed();
}
