// Parboil's sad: sums of absolute differences between the blocks of one frame and shifted blocks of another.

// A thread takes three offsets in a column, which share most of their pixels, and stores one in each run.
// The padding is computed too: memory is much slower at writing part of a 32-byte sector than all of it.
#define SHIFTS 3
#define RUN 384
#define ROWS ((RUN + SPAN - 1) / SPAN * SHIFTS + SIDE - 1) // of the window

#include "frames.h"

static int clamp(int i, int size)
{
    int last = size - 1;
    if (i < 0) i = 0;
    return i < last ? i : last;
}

// Stores the larger blocks inside the 8x8 block (y, x), from the sums of its 4x4 blocks. Returns their total.
static int store_quarter(macroblock_sads out, int place, int y, int x, int sums[2][2])
{
    for (int half = 0; half < 2; half++) {
        out[CUT_8X4 + 4 * y + 2 * x + half][place] = sums[0][half] + sums[1][half];
        out[CUT_4X8 + 4 * y + 2 * half + x][place] = sums[half][0] + sums[half][1];
    }
    int total = sums[0][0] + sums[0][1] + sums[1][0] + sums[1][1];
    out[CUT_8X8 + 2 * y + x][place] = total;
    return total;
}

static void store_largest(macroblock_sads out, int place, int quarters[2][2])
{
    for (int half = 0; half < 2; half++) {
        out[CUT_16X8 + half][place] = quarters[0][half] + quarters[1][half];
        out[CUT_8X16 + half][place] = quarters[half][0] + quarters[half][1];
    }
    out[CUT_16X16][place] = quarters[0][0] + quarters[0][1] + quarters[1][0] + quarters[1][1];
}

static void search(int width, int height, const uint8_t *reference, const uint8_t *current,
                   macroblock_sads *sads)
{
    int columns = width / SIDE, macroblocks = columns * (height / SIDE);
#pragma hicuda shape reference[width*height] current[width*height] sads[macroblocks][BLOCKS][PADDED_OFFSETS]
#pragma hicuda global alloc sads[*][*][*]
#pragma hicuda kernel sad tblock(macroblocks) thread(RUN)
#pragma hicuda loop_partition over_tblock
    for (int m = 0; m < macroblocks; m++) {
        int top = m / columns * SIDE, left = m % columns * SIDE;
        uint8_t window[ROWS][64]; // padded against bank conflicts
        int block[SIDE][SIDE];    // by columns, as it is read
#pragma hicuda shared alloc window[*][*] block[*][*]
#pragma hicuda loop_partition over_thread
        for (int i = 0; i < ROWS * WINDOW; i++) {
            int y = i / WINDOW, x = i % WINDOW;
            window[y][x] = reference[clamp(top + y - RANGE, height) * width + clamp(left + x - RANGE, width)];
        }
#pragma hicuda loop_partition over_thread
        for (int i = 0; i < SIDE * SIDE; i++)
            block[i % SIDE][i / SIDE] = current[(top + i / SIDE) * width + left + i % SIDE];
#pragma hicuda barrier
#pragma hicuda loop_partition over_thread
        for (int i = 0; i < RUN; i++) {
            int v = i / SPAN * SHIFTS, u = i % SPAN;
            // A quarter at a time, so that the stores overlap the arithmetic.
            int quarters[SHIFTS][2][2];
#pragma unroll
            for (int q = 0; q < 4; q++) {
                int qy = q / 2, qx = q % 2, sums[SHIFTS][2][2] = {{{0}}};
#pragma unroll
                for (int x = 8 * qx; x < 8 * qx + 8; x++)
#pragma unroll
                    for (int y = 8 * qy; y < 8 * qy + 8; y++)
                        for (int k = 0; k < SHIFTS; k++)
                            sums[k][y / 4 % 2][x / 4 % 2] += abs(block[x][y] - window[v + k + y][u + x]);
#pragma unroll
                for (int k = 0; k < SHIFTS; k++) {
                    int place = k * RUN + i;
                    for (int y = 0; y < 2; y++)
                        for (int x = 0; x < 2; x++)
                            sads[m][CUT_4X4 + 4 * (2 * qy + y) + 2 * qx + x][place] = sums[k][y][x];
                    quarters[k][qy][qx] = store_quarter(sads[m], place, qy, qx, sums[k]);
                }
            }
            for (int k = 0; k < SHIFTS; k++) store_largest(sads[m], k * RUN + i, quarters[k]);
        }
#pragma hicuda barrier
#pragma hicuda shared remove window block
    }
#pragma hicuda kernel_end
#pragma hicuda global copyout sads[*][*][*]
#pragma hicuda global free sads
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
