// The mean of 3 x 3 neighbours in the interior of an m x n image, written transposed.
#include "../common/bench.h"

static void blur(int m, int n, const float *in, float *out)
{
#pragma hicuda kernel blur
#pragma hicuda loop_partition
    for (int i = 1; i < m - 1; i++)
#pragma hicuda loop_partition
        for (int j = 1; j < n - 1; j++) {
            float sum = 0;
            for (int down = -1; down <= 1; down++)
                for (int right = -1; right <= 1; right++) sum += in[(i + down) * n + j + right];
            out[j * m + i] = sum / 9;
        }
#pragma hicuda kernel_end
}

int main(int argc, char **argv)
{
    require(argc == 4, "usage: turned LAUNCHES M N");
    int launches = count_of(argv[1]), m = count_of(argv[2]), n = count_of(argv[3]);
    float *in = random_floats(times(m, n), 1), *out = poisoned(m * n, sizeof *out);

#pragma hicuda global alloc in[0:m*n-1] out[0:m*n-1] copyin
    for (int launch = 0; launch < launches; launch++) TIMED(blur(m, n, in, out));
#pragma hicuda global copyout out[0:m*n-1]

    for (int j = 0; j < n; j++)
        for (int i = 0; i < m; i++) {
            if (!i || !j || i == m - 1 || j == n - 1) {
                expect_untouched(out, j * m + i);
                continue;
            }
            double sum = 0;
            for (int near = 0; near < 9; near++) sum += random_float(1, (i + near / 3 - 1) * n + j + near % 3 - 1);
            expect_near(j * m + i, out[j * m + i], sum / 9, SUM_TOLERANCE);
        }
    return passed();
}
