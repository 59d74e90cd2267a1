// Parboil's sad: sums of absolute differences between the blocks of one frame and shifted blocks of another.
#include "cuts.h"

#ifndef SHIFTS
#define SHIFTS 3 // vertical offsets for one thread, which share most of their pixels
#define THREADS 384
#endif

static void search(int width, int height, const uint8_t *reference, const uint8_t *current,
                   macroblock_sads *sads)
{
    int columns = width / SIDE, macroblocks = columns * (height / SIDE);
#pragma hicuda shape reference[width*height] current[width*height] sads[macroblocks][BLOCKS][PADDED_OFFSETS]
#pragma hicuda global alloc sads[*][*][*]
#pragma hicuda kernel sad tblock(macroblocks) thread(THREADS)
#pragma hicuda loop_partition over_tblock
    for (int m = 0; m < macroblocks; m++) {
        int top = m / columns * SIDE, left = m % columns * SIDE;
        uint8_t window[WINDOW][64]; // padded against bank conflicts
        int block[SIDE][SIDE];      // by columns, as it is read
#pragma hicuda shared alloc window[*][*] block[*][*]
#pragma hicuda loop_partition over_thread
        for (int i = 0; i < WINDOW * WINDOW; i++) {
            int y = i / WINDOW, x = i % WINDOW;
            window[y][x] = reference[clamp(top + y - RANGE, height) * width + clamp(left + x - RANGE, width)];
        }
#pragma hicuda loop_partition over_thread
        for (int i = 0; i < SIDE * SIDE; i++)
            block[i % SIDE][i / SIDE] = current[(top + i / SIDE) * width + left + i % SIDE];
#pragma hicuda barrier
#pragma hicuda loop_partition over_thread
        for (int i = 0; i < OFFSETS / SHIFTS; i++) {
            int v = i / SPAN * SHIFTS, u = i % SPAN;
            int sums[SHIFTS][4][4] = {{{0}}};
#pragma unroll
            for (int x = 0; x < SIDE; x++)
#pragma unroll
                for (int y = 0; y < SIDE; y++)
                    for (int k = 0; k < SHIFTS; k++)
                        sums[k][y / 4][x / 4] += abs(block[x][y] - window[v + k + y][u + x]);
#pragma unroll
            for (int k = 0; k < SHIFTS; k++) {
                int offset = (v + k) * SPAN + u;
                for (int b = 0; b < 16; b++) sads[m][CUT_4X4 + b][offset] = sums[k][b / 4][b % 4];
                store_larger_blocks(sads[m], offset, sums[k]);
            }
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
