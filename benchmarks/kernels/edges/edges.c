// The sum of 3 x 3 neighbours in an m x n image. Past its edges they wrap around or, with -DCLAMPED, repeat the
// nearest or, with -DPADDED, count as 0.
#include "../common/bench.h"

static float neighbour(int m, int n, const float *in, int i, int j)
{
#if defined PADDED
    return i >= 0 && i < m && j >= 0 && j < n ? in[i * n + j] : 0;
#elif defined CLAMPED
    return in[(i < 0 ? 0 : i < m ? i : m - 1) * n + (j < 0 ? 0 : j < n ? j : n - 1)];
#else
    return in[(i + m) % m * n + (j + n) % n];
#endif
}

static void blur(int m, int n, const float *in, float *out)
{
#pragma hicuda kernel blur
#pragma hicuda loop_partition
    for (int i = 0; i < m; i++)
#pragma hicuda loop_partition
        for (int j = 0; j < n; j++) {
            float sum = 0;
            for (int down = -1; down <= 1; down++)
                for (int right = -1; right <= 1; right++) sum += neighbour(m, n, in, i + down, j + right);
            out[i * n + j] = sum;
        }
#pragma hicuda kernel_end
}

int main(int argc, char **argv)
{
    require(argc == 4, "usage: edges LAUNCHES M N");
    int launches = count_of(argv[1]), m = count_of(argv[2]), n = count_of(argv[3]);
    float *in = random_floats(times(m, n), 1), *out = poisoned(m * n, sizeof *out);

#pragma hicuda global alloc in[0:m*n-1] out[0:m*n-1] copyin
    for (int launch = 0; launch < launches; launch++) TIMED(blur(m, n, in, out));
#pragma hicuda global copyout out[0:m*n-1]

    for (int i = 0; i < m; i++)
        for (int j = 0; j < n; j++) {
            double sum = 0;
            for (int near = 0; near < 9; near++) sum += neighbour(m, n, in, i + near / 3 - 1, j + near % 3 - 1);
            expect_near(i * n + j, out[i * n + j], sum, 9 * SUM_TOLERANCE);
        }
    return passed();
}
