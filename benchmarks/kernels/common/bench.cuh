// Error checks, transfers and timing for the CUDA references.
#ifndef BENCH_CUH
#define BENCH_CUH

#include <cuda_runtime.h>

#include "bench.h"

#define CHECK(call) check_status((call), #call, __FILE__, __LINE__)

// For the runtime and its libraries alike, zero means success.
inline void check_status(int status, const char *call, const char *file, int line)
{
    if (status == 0) return;
    fprintf(stderr, "%s:%d: error: status %d from %s\n", file, line, status, call);
    exit(1);
}

template <typename T> T *upload(const T *host, size_t count)
{
    T *device;
    CHECK(cudaMalloc(&device, count * sizeof(T)));
    CHECK(cudaMemcpy(device, host, count * sizeof(T), cudaMemcpyHostToDevice));
    return device;
}

template <typename T> void download(T *host, const T *device, size_t count)
{
    CHECK(cudaMemcpy(host, device, count * sizeof(T), cudaMemcpyDeviceToHost));
}

// A warm-up, and then a pair of events and a wait for each launch, as in hicupy's profile.
template <typename Work> void time_launches(int launches, Work work)
{
    cudaEvent_t start, stop;
    CHECK(cudaEventCreate(&start));
    CHECK(cudaEventCreate(&stop));
    work();
    CHECK(cudaDeviceSynchronize());
    for (int launch = 0; launch < launches; launch++) {
        float ms;
        CHECK(cudaEventRecord(start));
        work();
        CHECK(cudaEventRecord(stop));
        CHECK(cudaEventSynchronize(stop));
        CHECK(cudaGetLastError());
        CHECK(cudaEventElapsedTime(&ms, start, stop));
        record_launch(ms);
    }
}

#endif
