// Hand-written CUDA with the structure of ../hicuda/sad.c.
#include "twin.cuh"

#include "../frames.h"

constexpr int THREADS = 224;

static __device__ int clamp(int i, int size) { return min(max(i, 0), size - 1); }

// Stores the 25 larger blocks' results for one offset, from the sums of the 4x4 blocks.
static __device__ void store_larger_blocks(macroblock_sads out, int offset, int sums[4][4])
{
    int quarters[2][2];
    for (int y = 0; y < 2; y++)
        for (int x = 0; x < 2; x++) {
            int a = sums[2 * y][2 * x], b = sums[2 * y][2 * x + 1];
            int c = sums[2 * y + 1][2 * x], d = sums[2 * y + 1][2 * x + 1];
            out[CUT_8X4 + 4 * y + 2 * x][offset] = a + c;
            out[CUT_8X4 + 4 * y + 2 * x + 1][offset] = b + d;
            out[CUT_4X8 + 4 * y + x][offset] = a + b;
            out[CUT_4X8 + 4 * y + x + 2][offset] = c + d;
            out[CUT_8X8 + 2 * y + x][offset] = quarters[y][x] = a + b + c + d;
        }
    for (int half = 0; half < 2; half++) {
        out[CUT_16X8 + half][offset] = quarters[0][half] + quarters[1][half];
        out[CUT_8X16 + half][offset] = quarters[half][0] + quarters[half][1];
    }
    out[CUT_16X16][offset] = quarters[0][0] + quarters[0][1] + quarters[1][0] + quarters[1][1];
}

static __global__ void __launch_bounds__(THREADS) smallest_blocks(
    int width, int height, const uint8_t *reference, const uint8_t *current, macroblock_sads *sads)
{
    __shared__ uint8_t window[WINDOW][64];
    __shared__ __align__(16) int block[16][16];
    int m = blockIdx.x, columns = width / SIDE, top = m / columns * SIDE, left = m % columns * SIDE;
    for (int i = threadIdx.x; i < WINDOW * WINDOW; i += THREADS) {
        int y = i / WINDOW, x = i % WINDOW;
        window[y][x] = reference[clamp(top + y - RANGE, height) * width + clamp(left + x - RANGE, width)];
    }
    for (int i = threadIdx.x; i < SIDE * SIDE; i += THREADS) {
        int y = i / SIDE, x = i % SIDE;
        block[y / 4 * 4 + x / 4][y % 4 * 4 + x % 4] = current[(top + y) * width + left + x];
    }
    __syncthreads();
    for (int offset = threadIdx.x; offset < OFFSETS; offset += THREADS) {
        int v = offset / SPAN, u = offset % SPAN;
#pragma unroll 1
        for (int b = 0; b < 16; b++) {
            int y0 = b / 4 * 4, x0 = b % 4 * 4;
            unsigned sum = 0;
            for (int y = 0; y < 4; y++)
                for (int x = 0; x < 4; x++)
                    sum = __sad(block[b][4 * y + x], window[v + y0 + y][u + x0 + x], sum);
            sads[m][CUT_4X4 + b][offset] = sum;
        }
    }
}

static __global__ void __launch_bounds__(THREADS) larger_blocks(macroblock_sads *sads)
{
    int m = blockIdx.x;
    for (int offset = threadIdx.x; offset < OFFSETS; offset += THREADS) {
        int sums[4][4];
        for (int b = 0; b < 16; b++) sums[b / 4][b % 4] = sads[m][CUT_4X4 + b][offset];
        store_larger_blocks(sads[m], offset, sums);
    }
}

int main(int argc, char **argv)
{
    struct frames frames = read_frames(argc, argv);
    int width = frames.width, height = frames.height, macroblocks = width / SIDE * (height / SIDE);
    auto *sads = (macroblock_sads *)allocate(macroblocks, sizeof(macroblock_sads));

    uint8_t *reference = device_copy(frames.reference, width * height);
    uint8_t *current = device_copy(frames.current, width * height);
    auto *device_sads = device_array<macroblock_sads>(macroblocks);
    timed_launch(smallest_blocks, macroblocks, THREADS, width, height, reference, current, device_sads);
    timed_launch(larger_blocks, macroblocks, THREADS, device_sads);
    transfer(sads, device_sads, macroblocks);

    write_sads(frames, sads);
    report_times();
    free(sads);
    free(frames.reference);
    free(frames.current);
    return 0;
}
