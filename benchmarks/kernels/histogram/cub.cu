// The histogram of histogram.c through CUB.
#include <cub/device/device_histogram.cuh>

#include "../common/bench.cuh"
#include "histogram.h"

int main(int argc, char **argv)
{
    require(argc == 3, "usage: cub LAUNCHES N");
    int launches = count_of(argv[1]), n = count_of(argv[2]);
    unsigned char *bytes = random_bytes(n), *device_bytes = upload(bytes, n);
    unsigned *bins = (unsigned *)poisoned(BINS, sizeof *bins), *device_bins = upload(bins, BINS);

    void *scratch = nullptr;
    size_t scratch_size = 0;
    auto count = [&] {
        CHECK(cub::DeviceHistogram::HistogramEven(scratch, scratch_size, device_bytes, device_bins, BINS + 1,
                                                  0, BINS, n));
    };
    count(); // without scratch space, this only asks how much is needed
    CHECK(cudaMalloc(&scratch, scratch_size));
    time_launches(launches, count);
    download(bins, device_bins, BINS);

    check_histogram(n, bytes, bins);
    return passed();
}
