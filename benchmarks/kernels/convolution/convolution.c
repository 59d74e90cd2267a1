// A 5 x 5 filter over the interior of an image.
#include "../common/bench.h"

#define RADIUS 2
#define SIDE (2 * RADIUS + 1)

static void convolve(int height, int width, const float *filter, const float *in, float *out)
{
#pragma acc parallel loop collapse(2) present(filter[:SIDE*SIDE], in[:height*width], out[:height*width])
#pragma hicuda kernel convolution
#pragma hicuda loop_partition
    for (int y = RADIUS; y < height - RADIUS; y++)
#pragma hicuda loop_partition
        for (int x = RADIUS; x < width - RADIUS; x++) {
            float sum = 0;
            for (int v = 0; v < SIDE; v++)
                for (int u = 0; u < SIDE; u++)
                    sum += filter[v * SIDE + u] * in[(y + v - RADIUS) * width + x + u - RADIUS];
            out[y * width + x] = sum;
        }
#pragma hicuda kernel_end
}

static void check(int height, int width, const float *filter, const float *in, const float *out)
{
    double magnitude = 0, *row = allocate(width, sizeof *row);
    for (int tap = 0; tap < SIDE * SIDE; tap++) magnitude += fabs(filter[tap]);
    for (int y = 0; y < height; y++) {
        int inside = y >= RADIUS && y < height - RADIUS;
        memset(row, 0, width * sizeof *row);
        for (int tap = 0; inside && tap < SIDE * SIDE; tap++) {
            const float *source = in + (y + tap / SIDE - RADIUS) * width + tap % SIDE;
            for (int x = RADIUS; x < width - RADIUS; x++) row[x] += (double)filter[tap] * source[x - RADIUS];
        }
        for (int x = 0, i = y * width; x < width; x++, i++)
            if (inside && x >= RADIUS && x < width - RADIUS)
                expect_near(i, out[i], row[x], SUM_TOLERANCE * magnitude);
            else
                expect_untouched(out, i);
    }
}

int main(int argc, char **argv)
{
    require(argc == 4, "usage: convolution LAUNCHES HEIGHT WIDTH");
    int launches = count_of(argv[1]), height = count_of(argv[2]), width = count_of(argv[3]);
    int count = times(height, width);
    float *filter = random_floats(SIDE * SIDE, 1), *in = random_floats(count, 2);
    float *out = poisoned(count, sizeof *out);

#pragma acc data copyin(filter[:SIDE*SIDE], in[:count]) copy(out[:count])
#pragma hicuda global alloc filter[0:SIDE*SIDE-1] in[0:count-1] out[0:count-1] copyin
    for (int launch = 0; launch < launches; launch++) TIMED(convolve(height, width, filter, in, out));
#pragma hicuda global copyout out[0:count-1]

    check(height, width, filter, in, out);
    return passed();
}
