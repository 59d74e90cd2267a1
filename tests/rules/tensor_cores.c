// Sums of products in double, and the loops that only look like them.
#include "arrays.h"

typedef struct { double re, im, spare; } Value;

static void sums(int m, int n, int k)
{
    ARRAY(double, a, m * k, 1);
    ARRAY(double, b, k * n, 2);
    ARRAY(float, narrow, n * k, 3);
    ARRAY(double, w, m + n + k, 4);
    ARRAY(double, c, m * n, 5);
    const double alpha = 0.5;
    int p;
    double t;
#pragma hicuda shape a_block[a_length] b_block[b_length] narrow_block[narrow_length] w_block[w_length] c_block[c_length]
#pragma hicuda global alloc a_block[*] b_block[*] narrow_block[*] w_block[*] c_block[*] copyin

#pragma hicuda kernel plain // runs: tiles
#pragma hicuda loop_partition
    for (int i = 0; i < m; i++)
#pragma hicuda loop_partition
        for (int j = 0; j < n; j++)
            for (int p = 0; p < k; p++) c[i * n + j] += alpha * a[i * k + p] * b[p * n + j]; // applied: tensor-cores
#pragma hicuda kernel_end

    // Factors in the other order, with a temporary, weights, means and the indices themselves.
#pragma hicuda kernel factors // runs: tiles
#pragma hicuda loop_partition
    for (int i = m - 1; i >= 0; i--)
#pragma hicuda loop_partition
        for (int j = 0; j < n; j++) {
            double sum = c[i * n + j];
            for (p = 0; p < k; p++) { // applied: tensor-cores
                t = (a[p * m + i] - w[i]) * w[p] + i % 3;
                const double term = (narrow[j * k + p] - w[m + j] + (j ^ p) % 5) * t;
                sum -= term;
            }
            c[i * n + j] = sum + p;
        }
#pragma hicuda kernel_end

#pragma hicuda kernel two_sums // runs: tiles
#pragma hicuda loop_partition
    for (int i = 0; i < m; i++)
#pragma hicuda loop_partition
        for (int j = 0; j < n; j++) {
            double one = 0, other = j;
            for (int p = 0; p < k; p++) { // applied: tensor-cores
                one = a[i * k + p] * b[p * n + j] + one;
                other = fma(b[p * n + j] + 1, -a[i * k + p], other);
            }
            c[i * n + j] += one + 3 * other;
        }
#pragma hicuda kernel_end

#pragma hicuda kernel twice // runs: tiles
#pragma hicuda loop_partition
    for (int i = 0; i < m; i++)
#pragma hicuda loop_partition
        for (int j = 0; j < n; j++) {
            double sum = 0;
            for (int p = 0; p < k; p++) { // refused: tensor-cores
                sum += a[i * k + p] * b[p * n + j];
                sum -= a[i * k + p] * narrow[j * k + p];
            }
            c[i * n + j] += sum;
        }
#pragma hicuda kernel_end

    // One factor varies along both loops.
#pragma hicuda kernel own_factor // runs: tiles
#pragma hicuda loop_partition
    for (int i = 0; i < m; i++)
#pragma hicuda loop_partition
        for (int j = 0; j < n; j++) {
            double sum = 0, own = (i + j) % 3;
            for (int p = 0; p < k; p++) sum += own * a[i * k + p] * b[p * n + j]; // refused: tensor-cores
            c[i * n + j] += sum;
        }
#pragma hicuda kernel_end

    // A factor is the one of the iteration before, and the last is used afterwards.
#pragma hicuda kernel carried // runs: tiles
#pragma hicuda loop_partition
    for (int i = 0; i < m; i++)
#pragma hicuda loop_partition
        for (int j = 0; j < n; j++) {
            double sum = 0, last = 1;
            for (int p = 0; p < k; p++) { // refused: tensor-cores
                sum += last * b[p * n + j];
                last = a[i * k + p];
            }
            c[i * n + j] += sum + last;
        }
#pragma hicuda kernel_end

    // What the loop leaves in a variable is read through a pointer, or reduced.
#pragma hicuda kernel pointed
#pragma hicuda loop_partition
    for (int i = 0; i < m; i++)
#pragma hicuda loop_partition
        for (int j = 0; j < n; j++) {
            double sum = 0, last = 1, *found = &last;
            for (int p = 0; p < k; p++) { // refused: tensor-cores
                last = a[i * k + p];
                sum += last * b[p * n + j];
            }
            c[i * n + j] += sum + *found;
        }
#pragma hicuda kernel_end

    double all = 0;
#pragma hicuda kernel reduced // runs: tiles
#pragma hicuda loop_partition reduction(+: all)
    for (int i = 0; i < m; i++)
#pragma hicuda loop_partition
        for (int j = 0; j < n; j++) {
            double sum = 0;
            for (int p = 0; p < k; p++) { // refused: tensor-cores
                sum += a[i * k + p] * b[p * n + j];
                all = all + a[i * k + p];
            }
            c[i * n + j] += sum;
        }
#pragma hicuda kernel_end
    printf("%.1f\n", all);
#pragma hicuda global copyout c_block[*]
#pragma hicuda global free a_block b_block narrow_block w_block c_block
    SHOW(c);
}

// Few of these products are exact, so each sum must be rounded in C's order.
static void rounding(int m, int n, int k)
{
    static Value a[40][50], b[50][40];
    static double c[40][40];
    for (int i = 0; i < 40; i++)
        for (int p = 0; p < 50; p++) a[i][p].re = sin(i + 41 * p) * exp(p % 7), b[p][i].im = cos(3 * i + p);
    a[1][2].re = 0x1p-1060, a[2][9].re = INFINITY, b[4][3].im = 0;
    for (int p = 0; p < 50; p++) a[5][p].re = p * 0x1p-1065, a[6][p].re = -0.0, b[p][7].im = 1;
#pragma hicuda kernel rounding // runs: tiles
#pragma hicuda loop_partition
    for (int i = 0; i < m; i++)
#pragma hicuda loop_partition
        for (int j = 0; j < n; j++) {
            double sum = -0.0;
            for (int p = 0; p < k; p++) sum = fma(a[i][p].re, b[p][j].im, sum); // applied: tensor-cores
            c[i][j] = sum;
        }
#pragma hicuda kernel_end
    for (int i = 0; i < m; i++) {
        for (int j = 0; j < n; j++) printf(" %a", c[i][j]);
        puts("");
    }
}

int main(void)
{
    static const int sizes[][3] = {{1, 1, 1}, {3, 2, 9}, {131, 37, 21}, {18, 135, 48}, {5, 7, 16}, {0, 5, 2}, {4, 0, 2}, {4, 5, 0}};
    for (int s = 0; s < COUNT(sizes); s++) sums(sizes[s][0], sizes[s][1], sizes[s][2]);
    rounding(19, 23, 50);
    return 0;
}
