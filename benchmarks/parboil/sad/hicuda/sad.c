// sad in the original hiCUDA directives: one kernel for the 4x4 blocks, and one that adds them up.
#include "../frames.h"

#define THREADS 224 // five rounds cover the offsets with few threads idle

static int clamp(int i, int size)
{
    int last = size - 1;
    if (i < 0) i = 0;
    return i < last ? i : last;
}

// Stores the 25 larger blocks' results for one offset, from the sums of the 4x4 blocks.
static void store_larger_blocks(macroblock_sads out, int offset, int sums[4][4])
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

static void search(int width, int height, const uint8_t *reference, const uint8_t *current,
                   macroblock_sads *sads)
{
    int columns = width / SIDE, macroblocks = columns * (height / SIDE);
#pragma hicuda shape reference[width*height] current[width*height] sads[macroblocks][BLOCKS][PADDED_OFFSETS]
#pragma hicuda global alloc reference[*] current[*] copyin
#pragma hicuda global alloc sads[*][*][*]

#pragma hicuda kernel smallest_blocks tblock(macroblocks) thread(THREADS)
#pragma hicuda loop_partition over_tblock
    for (int m = 0; m < macroblocks; m++) {
        int top = m / columns * SIDE, left = m % columns * SIDE;
        uint8_t window[WINDOW][64]; // padded against bank conflicts
        int block[16][16];          // the pixels of each 4x4 block
#pragma hicuda shared alloc window[*][*] block[*][*]
#pragma hicuda loop_partition over_thread
        for (int i = 0; i < WINDOW * WINDOW; i++) {
            int y = i / WINDOW, x = i % WINDOW;
            window[y][x] = reference[clamp(top + y - RANGE, height) * width + clamp(left + x - RANGE, width)];
        }
#pragma hicuda loop_partition over_thread
        for (int i = 0; i < SIDE * SIDE; i++) {
            int y = i / SIDE, x = i % SIDE;
            block[y / 4 * 4 + x / 4][y % 4 * 4 + x % 4] = current[(top + y) * width + left + x];
        }
#pragma hicuda barrier
#pragma hicuda loop_partition over_thread
        for (int offset = 0; offset < OFFSETS; offset++) {
            int v = offset / SPAN, u = offset % SPAN;
#pragma unroll 1
            for (int b = 0; b < 16; b++) {
                int y0 = b / 4 * 4, x0 = b % 4 * 4, sum = 0;
                for (int y = 0; y < 4; y++)
                    for (int x = 0; x < 4; x++)
                    sum += abs(block[b][4 * y + x] - window[v + y0 + y][u + x0 + x]);
                sads[m][CUT_4X4 + b][offset] = sum;
            }
        }
#pragma hicuda barrier
#pragma hicuda shared remove window block
    }
#pragma hicuda kernel_end

#pragma hicuda kernel larger_blocks tblock(macroblocks) thread(THREADS)
#pragma hicuda loop_partition over_tblock
    for (int m = 0; m < macroblocks; m++)
#pragma hicuda loop_partition over_thread
        for (int offset = 0; offset < OFFSETS; offset++) {
            int sums[4][4];
            for (int b = 0; b < 16; b++) sums[b / 4][b % 4] = sads[m][CUT_4X4 + b][offset];
            store_larger_blocks(sads[m], offset, sums);
        }
#pragma hicuda kernel_end
#pragma hicuda global copyout sads[*][*][*]
#pragma hicuda global free reference current sads
}

int main(int argc, char **argv)
{
    struct frames frames = read_frames(argc, argv);
    macroblock_sads *sads = allocate(frames.width / SIDE * (frames.height / SIDE), sizeof *sads);
    search(frames.width, frames.height, frames.reference, frames.current, sads);
    write_sads(frames, sads);
    free(sads);
    free(frames.reference);
    free(frames.current);
    return 0;
}
