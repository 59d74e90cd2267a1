// What the optimiser's kernels use to move data.
#pragma once

namespace hicupy {

// Aligned to the largest power of two that divides its size, since structs may fill several accesses.
template <class T, int count> struct alignas(sizeof(T) * count & -(sizeof(T) * count)) Wide { T part[count]; };

template <int count, class T> HICUPY_HELPER Wide<T, count> *as_wide(const T *address)
{
#ifndef __CUDACC__
    if ((size_t)address % alignof(Wide<T, count>)) hicupy_cpu_abort("misaligned address");
#endif
    return (Wide<T, count> *)address;
}

// Loads and stores of `count` elements in one access.
template <int count, class T> HICUPY_HELPER void load(T *registers, const T *source)
{
    const Wide<T, count> wide = *as_wide<count>(source);
#pragma unroll
    for (int n = 0; n < count; n++) registers[n] = wide.part[n];
}

// To device memory.
template <int count, class T> HICUPY_HELPER void store(T *target, const T *registers)
{
#ifdef __CUDA_ARCH__
    // Beside a branch that stores the same elements singly, nvcc may split an ordinary store.
    if constexpr (sizeof(T) * count == 16) {
        unsigned words[4];
        memcpy(words, registers, sizeof words);
        asm volatile("st.global.v4.b32 [%0], {%1, %2, %3, %4};" ::"l"(__cvta_generic_to_global(target)),
                     "r"(words[0]), "r"(words[1]), "r"(words[2]), "r"(words[3]) : "memory");
        return;
    }
#endif
    Wide<T, count> wide;
#pragma unroll
    for (int n = 0; n < count; n++) wide.part[n] = registers[n];
    *as_wide<count>(target) = wide;
}

#ifdef __CUDA_ARCH__
// Word by word, since a choice between two addresses would move both out of the registers.
template <int count> HICUPY_HELPER void take_if(bool condition, Wide<unsigned, count> &to, Wide<unsigned, count> from)
{
#pragma unroll
    for (int n = 0; n < count; n++) to.part[n] = condition ? from.part[n] : to.part[n];
}

// Each lane has `count` pieces of a run, of which the bits of `present` tell those to store.
// Every shuffle gives each lane one of the pieces that lie a multiple of 32 from its number.
template <int count, unsigned present, class Piece> HICUPY_HELPER void store_run(Piece *run, const Piece *own, unsigned lane)
{
    // So many lanes would send the same piece to one lane, so they start with different ones.
    constexpr unsigned clashing = count & -count, apart = 32 / clashing, odd = count / clashing;
    constexpr unsigned inverse = odd * odd * odd * odd * odd * odd * odd;  // modulo 32
    Piece sorted[count] = {};
#pragma unroll
    for (unsigned turn = 0; turn < count; turn++) {
        Piece sent = own[turn];
#pragma unroll
        for (unsigned n = 1; n < clashing; n++) take_if(lane / apart == n, sent, own[(turn + n) % count]);
        const unsigned ahead = (lane - turn) % clashing, piece = (turn + ahead) % count;
        const unsigned source = ahead * apart + (lane - piece) / clashing * inverse % apart;
        const Piece received = from_lane(~0u, sent, source);
#pragma unroll
        for (unsigned n = 0; n < count; n++) take_if((source * count + piece) / 32 == n, sorted[n], received);
    }
    __syncwarp();
#pragma unroll
    for (unsigned n = 0; n < count; n++)
        if (present == (1u << count) - 1 || present >> (32 * n + lane) % count & 1) run[32 * n + lane] = sorted[n];
    __syncwarp();
}
#endif

// Stores values at these offsets. A warp whose lanes lie `stride` bytes apart does so in whole lines.
template <int stride, int... offsets, class First, class... T> HICUPY_HELPER void store_members(First *first, const T *...values)
{
#ifdef __CUDA_ARCH__
    constexpr int bits = ((offsets | sizeof(T) | alignof(T)) | ... | stride) | 16, size = bits & -bits;
    typedef Wide<unsigned, size / 4> Piece;
    const unsigned lane = thread_number() % 32;
    char *const run = (char *)first - lane * stride;
    if (__activemask() == ~0u && __all_sync(~0u, from_lane(~0u, run, 0) == run)) {
        Piece own[stride / size] = {};
        (memcpy(own + offsets / size, values, sizeof(T)), ...);
        return store_run<stride / size, ((((1u << sizeof(T) / size) - 1) << offsets / size) | ...)>((Piece *)run, own, lane);
    }
#endif
    ((*(T *)((char *)first + offsets) = *values), ...);
}

// The same for structs that fill several accesses.
template <int count, class T> HICUPY_HELPER void store_structs(T *target, const T *registers)
{
    Wide<T, count> wide;
#pragma unroll
    for (int n = 0; n < count; n++) wide.part[n] = registers[n];
    store_members<sizeof wide, 0>(as_wide<count>(target), &wide);
}

// A copy from global to shared memory that takes no register and lets the thread go on, where the GPU has one.
// The L2 cache fetches the whole line, which spares the block that reads the rest of it a trip to memory.
template <class T> HICUPY_HELPER void start_copy(T *shared, const T *global)
{
#if __CUDA_ARCH__ >= 800
    if constexpr (alignof(T) >= 4) {
        constexpr int piece = alignof(T) < 16 ? alignof(T) : 16;
        const unsigned to = __cvta_generic_to_shared(shared);
        const size_t from = __cvta_generic_to_global(global);
#pragma unroll
        for (int n = 0; n < sizeof(T); n += piece)
            asm volatile("cp.async.ca.shared.global.L2::128B [%0], [%1], %2;" ::"r"(to + n), "l"(from + n), "n"(piece));
        return;
    }
#elif !defined __CUDACC__
    if ((size_t)global % alignof(T)) hicupy_cpu_abort("misaligned address");
#endif
    *shared = *global;
}

HICUPY_HELPER void await_copies()
{
#if __CUDA_ARCH__ >= 800
    asm volatile("cp.async.wait_all;" ::: "memory");
#endif
}

// Ends a batch of copies, and waits for all batches but the latest ones.
template <int latest> HICUPY_HELPER void await_batches()
{
#if __CUDA_ARCH__ >= 800
    asm volatile("cp.async.commit_group; cp.async.wait_group %0;" ::"n"(latest) : "memory");
#endif
}

// Other GPUs add doubles no faster this way, and -ffp-contract=off asks for each product to be rounded.
#if !defined __CUDACC__ || ((__CUDA_ARCH__ == 800 || __CUDA_ARCH__ == 900 || __CUDA_ARCH__ == 1000) && !defined HICUPY_UNCONTRACTED)
constexpr bool has_tensor_cores = true;
#else
constexpr bool has_tensor_cores = false;
#endif

// Adds four products to each of a thread's sums, in order. All of a block's threads must ask.
// For product n, lane 4 * r + n has the factors `x` of lanes 4 * r to 4 * r + 3. Lane 8 * c + 4 * e + n has in y[p]
// the factor of column 2 * p + e, for the lanes that are c modulo 4.
template <int rows, int columns, bool fused> HICUPY_HELPER void multiply_add(double *sums, const double *x, const double *y)
{
#ifndef __CUDACC__
    static double xs[1024][rows], ys[1024][columns / 2];
    const unsigned thread = thread_number();
    memcpy(xs[thread], x, sizeof *xs), memcpy(ys[thread], y, sizeof *ys);
    __syncthreads();
    for (int n = 0; n < 4; n++)
        for (int r = 0; r < rows; r++)
            for (int c = 0; c < columns; c++) {
                const double a = xs[thread / 4 * 4 + n][r], b = ys[thread / 32 * 32 + thread % 4 * 8 + c % 2 * 4 + n][c / 2];
                double &sum = sums[r * columns + c];
                sum = fused ? __builtin_fma(a, b, sum) : sum + a * b;
            }
    __syncthreads();
#elif __CUDA_ARCH__ >= 800
#pragma unroll
    for (int r = 0; r < rows; r += 2)
#pragma unroll
        for (int c = 0; c < columns; c += 2) {
            double *const upper = sums + r * columns + c, *const lower = upper + columns;
#if __CUDA_ARCH__ >= 900
            asm volatile("mma.sync.aligned.m16n8k4.row.col.f64.f64.f64.f64 {%0, %1, %2, %3}, {%4, %5}, {%6}, {%0, %1, %2, %3};"
                         : "+d"(upper[0]), "+d"(upper[1]), "+d"(lower[0]), "+d"(lower[1])
                         : "d"(x[r]), "d"(x[r + 1]), "d"(y[c / 2]));
#else
#pragma unroll
            for (int n = 0; n < 2; n++)
                asm volatile("mma.sync.aligned.m8n8k4.row.col.f64.f64.f64.f64 {%0, %1}, {%2}, {%3}, {%0, %1};"
                             : "+d"((n ? lower : upper)[0]), "+d"((n ? lower : upper)[1])
                             : "d"(x[r + n]), "d"(y[c / 2]));
#endif
        }
#endif
}

// The value that a block's first thread has. All its threads must ask.
template <class T> HICUPY_HELPER T from_first(T value)
{
    __shared__ __align__(16) char told[sizeof(T)];
    __syncthreads();
    if (!threadIdx.x) memcpy(told, &value, sizeof value);
    __syncthreads();
    memcpy(&value, told, sizeof value);
    return value;
}

// Shared by all operators, so that it fits beside a reduced section however many there are.
template <int size> HICUPY_HELPER void *group_room()
{
    __shared__ __align__(16) char room[256 * size];
    return room;
}

// Combines the values of groups of `size` threads that lie `pitch` apart, for the thread whose `rank` is 0.
// Both are powers of two, and all of a block's 256 threads must ask.
template <class Op, bool shuffles, class A> HICUPY_HELPER A reduce_to_first(A value, int rank, int size, int pitch)
{
    A *const own = (A *)group_room<sizeof(A)>() + thread_number();
#ifdef __CUDACC__
    for (size /= 2; size && (!shuffles || size * pitch >= 32); size /= 2) {
        *own = value;
        __syncthreads();
        if (rank < size) value = combined<Op>(value, own[size * pitch]);
        __syncthreads();
    }
    for (; size; size /= 2) value = combined<Op>(value, from_lane(~0u, value, thread_number() + size * pitch));
#else
    *own = value;
    __syncthreads();
    for (size /= 2; size && !rank; size /= 2)
        for (int n = 0; n < size; n++) value = own[n * pitch] = combined<Op>(own[n * pitch], own[(n + size) * pitch]);
    value = rank ? value : *own;
    __syncthreads();
#endif
    return value;
}

}  // namespace hicupy
