// What generated kernels include. Under nvcc they run on the GPU; under any other C++ compiler,
// on the cpu back end.
#pragma once

#include <math.h>
#include <stddef.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#ifdef __CUDACC__
#define HICUPY_INLINE static __host__ __device__ __forceinline__
#else
#define HICUPY_INLINE static inline
#endif
#include "hicupy_runtime.h"

#ifdef __CUDACC__
#include "hicupy_on_gpu.cuh"
#else
#include "hicupy_on_cpu.cuh"
#endif

#define HICUPY_HELPER static __device__ __forceinline__

template <class T> HICUPY_HELPER T hicupy_min(T a, T b) { return b < a ? b : a; }
template <class T> HICUPY_HELPER T hicupy_max(T a, T b) { return b > a ? b : a; }

namespace hicupy {

// A function pointer holds the function's address on the host.
typedef const void *Function;

template <class T> struct Same { typedef T type; };

// Counting iterations where a plain sum or product could wrap.
HICUPY_HELPER unsigned scaled(unsigned long block, unsigned each, unsigned limit)
{
    return (unsigned)hicupy_min<unsigned long>(hicupy_min<unsigned long>(block, limit) * each, limit);
}

template <class T> HICUPY_HELPER T advanced(T counter, T amount, T limit)
{
    return counter < limit && limit - counter > amount ? counter + amount : limit;
}

// Out of line, since it is seldom reached and an unrolled loop would repeat its division many times.
template <class T> static __device__ __noinline__ T divide_down(T a, T b) { return a < 0 ? (a + 1) / b - 1 : a / b; }

// The whole rows in a column number.
template <class T> HICUPY_HELPER T carry(T column, T length)
{
    return 0 <= column && column < length ? 0 : divide_down(column, length);
}

template <class T, class End> HICUPY_HELPER T case_range(T value, End low, End high)
{
    return (T)low <= value && value <= (T)high ? (T)low : value;
}

// Where a device copy lies.
struct Bounds {
    const char *begin;
    size_t bytes;
};

HICUPY_HELPER bool holds(Bounds bounds, const void *element) { return (size_t)element - (size_t)bounds.begin < bounds.bytes; }

// Moves a pointer into a tile if it points at something that the tile holds.
// For each dimension: the tile's origin and extent, then the array's length and the tile's.
template <class P, class T, class... Longs> HICUPY_HELPER P *in_tile(P *pointer, T *array, T *tile, Longs... dimensions)
{
    const long numbers[] = {dimensions..., 0};
    const long bytes = (char *)pointer - (char *)array, size = sizeof(T);
    long rest = carry(bytes, size), place = 0, pitch = 1;
    const long within = bytes - rest * size;
    for (int d = (int)sizeof...(Longs) - 4; d >= 0; d -= 4) {
        const long above = d ? carry(rest, numbers[d + 2]) : 0, offset = rest - above * numbers[d + 2] - numbers[d];
        if (offset < 0 || offset >= numbers[d + 1]) return pointer;
        place += offset * pitch;
        pitch *= numbers[d + 3];
        rest = above;
    }
    return rest ? pointer : (P *)((char *)(tile + place) + within);
}

HICUPY_HELPER long least_in_block(long value) { return -most_in_block(-value); }

// C assigns arrays in initialisers and compound literals.
template <class T> HICUPY_HELPER T &assign(T &target, const typename Same<T>::type &value)
{
    memcpy(&target, &value, sizeof target);
    return target;
}

HICUPY_HELPER void assertion_failed(const char *condition, const char *file, unsigned line) { fault(condition, file, line); }

}  // namespace hicupy

#include "hicupy_library.cuh"
#include "hicupy_atomics.cuh"
#include "hicupy_reductions.cuh"
#include "hicupy_tiles.cuh"
