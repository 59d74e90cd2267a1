// Nests that sum rows and columns together, and sums of floats into few bins.
#include "arrays.h"

static void margins(int m, int n, const float *a, float *rows, float *columns, int *peaks)
{
#pragma hicuda kernel atomics // runs: groups
#pragma hicuda loop_partition // applied: jam
    for (int i = 0; i < m; i++)
#pragma hicuda loop_partition
        for (int j = 0; j < n; j++) {
#pragma hicuda atomic
            rows[i] += a[i * n + j];
#pragma hicuda atomic
            columns[j] += a[i * n + j];
        }
#pragma hicuda kernel_end
#pragma hicuda kernel sections // runs: groups
#pragma hicuda loop_partition reduction(+: rows[0:m-1], columns[0:n-1]) // applied: localise jam
    for (int i = 0; i < m; i++)
#pragma hicuda loop_partition
        for (int j = n - 1; j >= 0; j--) {
            rows[i] -= a[i * n + j];
            columns[j] += a[i * n + j] * (i % 3);
        }
#pragma hicuda kernel_end
    int j, count = 0;
#pragma hicuda kernel products // runs: groups
#pragma hicuda loop_partition reduction(+: columns[0:n-1], count) reduction(max: peaks[0:n-1]) // applied: jam
    for (int i = m - 1; i >= 0; i--) {
        const float *row = a + i * n;
        float sum = rows[i], weight = row[n - 1];
#pragma hicuda loop_partition reduction(+: sum, count)
        for (j = 1; j < n; j += 2) {
            if (row[j] == 3) continue;
            columns[j - 1] += weight * row[j];
            if (row[j] > 6) columns[j - 1] -= 1, count++;
            if ((int)row[j] + i > peaks[j]) peaks[j] = (int)row[j] + i;
            sum += row[j];
        }
        rows[i] = sum / 2;
        count += weight > 5;
    }
#pragma hicuda kernel_end
    printf("count %d\n", count);
}

// Its label keeps it from being inlined.
static void halve(float *x, int times)
{
again:
    *x /= 2;
    if (--times) goto again;
}

static void through_pointer(int m, int n, const float *a, float *rows, float *columns)
{
#pragma hicuda kernel through_pointer
#pragma hicuda loop_partition reduction(+: columns[0:n-1]) // refused: jam
    for (int i = 0; i < m; i++) {
        float sum = 0, term;
#pragma hicuda loop_partition reduction(+: sum)
        for (int j = 0; j < n; j++) {
            term = a[i * n + j];
            halve(&term, 1);
            sum += term, columns[j] += term;
        }
        rows[i] += sum;
    }
#pragma hicuda kernel_end
}

static void bins(int n, int count, const float *a, float *sums)
{
    double few[13] = {0};
    long many[200] = {0};
#pragma hicuda kernel bins
#pragma hicuda loop_partition reduction(+: few[*], many[*], sums[0:count-1]) // applied: privatise
    for (int i = 0; i < n; i++) few[(int)a[i]] += i % 3, many[i % 200] += (int)a[i], sums[i % count] += a[i];
#pragma hicuda loop_partition reduction(+: few[*], many[*])
    for (int i = 0; i < n; i++) few[i % 13] += a[i], many[(int)a[i] * 16] -= i;
#pragma hicuda kernel_end
    for (int bin = 0; bin < 13; bin++) printf("%.1f %ld\n", few[bin], many[bin * 16]);
}

int main(void)
{
    static const int sizes[][2] = {{0, 5}, {1, 1}, {3, 4}, {16, 70}, {37, 301}, {19, 17001}};
    for (int s = 0; s < COUNT(sizes); s++) {
        int m = sizes[s][0], n = sizes[s][1];
        ARRAY(float, a, m * n, 1);
        ARRAY(float, b, m, 2);
        ARRAY(float, c, n, 3);
        ARRAY(int, d, n, 4);
#pragma hicuda global alloc a_block[0:a_length-1] b_block[0:b_length-1] copyin
#pragma hicuda global alloc c_block[0:c_length-1] d_block[0:d_length-1] copyin
        margins(m, n, a, b, c, d), through_pointer(m, n, a, b, c), bins(m * n, n, a, c);
#pragma hicuda global copyout b_block[0:b_length-1] c_block[0:c_length-1] d_block[0:d_length-1]
#pragma hicuda global free a_block b_block c_block d_block
        SHOW(b);
        SHOW(c);
        SHOW(d);
    }
    return 0;
}
