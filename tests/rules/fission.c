// Several loops along each row or column, which need different threads.
#include "arrays.h"

static void centre(int m, int n, const float *a, float *out, float *spread)
{
#pragma hicuda kernel centre // runs: groups
#pragma hicuda loop_partition // applied: fission
    for (int j = 0; j < n; j++) {
        const float *column = a + j;
        float largest = 0, sum = spread[j];
#pragma hicuda loop_partition reduction(max: largest)
        for (int i = 0; i < m; i++) largest = fmaxf(largest, column[i * n]);
        int odd = (int)largest % 2;
#pragma hicuda loop_partition reduction(+: sum)
        for (int i = 0; i < m; i++) {
            out[i * n + j] = largest - column[i * n];
            sum += out[i * n + j];
        }
#pragma hicuda loop_partition
        for (int i = 0; i < m; i++) out[i * n + j] += odd ? sum : 1;
        spread[j] = largest + (m ? out[j] : 0);
    }
#pragma hicuda kernel_end
}

static void planes(int m, int n, float *a)
{
    int i, count;
#pragma hicuda kernel planes
#pragma hicuda loop_partition // applied: fission
    for (int half = 0; half < 2; half++)
#pragma hicuda loop_partition
        for (long j = n - 1; j > 0; j--) {
            count = half;
#pragma hicuda loop_partition
            for (i = 0; i < m / 2; i++) a[(2 * i + half) * n + j] += count;
#pragma hicuda loop_partition reduction(+: count)
            for (i = 0; i < m / 2; i++) count += a[(2 * i + half) * n + j] > 6;
#pragma hicuda loop_partition
            for (i = 0; i < m / 2; i++) a[(2 * i + half) * n + j] -= count % 3;
        }
#pragma hicuda loop_partition // refused: fission
    for (int j = 0; j < n; j++) {
        float ends[2] = {j % 3, 2};
        ends[j % 2] += 1;
#pragma hicuda loop_partition
        for (i = 0; i < m; i++) a[i * n + j] += ends[i % 2];
#pragma hicuda loop_partition
        for (i = 0; i < m; i++) a[i * n + j] -= ends[1];
    }
#pragma hicuda kernel_end
}

static void ordered(int m, int n, const float *a, float *out, float *spread)
{
    int j;
#pragma hicuda kernel rows // runs: strips vectors
#pragma hicuda loop_partition // applied: fission
    for (int i = 0; i < m; i++) {
        const float *row = a + i * n;
        float mean = 0;
        for (j = 0; j < n; j++) mean = (int)(mean + row[j]) / 2;
        int end = j;
        for (j = 0; j < n; j++) out[i * n + j] = row[j] - mean + end;
        for (j = 1; j < n; j++) out[i * n + j] -= out[i * n + j - 1];
    }
#pragma hicuda kernel_end
#pragma hicuda kernel columns // runs: strips
#pragma hicuda loop_partition // applied: fission
    for (int j = 0; j < n; j++) {
        for (int i = 0; i < m; i++) out[i * n + j] += i % 3;
        float sum = spread[j];
        for (int i = 0; i < m; i++) sum += out[i * n + j];
#pragma hicuda loop_partition
        for (int i = 0; i < m; i++) out[i * n + j] -= (int)sum % 4;
        spread[j] = sum;
    }
#pragma hicuda kernel_end
}

int main(void)
{
    static const int sizes[][2] = {{0, 5}, {5, 0}, {1, 1}, {3, 4}, {70, 37}, {300, 8}};
    for (int s = 0; s < COUNT(sizes); s++) {
        int m = sizes[s][0], n = sizes[s][1];
        ARRAY(float, a, m * n, 1);
        ARRAY(float, b, m * n, 2);
        ARRAY(float, c, n, 3);
#pragma hicuda global alloc a_block[0:a_length-1] b_block[0:b_length-1] c_block[0:c_length-1] copyin
        centre(m, n, a, b, c), planes(m, n, a), centre(m, n, a, a, c);
        ordered(m, n, a, b, c), ordered(m, n, a, a, c);
#pragma hicuda global copyout a_block[0:a_length-1] b_block[0:b_length-1] c_block[0:c_length-1]
#pragma hicuda global free a_block b_block c_block
        SHOW(a);
        SHOW(b);
        SHOW(c);
    }
    return 0;
}
