// Iterations that run along their row or column several times, and loops that read under a condition.
#include "arrays.h"

static void standardise(int m, int n)
{
    ARRAY(float, a, m * n, 3);
    ARRAY(float, b, m * n, 5);
    ARRAY(float, totals, m + n, 7);
#pragma hicuda shape a_block[a_length] b_block[b_length] totals_block[totals_length]
#pragma hicuda kernel columns // runs: strips
#pragma hicuda loop_partition
    for (int j = 0; j < n; j++) {
        float most = -1;
        for (int i = 0; i < m; i++) most = a[i * n + j] > most ? a[i * n + j] : most; // applied: stage
        float sum = 0, scale = 1 << (int)most % 3;
        for (int i = 0; i < m; i++) { // applied: stage
            float gap = most - a[i * n + j];
            b[i * n + j] = gap / scale + i % 2; // applied: precompute
            sum += b[i * n + j];
        }
        for (int i = m - 2; i >= 0; i--) b[i * n + j] += sum - b[(i + 1) * n + j]; // applied: stage
        totals[j] = sum;
    }
#pragma hicuda kernel_end
    SHOW(b);
    int i, j, count;
#pragma hicuda kernel rows // runs: strips
#pragma hicuda loop_partition
    for (i = 0; i < m; i++) {
        for (count = 0, j = 0; j < n; j++) // applied: normalise // applied: stage
            if (a[i * n + j] > 5) count += a[i * n + j];
        count = 1000 / (count + j + 1);
        for (j = 0; j < n; j++) b[i * n + j] = count = (count + (int)sqrtf(a[i * n + j])) % 50; // applied: precompute
        totals[i] += count + j;
    }
#pragma hicuda kernel_end
    SHOW(b);
    SHOW(totals);
}

// Only the first `rows` rows of `a` are on the device, and the mask keeps the loop to those.
static void masked(int m, int n, int rows)
{
    ARRAY(char, mask, m * n, 3);
    ARRAY(int, sums, n, 5);
    int *a = malloc(sizeof *a * rows * n + 1);
    for (int at = 0; at < m * n; at++) at < rows * n ? (a[at] = at % 17) : (mask[at] = 0);
#pragma hicuda shape mask_block[mask_length] sums_block[sums_length] a[rows * n]
#pragma hicuda kernel masked // runs: strips plain
#pragma hicuda loop_partition
    for (int j = 0; j < n; j++) {
        int sum = 0;
        for (int i = m - 1; i >= 0; i--)
            if (mask[i * n + j] % 2) sum += a[i * n + j]; // applied: speculate
        for (int i = 0; i < m; i++)
            if (mask[i * n + j]) sum ^= a[(i * n + j) / 2]; // refused: speculate
        sums[j] = sum;
    }
#pragma hicuda kernel_end
    SHOW(sums);
}

typedef struct { int sum, most; } pair;

static void products(int m, int n, int k)
{
    ARRAY(int, a, m * k, 3);
    ARRAY(int, b, k * n, 5);
    ARRAY(int, c, m * n, 7);
    int counts[16] = {0};
#pragma hicuda shape a_block[a_length] b_block[b_length] c_block[c_length]
#pragma hicuda kernel by_pointers // runs: tiles
#pragma hicuda loop_partition
    for (int i = 0; i < m; i++)
#pragma hicuda loop_partition
        for (int j = 0; j < n; j++) {
            const int *row = a + i * k, *column = b + j;
            pair found = (pair){0, i};
            for (int p = 0; p < k; p++, column += n) found.sum += *row++ * *column; // applied: normalise
            if (found.sum % 2) c[i * n + j] = found.sum + (row - a); // applied: merge-stores
            else if (j % 3) c[i * n + j] = found.most;
            else {
                int half = found.sum / 2;
                c[i * n + j] = half;
            }
        }
#pragma hicuda kernel_end
#pragma hicuda kernel shortest // runs: tiles
#pragma hicuda loop_partition reduction(+: counts[*])
    for (int i = 0; i < m; i++)
#pragma hicuda loop_partition
        for (int j = 0; j < n; j++) {
            int least = 99;
            for (int p = k; p-- > 0;) // applied: normalise
                if (a[i * k + p] && a[i * k + p] + b[p * n + j] < least) least = a[i * k + p] + b[p * n + j]; // applied: speculate
            counts[least % 16]++;
        }
#pragma hicuda kernel_end
    for (int at = 0; at < 16; at++) c_block[at] += counts[at];
    SHOW(c);
}

int main(void)
{
    static const int sizes[][2] = {{0, 5}, {5, 0}, {1, 1}, {2, 33}, {128, 64}, {67, 301}, {301, 139}};
    for (int s = 0; s < COUNT(sizes); s++) {
        int m = sizes[s][0], n = sizes[s][1];
        standardise(m, n), masked(m, n, m), masked(m, n, m / 2), products(m, n, s % 4 * 11);
    }
    return 0;
}
