// CUDA's words, for the cpu back end. It does without the C++ library, whose headers are slow to compile.
#pragma once

#include "hicupy_cpu.h"

#define __global__ static
#define __device__
#define __constant__
#define __shared__ static
#define __forceinline__ inline __attribute__((always_inline, unused))
#define __noinline__ __attribute__((noinline))
#define __launch_bounds__(...)
#define __align__(bytes) __attribute__((aligned(bytes)))
#define threadIdx hicupy_cpu.thread
#define blockIdx hicupy_cpu.block
#define blockDim hicupy_cpu.threads
#define gridDim hicupy_cpu.blocks
#define hicupy_shared hicupy_cpu_shared
#define __syncthreads hicupy_cpu_barrier

static inline int __syncthreads_or(int condition) { return (int)hicupy_cpu_greatest(condition != 0); }

namespace hicupy {

static inline void fault(const char *message, const char *file, unsigned line)
{
    static char problem[1024];
    snprintf(problem, sizeof problem, "%s:%u: assertion '%s' failed", file, line, message);
    hicupy_cpu_abort(problem);
}

static inline long shared_bytes() { return hicupy_cpu.shared_bytes; }
static inline long most_in_block(long value) { return hicupy_cpu_greatest(value); }

// Only one block is resident. Threads take turns, so a warp's have all had theirs when one gets its next.
static inline void sync_warp() { hicupy_cpu_barrier(); }
static inline unsigned grid_phase() { return hicupy_cpu.grid_phase; }

// Unlike __syncthreads, this has to count, since some warps pass more turns than others.
static inline unsigned sync_grid(unsigned phase)
{
    if (++hicupy_cpu.grid_arrivals == blockDim.x) hicupy_cpu.grid_arrivals = 0, hicupy_cpu.grid_phase++;
    while (grid_phase() == phase) hicupy_cpu_barrier();
    return phase + 1;
}

// Calls a kernel with each of its parameters read from an address.
template <auto function, class... Given>
static __forceinline__ void call(void (*)(), void **, Given... given)
{
    function(given...);
}

template <auto function, class Next, class... Rest, class... Given>
static __forceinline__ void call(void (*)(Next, Rest...), void **parameters, Given... given)
{
    call<function>((void (*)(Rest...))nullptr, parameters + 1, given..., *static_cast<Next *>(*parameters));
}

template <auto function> static void run_thread(void **parameters) { call<function>(function, parameters); }

// Threads that never meet at a barrier are plain loops.
template <auto function, bool has_barriers> static void run_block(void **parameters)
{
    if (has_barriers) return hicupy_cpu_run_threads(run_thread<function>, parameters);
    const hicupy_dim size = hicupy_cpu.threads;
    const bool backwards = hicupy_cpu.backwards;
    for (unsigned z = 0; z < size.z; z++)
        for (unsigned y = 0; y < size.y; y++)
            for (unsigned x = 0; x < size.x; x++) {
                threadIdx = backwards ? hicupy_dim{size.x - 1 - x, size.y - 1 - y, size.z - 1 - z} : hicupy_dim{x, y, z};
                run_thread<function>(parameters);
            }
}

}  // namespace hicupy

#define HICUPY_EXPORT(symbol, function, constants, has_barriers, together) \
    extern "C" const hicupy_kernel symbol = {#symbol, (const void *)hicupy::run_block<function, has_barriers>, constants}
