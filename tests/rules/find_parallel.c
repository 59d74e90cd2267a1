// Inner loops with no directive: those that are independent, and those that only look so.
#include <stdio.h>

enum { MOST = 2048 };
static int a[MOST], b[MOST];

static void report(const char *name)
{
    unsigned sum = 0;
    for (int i = 0; i < MOST; i++) sum = sum * 31 + b[i], b[i] = i % 9;
    printf("%s %u\n", name, sum);
}

static void stencil(int nz, int ny, int nx, const int *in, int *out)
{
    int x, y, z, t;
#pragma hicuda shape in[MOST] out[MOST]
#pragma hicuda kernel stencil
#pragma hicuda loop_partition
    for (z = 0; z < nz; z++)
        for (y = 1; y < ny - 1; y++) // applied: find-parallel
            for (x = 1; x < nx - 1; x++) { // applied: find-parallel
                t = (z * ny + y) * nx + x;
                out[t] = in[t - 1] + in[t + 1] - in[t - nx] + in[t + nx];
            }
#pragma hicuda kernel_end
    report("stencil");
}

// Rows that are longer than their distance apart must be updated in order.
static void padded(int m, int n, int ld)
{
#pragma hicuda kernel padded
#pragma hicuda loop_partition
    for (int half = 0; half < 2; half++)
        for (int i = m - 1; i >= 0; i--) // applied: find-parallel
            for (int j = 0; j < n; j++) b[half * 1000 + i * ld + j] = b[half * 1000 + i * ld + j] * 2 % 101 + i;
#pragma hicuda kernel_end
    report("padded");
}

static void recurrences(int m, int n)
{
#pragma hicuda kernel scan
#pragma hicuda loop_partition
    for (int i = 0; i < m; i++)
        for (int j = n - 2; j >= 0; j--) b[i * n + j] += b[i * n + j + 1]; // refused: find-parallel
#pragma hicuda loop_partition
    for (int i = 0; i < m; i++) {
        int last = 0;
        for (int j = 0; j < n; j++) { // refused: find-parallel
            b[i * n + j] += last;
            if (a[j] > 9) last = j;
        }
    }
#pragma hicuda kernel_end
    report("recurrences");
}

static void rows(int m, int n)
{
#pragma hicuda kernel rows // runs: teams
#pragma hicuda loop_partition
    for (int i = 0; i < m; i++) {
        int most = -1, sum = i;
        float rounded = 1 << 24;
        for (int j = 0; j < n; j++) { // applied: find-parallel
            if (a[i * n + j] > most) most = a[i * n + j];
            sum -= a[i * n + j];
        }
        for (int j = 0; j < n; j++) rounded += a[i * n + j]; // refused: find-parallel
        for (int j = 0; j <= i % (n + 1) - 1; j++) b[i * n + j] = most + sum + (int)rounded; // applied: find-parallel
    }
#pragma hicuda kernel_end
    report("rows");
}

// Each iteration of the inner loop needs a copy of the array.
static void scratch(int m, int n)
{
#pragma hicuda kernel scratch
#pragma hicuda loop_partition
    for (int i = 0; i < m; i++) {
        int powers[40];
        for (int j = 0; j < n; j++) { // applied: find-parallel
            for (int k = 0; k < n; k++) powers[k] = a[k] * j + i;
            int total = 0;
            for (int k = 0; k < n; k++) total = total * 3 % 1001 + powers[k];
            b[i * n + j] = total;
        }
    }
#pragma hicuda kernel_end
    report("scratch");
}

int main(void)
{
    static const int sizes[][2] = {{0, 5}, {5, 0}, {1, 1}, {3, 4}, {19, 37}};
    for (int i = 0; i < MOST; i++) a[i] = i * 37 % 23;
    for (int s = 0; s < 5; s++) {
        int m = sizes[s][0], n = sizes[s][1];
        stencil(2, m, n, a, b), stencil(2, m, n, b, b);
        padded(m, n, n + 3), padded(m, n, n / 2), recurrences(m, n), rows(m, n), scratch(m, n);
    }
    return 0;
}
