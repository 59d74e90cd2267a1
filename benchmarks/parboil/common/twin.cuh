// Checked CUDA calls for the hand-written twins, timed as hicupy's profile times its own.
#pragma once

#include <chrono>

#include "parboil.h"

static double kernel_ms, transfer_ms;

static inline void check(cudaError_t error)
{
    if (error != cudaSuccess) fail("CUDA: %s", cudaGetErrorString(error));
}

template <class T> static T *device_array(size_t count)
{
    T *array;
    check(cudaMalloc(&array, count * sizeof(T)));
    return array;
}

template <class T> static void transfer(T *to, const T *from, size_t count)
{
    auto started = std::chrono::steady_clock::now();
    check(cudaMemcpy(to, from, count * sizeof(T), cudaMemcpyDefault));
    transfer_ms += std::chrono::duration<double, std::milli>(std::chrono::steady_clock::now() - started).count();
}

template <class T> static T *device_copy(const T *host, size_t count)
{
    T *array = device_array<T>(count);
    transfer(array, host, count);
    return array;
}

// One launch on an idle GPU, between two events. The kernel is loaded before the first of them.
template <class... Parameters, class... Arguments>
static void timed_launch(void (*kernel)(Parameters...), dim3 grid, dim3 block, Arguments... arguments)
{
    cudaFuncAttributes attributes;
    cudaEvent_t started, stopped;
    float ms;
    check(cudaFuncGetAttributes(&attributes, kernel));
    check(cudaEventCreate(&started));
    check(cudaEventCreate(&stopped));
    check(cudaDeviceSynchronize());
    check(cudaEventRecord(started));
    kernel<<<grid, block>>>(arguments...);
    check(cudaEventRecord(stopped));
    check(cudaEventSynchronize(stopped));
    check(cudaGetLastError());
    check(cudaEventElapsedTime(&ms, started, stopped));
    check(cudaEventDestroy(started));
    check(cudaEventDestroy(stopped));
    kernel_ms += ms;
}

static inline void report_times() { fprintf(stderr, "kernel_ms: %.6f\ntransfer_ms: %.6f\n", kernel_ms, transfer_ms); }
