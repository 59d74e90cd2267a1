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

static __device__ __forceinline__ void sync_warp() { __syncwarp(); }

// The arrivals at a barrier across all blocks add up to the top bit, so the count never needs clearing.
constexpr unsigned PHASE_BIT = 1u << 31;

static __device__ __forceinline__ size_t grid_arrivals()
{
    static unsigned arrivals;
    return __cvta_generic_to_global(&arrivals);
}

// For a block's first thread. It cannot change before that has reached the next barrier.
static __device__ __forceinline__ unsigned grid_phase()
{
    unsigned arrivals = 0;
    if (!threadIdx.x) asm volatile("ld.acquire.gpu.global.u32 %0, [%1];" : "=r"(arrivals) : "l"(grid_arrivals()) : "memory");
    return arrivals & PHASE_BIT;
}

// Returns the next phase.
static __device__ __forceinline__ unsigned sync_grid(unsigned phase)
{
    __syncthreads();
    if (!threadIdx.x) {
        const unsigned share = blockIdx.x ? 1 : PHASE_BIT - (gridDim.x - 1);
        asm volatile("red.release.gpu.global.add.u32 [%0], %1;" : : "l"(grid_arrivals()), "r"(share) : "memory");
        while (grid_phase() == phase) {}
    }
    __syncthreads();
    return phase ^ PHASE_BIT;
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

// Blocks that wait for each other are refused if they cannot all run at once.
template <bool together>
static int launch(const hicupy_kernel *kernel, hicupy_dim grid, hicupy_dim block, long shared, void **parameters)
{
    const dim3 blocks(grid.x, grid.y, grid.z), threads(block.x, block.y, block.z);
    if (together) return cudaLaunchCooperativeKernel(kernel->function, blocks, threads, parameters, shared);
    return cudaLaunchKernel(kernel->function, blocks, threads, parameters, shared);
}

}  // namespace hicupy

#define HICUPY_EXPORT(symbol, function, constants, has_barriers, together)                                \
    extern "C" const hicupy_kernel symbol = {#symbol,          (const void *)function, constants,         \
                                             hicupy::prepare_once<function>, hicupy::set_constant, hicupy::launch<together>}
