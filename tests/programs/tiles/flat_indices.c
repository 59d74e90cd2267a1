// Two- and three-dimensional tiles of shaped pointers, reached by flat indices however they are spelt.
// args: 19 23
#include <stdio.h>
#include <stdlib.h>

static long weigh(const int *v, int n)
{
    long sum = 0;
    for (int i = 0; i < n; i++) sum += (i + 1L) * v[i];
    return sum;
}

static int corner(const int *p, int width) { return p[-width - 1] + 2 * *(p + width + 1); }

// The shape is the caller's.
static void blur(const int *in, int *out, int h, int w)
{
#pragma hicuda kernel by_callers_shape tblock(2, 2) thread(4, 4)
#pragma hicuda loop_partition over_tblock over_thread
    for (int y = 1; y < h - 1; y++)
#pragma hicuda loop_partition over_tblock over_thread
        for (int x = 1; x < w - 1; x++) {
            int at = y * w + x;
#pragma hicuda shared alloc in[y-1:y+1][x-1:x+1] copyin
#pragma hicuda barrier
            int offsets[2] = {-w, w};
            out[at] += in[at - 1] + 3 * in[at + offsets[x % 2]] + corner(&in[at], w);
#pragma hicuda shared remove in
        }
#pragma hicuda kernel_end
}

int main(int argc, char **argv)
{
    int h = argc > 2 ? atoi(argv[1]) : 19, w = argc > 2 ? atoi(argv[2]) : 23, count = 3 * h * w;
    int *in = malloc(count * sizeof *in), *out = calloc(count, sizeof *out);
    for (int i = 0; i < count; i++) in[i] = i * i % 31;
#pragma hicuda global alloc in[0:count-1] out[0:count-1] copyin
    {
#pragma hicuda shape in[h][w]
        blur(in, out, h, w);
    }
#pragma hicuda shape in[3][h][w] out[3][h][w]
#pragma hicuda kernel volume tblock(2) thread(2, 8)
#pragma hicuda loop_partition over_tblock over_thread
    for (int y = 0; y < h; y++)
#pragma hicuda loop_partition over_thread
        for (int x = 0; x < w; x++) {
#pragma hicuda shared alloc in[*][y][x] copyin
#pragma hicuda shared alloc out[1:2][y][x]
#pragma hicuda barrier
            size_t next = (size_t)y * w + x;
            int below = in[next];
            for (int z = 1; z < 3; z++) out[(z * h + y) * w + x] = below + in[next += h * w];
#pragma hicuda barrier
#pragma hicuda shared copyout out[1:2][y][x]
#pragma hicuda shared remove in out
        }
#pragma hicuda kernel_end
#pragma hicuda shape in[count / 8][8]
    count = 0;
#pragma hicuda kernel constant_width tblock(1) thread(16)
#pragma hicuda loop_partition over_thread
    for (int r = 1; r < 40; r++) {
#pragma hicuda shared alloc in[r-1:r][*] copyin
#pragma hicuda barrier
        for (int c = 0; c < 8; c++) out[r] += in[r * 8 + c - 3] * (c + 1);
#pragma hicuda shared remove in
    }
#pragma hicuda kernel_end
#pragma hicuda global copyout out[*][*][*]
    printf("%ld %ld\n", weigh(out, h * w), weigh(out, 3 * h * w));
    return 0;
}
