// The arithmetic that sad's C variants share.
#ifndef CUTS_H
#define CUTS_H

#include "frames.h"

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

#endif
