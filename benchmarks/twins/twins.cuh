// Error checks, transfers and timing for the hand-written programs.
#ifndef TWINS_CUH
#define TWINS_CUH

#include <cuda_runtime.h>

#include "twins.h"

#define CHECK(call) check_cuda((call), #call, __FILE__, __LINE__)

inline void check_cuda(cudaError_t status, const char *call, const char *file, int line)
{
    if (status == cudaSuccess) return;
    fprintf(stderr, "%s:%d: error: %s: %s\n", file, line, call, cudaGetErrorString(status));
    exit(1);
}

template <typename T> T *device_array(size_t count)
{
    T *device;
    CHECK(cudaMalloc(&device, count * sizeof(T)));
    return device;
}

template <typename T> T *upload(const T *host, size_t count)
{
    T *device = device_array<T>(count);
    CHECK(cudaMemcpy(device, host, count * sizeof(T), cudaMemcpyHostToDevice));
    return device;
}

// Times as HICUPY_PROFILE does, with an event pair and a wait for each launch, and prints the same JSON keys.
template <typename Kernel, typename... Arguments>
void launch_timed(const char *name, int launches, Kernel kernel, dim3 grid, dim3 block, Arguments... args)
{
    // Loads the module, which the first launch would otherwise do between the events.
    cudaFuncAttributes attributes;
    CHECK(cudaFuncGetAttributes(&attributes, kernel));

    cudaEvent_t start, stop;
    CHECK(cudaEventCreate(&start));
    CHECK(cudaEventCreate(&stop));
    double total_ms = 0;
    for (int launch = 0; launch < launches; launch++) {
        CHECK(cudaEventRecord(start));
        kernel<<<grid, block>>>(args...);
        CHECK(cudaGetLastError());
        CHECK(cudaEventRecord(stop));
        CHECK(cudaEventSynchronize(stop));
        float ms;
        CHECK(cudaEventElapsedTime(&ms, start, stop));
        total_ms += ms;
    }
    CHECK(cudaEventDestroy(start));
    CHECK(cudaEventDestroy(stop));

    cudaDeviceProp device;
    CHECK(cudaGetDeviceProperties(&device, 0));
    printf("{\"device\": \"%s\", \"kernels\": [{\"name\": \"%s\", \"launches\": %d, \"ms\": %.6f}]}\n",
           device.name, name, launches, total_ms);
}

#endif
