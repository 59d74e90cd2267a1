// Inner loops whose reads go through shared memory, at sizes that fit no tile.
#include <complex.h>

#include "arrays.h"

static void products(int m, int n, int k)
{
    ARRAY(float, a, m * k, 3);
    ARRAY(float, b, k * n, 5);
    ARRAY(float, c, m * n, 7);
    ARRAY(double, d, m * n, 2);
    ARRAY(unsigned char, e, n * k, 4);
    ARRAY(double, weight, k, 6);
#pragma hicuda shape a_block[a_length] b_block[b_length] c_block[c_length] d_block[d_length]
#pragma hicuda shape e_block[e_length] weight_block[weight_length]
#pragma hicuda kernel product // runs: tiles
#pragma hicuda loop_partition // applied: register-tile
    for (int i = 0; i < m; i++)
#pragma hicuda loop_partition
        for (int j = 0; j < n; j++) {
            float sum = c[i * n + j];
            for (int p = 0; p < k; p++) sum += a[i * k + p] * b[p * n + j]; // applied: stage // applied: double-buffer
            c[i * n + j] = sum + i;
        }
#pragma hicuda kernel_end
    int i, j, p, where;
#pragma hicuda kernel nearest // runs: tiles
#pragma hicuda loop_partition // applied: register-tile
    for (j = 0; j < n; j++)
#pragma hicuda loop_partition
        for (i = m - 1; i >= 0; i--) {
            double best = 1e9;
            where = -1;
            for (p = k - 1; p >= 1; p--) { // applied: stage
                double gap = weight[p] + fabs(a[p * m + i] - e[j * k + p]);
                if (gap > 20) continue;
                if (gap < best) best = gap, where = p;
            }
            d[i * n + j] = best + 100 * where + p;
        }
#pragma hicuda kernel_end
    SHOW(c);
    SHOW(d);
}

static void sweeps(int m, int n)
{
    ARRAY(float, a, 2 * m * n, 3);
    ARRAY(float, x, 3 * (m + n), 5);
    ARRAY(float, y, 2 * m, 7);
    ARRAY(float, z, n, 2);
    ARRAY(int, near, m, 4);
    long long pairs = 0;
#pragma hicuda shape a_block[a_length] x_block[x_length] y_block[y_length] z_block[z_length] near_block[near_length]
#pragma hicuda kernel batch_of_rows // runs: strips
#pragma hicuda loop_partition
    for (int batch = 0; batch < 2; batch++)
#pragma hicuda loop_partition
        for (int i = 0; i < m; i++) {
            float sum = 0;
            for (int j = 0; j < n; j++) sum += a[(batch * m + i) * n + j] * x[batch * n + j]; // applied: stage
            y[batch * m + i] = sum;
        }
#pragma hicuda kernel_end
#pragma hicuda kernel columns // runs: strips
#pragma hicuda loop_partition
    for (int j = 0; j < n; j++) {
        float last = 0;
        for (int i = 0; i < m; i++) last = fmodf(last * 2 + a[i * n + j], 17); // applied: stage
        z[j] = last;
    }
#pragma hicuda kernel_end
#pragma hicuda kernel neighbours // runs: strips
#pragma hicuda loop_partition reduction(+: pairs)
    for (int i = 0; i < m; i++) {
        int count = 0;
        for (int j = 0; j < n; j++) { // applied: stage
            float gap = x[3 * j] - x[3 * i] + x[3 * j + 1] * x[3 * j + 2];
            count += gap < 9;
            pairs += gap == 4;
        }
        near[i] = count;
    }
#pragma hicuda kernel_end
#pragma hicuda kernel running_sums // runs: strips
#pragma hicuda loop_partition
    for (int i = 0; i < m; i++) {
        float sum = 0;
        for (int j = n - 1; j >= 0; j--) { // applied: stage
            a[i * n + j] += sum;
            sum = fmodf(sum + x[j], 5);
        }
        y[i] += n ? a[i * n + n / 2] : 0;
    }
#pragma hicuda kernel_end
#pragma hicuda kernel down_columns // runs: strips
#pragma hicuda loop_partition
    for (int j = 0; j < n; j++) {
        float sum = 0;
        for (int i = 0; i < m; i++) a[i * n + j] = sum = fmodf(sum + a[i * n + j], 9); // applied: stage
    }
#pragma hicuda kernel_end
#pragma hicuda kernel carried // runs: strips
#pragma hicuda loop_partition
    for (int i = 0; i < m; i++)
        for (int j = n - 2; j >= 0; j--) a[i * n + j] += (int)a[i * n + j + 1] % 3 + (a[i * n + j + 1] > 4); // applied: carry
#pragma hicuda kernel_end
#pragma hicuda kernel recurrence // runs: plain
#pragma hicuda loop_partition
    for (int i = 0; i < m; i++)
        for (int j = 2; j < n; j++) a[i * n + j] = fmodf(a[i * n + j - 2] + j, 7); // refused: stage
#pragma hicuda kernel_end
#pragma hicuda kernel triangle // runs: plain
#pragma hicuda loop_partition
    for (int i = 0; i < m; i++) {
        float sum = 0;
        for (int j = 0; j < i; j++) sum += x[j]; // refused: stage
        y[i] += sum;
    }
#pragma hicuda kernel_end
    printf("%lld\n", pairs);
    SHOW(a);
    SHOW(y);
    SHOW(z);
    SHOW(near);
}

struct point { float x, y, z; };

static void whole_elements(int m, int n, int k)
{
    ARRAY(float, a, 2 * m * k + 3 * n, 3);
    ARRAY(float, b, 2 * k * n, 5);
    ARRAY(float, c, 2 * m * n + m, 7);
    const float complex *u = (float complex *)a, *v = (float complex *)b;
    const struct point *points = (struct point *)a;
#pragma hicuda shape a_block[a_length] b_block[b_length] c_block[c_length]
#pragma hicuda kernel complex_product // runs: tiles
#pragma hicuda loop_partition
    for (int i = 0; i < m; i++)
#pragma hicuda loop_partition
        for (int j = 0; j < n; j++) {
            float complex sum = 0;
            for (int p = 0; p < k; p++) sum += u[i * k + p] * v[p * n + j]; // applied: stage
            ((float complex *)c)[i * n + j] = sum;
        }
#pragma hicuda kernel_end
#pragma hicuda kernel structs // runs: strips
#pragma hicuda loop_partition
    for (int i = 0; i < m; i++) {
        float sum = 0;
        for (int j = 0; j < n; j++) { // applied: stage
            struct point other = points[j];
            sum += other.x * (i % 4) + other.y - other.z;
        }
        c[2 * m * n + i] = sum;
    }
#pragma hicuda kernel_end
    SHOW(c);
}

static void transposes(int m, int n)
{
    ARRAY(double, in, 3 * m * n, 3);
    ARRAY(short, other, m * n, 5);
    ARRAY(double, out, 3 * m * n, 7);
#pragma hicuda shape in_block[in_length] other_block[other_length] out_block[out_length]
#pragma hicuda kernel transpose // runs: transposed
#pragma hicuda loop_partition // applied: transpose
    for (int i = 0; i < m; i++)
#pragma hicuda loop_partition
        for (int layer = 0; layer < 3; layer++)
#pragma hicuda loop_partition
            for (int j = 0; j < n; j++) out[(layer * n + j) * m + i] = in[(i * 3 + layer) * n + j] + other[j * m + i] * i;
#pragma hicuda kernel_end
#pragma hicuda kernel both_ways // runs: transposed
#pragma hicuda loop_partition // applied: transpose
    for (int i = 0; i < m; i++)
#pragma hicuda loop_partition
        for (int j = 0; j < n; j++) {
            other[j * m + i] += in[i * n + j];
            out[i * n + j] = i - j;
        }
#pragma hicuda kernel_end
#pragma hicuda kernel sometimes
#pragma hicuda loop_partition
    for (int i = 0; i < m; i++)
#pragma hicuda loop_partition
        for (int j = 0; j < n; j++)
            if (in[i * n + j] > 5) in[i * n + j] = out[j * m + i]; // refused: transpose // warning: coalesce
#pragma hicuda kernel_end
    SHOW(in);
    SHOW(other);
    SHOW(out);
}

// What an iteration sets up before its loop, and only that iteration has.
static void private_state(int n, int k)
{
    ARRAY(int, a, n * k, 3);
    ARRAY(int, c, n * n, 5);
#pragma hicuda shape a_block[a_length] c_block[c_length]
#pragma hicuda kernel own_length
#pragma hicuda loop_partition
    for (int i = 0; i < n; i++) {
        int(*rows)[k] = (void *)a, sum = 0;
        for (int p = 0; p < k; p++) sum += rows[i][p];
        c[i] = sum;
    }
#pragma hicuda kernel_end
    SHOW(c);
#pragma hicuda kernel literal
#pragma hicuda loop_partition
    for (int i = 0; i < n; i++)
#pragma hicuda loop_partition
        for (int j = 0; j < n; j++) {
            int *weights = (int[]){i, j}, sum = 0;
            for (int p = 0; p < k; p++) sum += a[i * k + p] * a[j * k + p] * weights[p & 1]; // refused: stage
            c[i * n + j] = sum % 13;
        }
#pragma hicuda kernel_end
#pragma hicuda kernel large_array // runs: tiles
#pragma hicuda loop_partition
    for (int i = 0; i < n; i++)
#pragma hicuda loop_partition
        for (int j = 0; j < n; j++) {
            int weights[4000], sum = 0;
            for (int p = 0; p < k; p++) weights[p] = p + j;
            for (int p = 0; p < k; p++) sum += a[i * k + p] * a[j * k + p] * weights[p] + a[c[i * n + j]];
            c[i * n + j] = sum + (1 << 30); // no longer a subscript, for threads that repeat this iteration
        }
#pragma hicuda kernel_end
    SHOW(c);
}

int main(void)
{
    private_state(21, 19);
    static const int sizes[][3] = {{0, 5, 5}, {5, 0, 5}, {5, 5, 0}, {1, 1, 1}, {3, 200, 15}, {129, 7, 16},
                                   {128, 128, 32}, {130, 141, 49}, {33, 530, 2}, {64, 256, 17}};
    for (int n = 0; n < COUNT(sizes); n++) {
        products(sizes[n][0], sizes[n][1], sizes[n][2]);
        whole_elements(sizes[n][0], sizes[n][1], sizes[n][2]);
        sweeps(sizes[n][0], sizes[n][1]);
        transposes(sizes[n][0], sizes[n][1]);
    }
    return 0;
}
