// Products and distances over triangles, and the loops that must not run outside them.
#include "arrays.h"

static void triangles(int m, int n, int k)
{
    ARRAY(double, a, m * k, 1);
    ARRAY(double, b, n * k, 2);
    ARRAY(float, x, (m + n) * k, 3);
    ARRAY(double, c, m * n, 4);
    ARRAY(float, packed, m * (m + 1) / 2, 5);
    const int side = m < n ? m : n;
#pragma hicuda shape a_block[a_length] b_block[b_length] x_block[x_length] c_block[c_length] packed_block[packed_length]
#pragma hicuda global alloc a_block[*] b_block[*] x_block[*] c_block[*] packed_block[*] copyin

#pragma hicuda kernel lower // runs: tiles
#pragma hicuda loop_partition
    for (int i = 0; i < side; i++)
#pragma hicuda loop_partition // applied: triangle
        for (int j = 0; j <= i; j++) {
            c[i * n + j] *= 3;
            for (int p = 0; p < k; p++) c[i * n + j] += a[i * k + p] * b[j * k + p]; // applied: tensor-cores
        }
#pragma hicuda kernel_end

    // With more rows than columns, the last rows are empty.
#pragma hicuda kernel upper // runs: tiles
#pragma hicuda loop_partition
    for (size_t i = 0; i < m + (size_t)(m >= n) * 1000; i++) {
        const double *row = a + i * k;
#pragma hicuda loop_partition // applied: triangle
        for (size_t j = i + 1; j < n; j++) {
            const double *other = b + j * k;
            double sum = c[i * n + j] + 60 / (j - i);
            for (int p = 0; p < k; p++) sum += (row[p] - other[p]) * (row[p] - other[p]);
            c[i * n + j] = sum;
        }
    }
#pragma hicuda kernel_end

    // The first rows are empty, and the results are packed.
    long near = 0;
#pragma hicuda kernel pairs // runs: tiles
#pragma hicuda loop_partition reduction(+: near)
    for (int i = -3; i < m; i++)
#pragma hicuda loop_partition // applied: triangle
        for (int j = 0; j < i; j++) {
            float distance = packed[i * (i - 1) / 2 + j];
            for (int p = 0; p < k; p++) distance += fabsf(x[i * k + p] - x[j * k + p]);
            packed[i * (i - 1) / 2 + j] = distance;
            near += distance < 4 * k;
        }
#pragma hicuda kernel_end

#pragma hicuda kernel falling // runs: tiles
#pragma hicuda loop_partition
    for (int i = 1; i <= m; i++)
#pragma hicuda loop_partition // applied: triangle
        for (int j = 0; j < n - i; j++)
            for (int p = 0; p < k; p++) c[(i - 1) * n + j] -= a[p * m + i - 1] * b[p * n + j];
#pragma hicuda kernel_end

    // The rows share a third loop's iterations, in which the tiles lie.
#pragma hicuda kernel batched // runs: tiles
#pragma hicuda loop_partition
    for (int i = 0; i < 2; i++)
#pragma hicuda loop_partition
        for (int r = 0; r < m / 2; r++)
#pragma hicuda loop_partition // applied: triangle
            for (int j = 1 - i; j < n; j++)
                for (int p = 0; p < k; p++) c[(2 * r + i) * n + j] += a[r * k + p] * b[j * k + p];
#pragma hicuda kernel_end

    // Nothing but the inner loop may run outside the triangle, whose edge is known only between the loops.
#pragma hicuda kernel unsafe_outside // runs: tiles
#pragma hicuda loop_partition
    for (int i = 0; i < side; i++) {
        const int gap = 1 + k / 16;
#pragma hicuda loop_partition // applied: triangle
        for (int j = i + gap; j < side; j++) {
            int scale = 600;
            scale /= j - i;
            double whole = c[i * n + j], *found = &whole + (int)whole / 99999999;
            float sum = modf(1.5, found);
            sum += "abc"[(unsigned)(j - i) / 64];
            for (int p = 0; p < k; p++) sum += x[i * k + p] * x[j * k + p];
            c[i * n + j] += sum + scale + whole;
        }
    }
#pragma hicuda kernel_end

    // The divisor is 0 on the diagonal, where the program does not go.
#pragma hicuda kernel dividing
#pragma hicuda loop_partition
    for (int i = 0; i < side; i++)
#pragma hicuda loop_partition // refused: triangle
        for (int j = 0; j < i; j++)
            for (int p = 0; p < k; p++) c[i * n + j] += (int)(a[i * k + p] * b[j * k + p]) / (i - j);
#pragma hicuda kernel_end

#pragma hicuda kernel own_read
#pragma hicuda loop_partition
    for (int i = 0; i < side; i++)
#pragma hicuda loop_partition // refused: triangle
        for (int j = 0; j < i; j++)
            for (int p = 0; p < k; p++) c[i * n + j] += a[i * k + p] * b[j * k + p] * x[(i - j) * k + p];
#pragma hicuda kernel_end

#pragma hicuda kernel work_between
#pragma hicuda loop_partition
    for (int i = 0; i < side; i++) {
        c[i * n + i] += 1;
#pragma hicuda loop_partition // refused: triangle
        for (int j = 0; j < i; j++)
            for (int p = 0; p < k; p++) c[i * n + j] += a[i * k + p] * b[j * k + p];
    }
#pragma hicuda kernel_end

#pragma hicuda global copyout c_block[*] packed_block[*]
#pragma hicuda global free a_block b_block x_block c_block packed_block
    SHOW(c);
    SHOW(packed);
    printf("%ld\n", near);
}

int main(void)
{
    static const int sizes[][3] = {{1, 1, 1}, {3, 2, 9}, {141, 137, 21}, {18, 135, 16}, {0, 5, 2}, {4, 0, 2}, {4, 5, 0}};
    for (int s = 0; s < COUNT(sizes); s++) triangles(sizes[s][0], sizes[s][1], sizes[s][2]);
    return 0;
}
