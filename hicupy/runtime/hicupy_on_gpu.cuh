// The parts of hicupy_device.cuh that are CUDA's own.
#pragma once

#include <assert.h>

extern __shared__ __align__(16) char hicupy_shared[];

namespace hicupy {

static __device__ __noinline__ void fault(const char *message, const char *file, unsigned line)
{
#ifdef __CUDA_ARCH__
    // One message is enough, though every thread may have the same to say.
    static int reported;
    if (!atomicExch(&reported, 1)) __assert_fail(message, file, line, "kernel");
    for (int n = 0; n < 1000; n++) __nanosleep(1000000);
    __trap();
#endif
}

static __device__ __forceinline__ long shared_bytes()
{
    unsigned bytes;
    asm("mov.u32 %0, %%dynamic_smem_size;" : "=r"(bytes));
    return bytes;
}

static __device__ __forceinline__ long most_in_block(long value)
{
    __shared__ long long most;
    __syncthreads();
    if (!(threadIdx.x | threadIdx.y | threadIdx.z)) most = value;
    __syncthreads();
    atomicMax(&most, (long long)value);
    __syncthreads();
    return most;
}

static inline int prepare(const hicupy_kernel *kernel, long *most_shared)
{
    cudaFuncAttributes attributes;
    int device, most = 0, error = cudaFuncGetAttributes(&attributes, kernel->function);
    if (!error) error = cudaGetDevice(&device);
    if (!error) error = cudaDeviceGetAttribute(&most, cudaDevAttrMaxSharedMemoryPerBlockOptin, device);
    if (error) return error;
    *most_shared = most - (long)attributes.sharedSizeBytes;
    return cudaFuncSetAttribute(kernel->function, cudaFuncAttributeMaxDynamicSharedMemorySize, (int)*most_shared);
}

template <auto function> static int prepare_once(const hicupy_kernel *kernel, long *most_shared)
{
    static long known;
    const int error = known ? 0 : prepare(kernel, &known);
    *most_shared = known;
    return error;
}

static inline int set_constant(const hicupy_kernel *kernel, long offset, const void *device, long bytes)
{
    return cudaMemcpyToSymbolAsync(kernel->constants, device, bytes, offset, cudaMemcpyDeviceToDevice);
}

static inline int launch(const hicupy_kernel *kernel, hicupy_dim grid, hicupy_dim block, long shared, void **parameters)
{
    return cudaLaunchKernel(kernel->function, dim3(grid.x, grid.y, grid.z), dim3(block.x, block.y, block.z), parameters, shared);
}

}  // namespace hicupy

#define HICUPY_EXPORT(symbol, function, constants, has_barriers)                                          \
    extern "C" const hicupy_kernel symbol = {#symbol,          (const void *)function, constants,         \
                                             hicupy::prepare_once<function>, hicupy::set_constant, hicupy::launch}
