// Tiles that take each thread several turns: whole rows a turn, several turns a row, and neither.
#include <stdio.h>
#include <stdlib.h>

static void add_up(int planes, int rows, int columns, const int *in, int *out)
{
#pragma hicuda shape in[planes][rows][columns] out[planes][rows][columns]
#pragma hicuda kernel add_up tblock(2) thread(8)
#pragma hicuda loop_partition over_tblock
    for (int b = 0; b < 2; b++) {
#pragma hicuda shared alloc in[b:b+2][1:2][b:b+3] copyin
#pragma hicuda shared alloc out[2*b:2*b+1][0:2][1:16]
#pragma hicuda barrier
#pragma hicuda loop_partition over_thread
        for (int t = 0; t < 8; t++)
            for (int e = t; e < 96; e += 8)
                out[((2 * b + e / 48) * rows + e / 16 % 3) * columns + 1 + e % 16] =
                    e + in[((b + e % 3) * rows + 1 + e % 2) * columns + b + e / 6 % 4];
#pragma hicuda barrier
#pragma hicuda shared copyout out[2*b:2*b+1][0:2][1:16]
#pragma hicuda shared remove in out
#pragma hicuda barrier
#pragma hicuda shared alloc in[0:4][b:b][0:2] copyin(nobndcheck)
#pragma hicuda barrier
#pragma hicuda loop_partition over_thread
        for (int t = 0; t < 15; t++) out[(4 * rows + b) * columns + t] = in[(t / 3 * rows + b) * columns + t % 3];
#pragma hicuda barrier
#pragma hicuda shared remove in
    }
#pragma hicuda kernel_end
}

int main(int argc, char **argv)
{
    int planes = 5, rows = 3 + argc, columns = 18 + argc, count = planes * rows * columns;
    int *in = malloc(count * sizeof *in), *out = calloc(count, sizeof *out);
    for (int i = 0; i < count; i++) in[i] = 1000 * i;
    add_up(planes, rows, columns, in, out);
    for (int i = 0; i < count; i++) printf("%d%c", out[i], (i + 1) % columns ? ' ' : '\n');
    free(in);
    free(out);
}
