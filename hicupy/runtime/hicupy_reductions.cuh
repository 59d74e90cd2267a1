// Combining the partial results of threads and blocks, always in the same order. Blocks have any size and shape.
#pragma once

#ifdef __CUDACC__
#define HICUPY_PRAGMA(text) _Pragma(#text)
#define HICUPY_UNROLL(times) HICUPY_PRAGMA(unroll times)
#else
#define HICUPY_UNROLL(times)
#endif

namespace hicupy {

// These pass over a NaN, as fmin and fmax do.
HICUPY_OPERATOR(MinNumber, b < a || a != a ? b : a);
HICUPY_OPERATOR(MaxNumber, b > a || a != a ? b : a);
// A partial result is 0 after no update, 1 after some, and 2 after one that decides the result.
HICUPY_OPERATOR(All, b ? (A)(b == 1 && a) : a);
HICUPY_OPERATOR(Any, b ? (A)(b == 2 || a) : a);
HICUPY_OPERATOR(Raise, b && !a ? (A)1 : a);

template <class Op, class T, class A> HICUPY_HELPER T combined(T value, A part) { return (T)Op::of(value, part); }

// Tells the two zeros apart, and no NaN from another.
template <class A> HICUPY_HELPER bool differs(A a, A b)
{
    if constexpr (is_real<A>) return a == b ? hicupy::signbit(a) != hicupy::signbit(b) : a == a || b == b;
    else return a != b;
}

template <class T> HICUPY_HELPER bool differs(complex<T> a, complex<T> b) { return differs(a.re, b.re) || differs(a.im, b.im); }

template <class P, class T> HICUPY_HELPER bool overlaps(const volatile P *object, const volatile T *first, long count)
{
    return count > 0 && (size_t)object < (size_t)(first + count) && (size_t)first < (size_t)(object + 1);
}

template <class Op, class T, class A> HICUPY_HELPER void atomic_merge(volatile T *location, A part)
{
#ifdef __CUDA_ARCH__
    // In device memory, the hardware's sum of floats takes a subnormal number for 0.
    if constexpr (is_same<T, float> && is_same<Op, Add>)
        if (!__isShared((T *)location) && part != 0 && ::fabsf(part) < 0x1p-100f) return (void)change_atomically((T *)location, [=](T old) { return old + part; });
    // In a kernel with a fence, nvcc would have the old value sent back.
    if constexpr (is_same<T, float> && is_same<Op, Add>)
        if (__isGlobal((T *)location)) {
            asm volatile("red.global.add.f32 [%0], %1;" ::"l"(__cvta_generic_to_global((T *)location)), "f"((float)part) : "memory");
            return;
        }
#endif
    atomic<Op>(location, part);
}

// Only sums are indivisible. A product must have the location to itself.
template <class Op, class T> HICUPY_HELPER void atomic_merge(complex<T> *location, complex<T> part)
{
    if constexpr (is_same<Op, Add>) {
        atomic<Add>(&location->re, part.re);
        atomic<Add>(&location->im, part.im);
    } else {
        *location = Op::of(*location, part);
    }
}

HICUPY_HELPER unsigned thread_number() { return threadIdx.x + blockDim.x * (threadIdx.y + blockDim.y * threadIdx.z); }
HICUPY_HELPER unsigned thread_count() { return blockDim.x * blockDim.y * blockDim.z; }
HICUPY_HELPER unsigned long block_number() { return blockIdx.x + gridDim.x * (blockIdx.y + (unsigned long)gridDim.y * blockIdx.z); }
HICUPY_HELPER unsigned long block_count() { return (unsigned long)gridDim.x * gridDim.y * gridDim.z; }

template <class A> HICUPY_HELPER void fill_together(A *copy, unsigned count, A identity)
{
    HICUPY_UNROLL(1)
    for (unsigned n = thread_number(); n < count; n += thread_count()) copy[n] = identity;
}

// A power of two, up to one for each lane of a warp.
HICUPY_HELPER unsigned replicas_in(unsigned room, unsigned count)
{
    unsigned replicas = 32;
    while (replicas > 1 && replicas * count > room) replicas /= 2;
    return replicas;
}

template <class Op, class T, class A>
HICUPY_HELPER void atomic_merge_together(T *first, const A *copy, unsigned count, unsigned replicas, A identity)
{
    HICUPY_UNROLL(1)
    for (unsigned n = thread_number(); n < count; n += thread_count()) {
        // Neighbouring threads start in different banks.
        const A *const own = copy + n * replicas;
        A part = own[n & (replicas - 1)];
        for (unsigned other = 1; other < replicas; other++) part = combined<Op>(part, own[(n + other) & (replicas - 1)]);
        if (differs(part, identity)) atomic_merge<Op>(first + n, part);
    }
}

// This thread's part of combining all blocks' results.
template <class Op, class A> HICUPY_HELPER A share_of(const A *results, unsigned long count, A value)
{
    HICUPY_UNROLL(8)
    for (unsigned long n = thread_number(); n < count; n += thread_count()) value = combined<Op>(value, results[n]);
    return value;
}

#ifdef __CUDACC__

// True in the block that comes last, which sees all that the others stored. It leaves the counter at 0.
HICUPY_HELPER bool is_last_block(unsigned long long *arrived, unsigned long blocks)
{
    bool last = false;
    __syncthreads();
    if (!thread_number()) {
        __threadfence();
        if ((last = atomicAdd(arrived, 1) == blocks - 1)) {
            *arrived = 0;
            __threadfence();
        }
    }
    return __syncthreads_or(last);
}

template <class A> HICUPY_HELPER A from_lane(unsigned lanes, A value, unsigned lane)
{
    unsigned words[sizeof(A) / 4];
    memcpy(words, &value, sizeof value);
    for (unsigned &word : words) word = __shfl_sync(lanes, word, lane);
    memcpy(&value, words, sizeof value);
    return value;
}

// Combines the values of `left` lanes, from this one on. Lanes past them need not exist.
template <class Op, class A> HICUPY_HELPER A along_lanes(unsigned lanes, A value, unsigned lane, unsigned left, unsigned most)
{
#pragma unroll
    for (unsigned distance = 1; distance < 32; distance *= 2)
        if (distance < most) {
            const A other = from_lane(lanes, value, lane + distance);
            if (distance < left) value = combined<Op>(value, other);
        }
    return value;
}

// One piece of memory serves every type.
HICUPY_HELPER void *warp_results()
{
    __shared__ complex<double> results[2 * 32];
    return results;
}

template <class Op, class A> HICUPY_HELPER A by_shuffles(unsigned lanes, A value, unsigned width, unsigned place)
{
    const unsigned thread = thread_number(), lane = thread % 32, warp = thread / 32;
    value = along_lanes<Op>(lanes, value, lane, width % 32 ? hicupy_min(width - place, 32 - lane) : 32 - lane, width);
    value = from_lane(lanes, value, width % 32 ? lane - hicupy_min(lane, place) : 0);
    if (32 % width == 0) return value;

    // A group may end and another begin in one warp, so each warp tells about its first and its last lane.
    A *const firsts = (A *)warp_results(), *const lasts = firsts + 32;
    if (lane == 0) firsts[warp] = value;
    if (lane == 31 && width % 32) lasts[warp] = value;
    __syncthreads();
    const unsigned begin = (thread - place) / 32, end = (thread - place + width - 1) / 32, warps = width / 32;
    if (width % 32 == 0) {
        value = firsts[begin + hicupy_min(lane, warps - 1)];
        value = from_lane(lanes, along_lanes<Op>(lanes, value, lane, warps - hicupy_min(lane, warps), warps), 0);
    } else if (begin != end) {
        value = lasts[begin];
#pragma unroll 1
        for (unsigned next = begin + 1; next <= end; next++) value = combined<Op>(value, firsts[next]);
    }
    __syncthreads();
    return value;
}

// Out of line, since shuffles among lanes that are not a constant take much code.
template <class Op, class A> static __device__ __noinline__ A with_partial_warp(A value, unsigned width, unsigned place)
{
    const unsigned present = thread_count() - thread_number() / 32 * 32;
    return by_shuffles<Op>(present < 32 ? (1u << present) - 1 : ~0u, value, width, place);
}

HICUPY_HELPER unsigned word_from_thread(unsigned word, unsigned thread)
{
    __shared__ unsigned words[1024];
    words[thread_number()] = word;
    __syncthreads();
    word = words[thread];
    __syncthreads();
    return word;
}

template <class A> HICUPY_HELPER A from_thread(A value, unsigned thread)
{
    unsigned words[sizeof(A) / 4];
    memcpy(words, &value, sizeof value);
    for (unsigned &word : words) word = word_from_thread(word, thread);
    memcpy(&value, words, sizeof value);
    return value;
}

template <class Op, bool shuffles, class A> HICUPY_HELPER A reduce(A value, unsigned width, unsigned place)
{
    if constexpr (shuffles) {
        if (width % 32 && thread_count() % 32) return with_partial_warp<Op>(value, width, place);
        return by_shuffles<Op>(~0u, value, width, place);
    } else {
        for (unsigned distance = 1; distance < width; distance *= 2) {
            const bool exists = place + distance < width;
            const A other = from_thread(value, thread_number() + (exists ? distance : 0));
            if (exists) value = combined<Op>(value, other);
        }
        return from_thread(value, thread_number() - place);
    }
}

#else

// Threads take turns, so the last to come can work for all, and one switch of each is enough.
static inline bool is_last_thread()
{
    static unsigned arrived;
    return !(arrived = arrived + 1 < thread_count() ? arrived + 1 : 0);
}

static inline bool is_last_block(unsigned long long *arrived, unsigned long blocks)
{
    const bool last = is_last_thread() && ++*arrived == blocks;
    if (last) *arrived = 0;
    return __syncthreads_or(last);
}

template <class Op, bool, class A> static A reduce(A value, unsigned width, unsigned place)
{
    static A values[1024], results[1024];
    const unsigned first = thread_number() - place;
    values[first + place] = value;
    if (is_last_thread())
        for (A *group = values; group < values + thread_count(); group += width) {
            for (unsigned distance = 1; distance < width; distance *= 2)
                for (unsigned n = 0; n + distance < width; n += 2 * distance) group[n] = combined<Op>(group[n], group[n + distance]);
            results[group - values] = *group;
        }
    __syncthreads();
    return results[first];
}

#endif

// Where the neighbours in a warp mostly update the same elements, the first of each run does it for all.
template <class Op, class T, class A> HICUPY_HELPER void atomic_merge_runs(T *location, A part)
{
#ifdef __CUDA_ARCH__
    if (__activemask() == ~0u) {
        const unsigned lane = thread_number() % 32;
        const unsigned firsts = __ballot_sync(~0u, from_lane(~0u, location, lane - 1) != location) | 1;
        if (__popc(firsts) <= 16) {
            const unsigned later = firsts >> lane >> 1;
            part = along_lanes<Op>(~0u, part, lane, later ? __ffs(later) : 32 - lane, 32);
            if (!(firsts >> lane & 1)) return;
        }
    }
#endif
    atomic_merge<Op>(location, part);
}

// All threads of a block call these together, and each gets what the values of its block come to,
// or those of its group of `width` consecutive threads.
template <class Op, bool shuffles = true, class A> HICUPY_HELPER A reduce_block(A value)
{
    return reduce<Op, shuffles>(value, thread_count(), thread_number());
}

template <class Op, bool shuffles = true, class A> HICUPY_HELPER A reduce_group(A value, unsigned width)
{
    return reduce<Op, shuffles>(value, width, thread_number() % width);
}

}  // namespace hicupy
