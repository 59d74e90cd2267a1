// Runs the GPU's half of the runtime's reductions and atomics on the host. Threads are coroutines that take turns
// in a scrambled order, and a shuffle insists that its mask names exactly the lanes that exist.
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <ucontext.h>

#define CHECK(condition) ((condition) ? (void)0 : (printf("line %d: %u by %u\n", __LINE__, count, width), exit(1)))

static struct { unsigned x, y, z; } threadIdx, blockIdx, blockDim, gridDim;
static unsigned count, width;
static ucontext_t scheduler, threads[1024];
static char stacks[1024][32 << 10];

static unsigned *awaited[1024], seen[1024];

static void take_turns() { swapcontext(&threads[threadIdx.x], &scheduler); }

struct Meeting {
    unsigned arrived, number;
    void attend(unsigned expected)
    {
        awaited[threadIdx.x] = &number;
        seen[threadIdx.x] = number;
        if (++arrived == expected) arrived = 0, number++;
        take_turns();
    }
};

static Meeting block, warps[32];
static void __syncthreads() { block.attend(count); }
static int __syncthreads_or(int);
static void __threadfence();
static bool __isLocal(const void *) { return false; }

static unsigned __shfl_sync(unsigned lanes, unsigned word, unsigned source)
{
    static unsigned words[1024];
    const unsigned warp = threadIdx.x / 32, present = count - 32 * warp < 32 ? count - 32 * warp : 32;
    CHECK(lanes == (unsigned)((1ull << present) - 1));
    words[threadIdx.x] = word;
    warps[warp].attend(present);
    word = source % 32 < present ? words[32 * warp + source % 32] : 0x7b7b7b7b;
    warps[warp].attend(present);
    return word;
}

static unsigned __activemask() { return count - threadIdx.x / 32 * 32 < 32 ? 1 : ~0u; }

static unsigned __ballot_sync(unsigned lanes, bool vote)
{
    unsigned votes = 0;
    for (unsigned lane = 0; lane < 32; lane++) votes |= __shfl_sync(lanes, vote, lane) << lane;
    return votes;
}

template <class T> static T atomicCAS(T *word, T expected, T wanted)
{
    CHECK((size_t)word % sizeof(T) == 0);
    take_turns();
    const T old = *word;
    if (old == expected) *word = wanted;
    return old;
}

template <class T, class E> static T atomicAdd(T *, E);
static unsigned __sad(int, int, unsigned);
static float __fmul_rn(float, float), __fmaf_rn(float, float, float);

#define __CUDACC__
#define __CUDA_ARCH__
#define __device__
#define __noinline__
#define __shared__ static
#define HICUPY_HELPER static inline
template <class T> static T hicupy_min(T a, T b) { return b < a ? b : a; }
namespace hicupy { template <class T> struct Same { typedef T type; }; }
#define __popcll __builtin_popcountll
#define __popc __builtin_popcount
#define __ffs __builtin_ffs
#define __clzll __builtin_clzll
#include "hicupy_library.cuh"
#include "hicupy_atomics.cuh"
#include "hicupy_reductions.cuh"

using namespace hicupy;

static unsigned long value_of(unsigned thread) { return (thread + 1) * 0x9e3779b97f4a7c15; }

static void reduce_groups()
{
    const unsigned thread = threadIdx.x, first = thread - thread % width;
    unsigned long sum = 0;
    for (unsigned n = first; n < first + width; n++) sum += value_of(n);
    CHECK(reduce_group<Add>(value_of(thread), width) == sum);
    CHECK(reduce_group<Max>((float)thread, width) == first + width - 1);
    CHECK((reduce_group<Add, false>(value_of(thread), width) == sum));
    CHECK(reduce_block<Add>(1u) == count);
}

alignas(8) static struct { signed char bytes[4]; unsigned short halves[2]; double wide; } numbers;

static void update_neighbours()
{
    const unsigned thread = threadIdx.x;
    atomic<Subtract>(&numbers.bytes[thread % 4], 1 + thread % 4);
    atomic_if<Less, Add>(&numbers.halves[thread % 2], thread % 2 ? 60000 : 9000, 1000);
    atomic<Max>(&numbers.wide, thread * 0.5);
}

static unsigned short sums[3];

static void update_runs() { atomic_merge_runs<Add>(&sums[threadIdx.x / width % 3], threadIdx.x); }

static void run(void (*work)())
{
    static void (*body)();
    static bool done[1024];
    body = work;
    blockDim = {count, 1, 1};
    for (unsigned n = 0; n < count; n++) {
        done[n] = getcontext(&threads[n]);
        threads[n].uc_stack = {stacks[n], 0, sizeof stacks[n]};
        threads[n].uc_link = &scheduler;
        makecontext(&threads[n], [] { body(), done[threadIdx.x] = true; }, 0);
    }
    for (unsigned left = count; left;) {
        // One warp runs well ahead of the others.
        const unsigned first = rand() % count / 32 * 32;
        for (unsigned turn = rand() % 1024; turn--;)
            if (const unsigned n = first + turn % 32; n < count && !done[n] && !(awaited[n] && *awaited[n] == seen[n])) {
                swapcontext(&scheduler, &threads[threadIdx.x = n]);
                left -= done[n];
            }
    }
}

int main()
{
    const unsigned shapes[][2] = {{1, 1},  {1, 7},  {1, 32}, {1, 33}, {1, 96},   {3, 16},   {5, 3},   {23, 3}, {4, 32},
                                  {3, 50}, {2, 64}, {8, 20}, {40, 1}, {1, 1024}, {1, 1000}, {5, 160}, {33, 31}};
    for (const auto &shape : shapes) {
        count = shape[0] * (width = shape[1]);
        run(reduce_groups);
    }
    count = 48;
    run(update_neighbours);
    CHECK(numbers.bytes[0] == -12 && numbers.bytes[3] == -48 && numbers.wide == 23.5);
    CHECK(numbers.halves[0] == 9000 && numbers.halves[1] == 24000);
    count = 80;
    for (width = 1; width < 50; width += 4) {
        run(update_runs);
        for (unsigned n = 0; n < count; n++) sums[n / width % 3] -= n;
        CHECK(!sums[0] && !sums[1] && !sums[2]);
    }
    puts("ok");
}
