// Short loops of constant length, with the ways out of them, and those that must stay loops.
#include <stdio.h>

enum { MOST = 2048 };
static int in[MOST], weights[64], out[MOST];

static void report(const char *name)
{
    unsigned sum = 0;
    for (int i = 0; i < MOST; i++) sum = sum * 31 + out[i], out[i] = 0;
    printf("%s %u\n", name, sum);
}

static void filter(int height, int width)
{
#pragma hicuda kernel filter
#pragma hicuda loop_partition
    for (int y = 1; y < height - 1; y++)
#pragma hicuda loop_partition
        for (int x = 1; x < width - 1; x++) {
            int sum = 0;
            for (int v = y - 1; v <= y + 1; v++) // applied: unroll
                for (int u = -1; u < 2; u++) { // applied: unroll
                    if (u == 0 && v == y) continue;
                    sum += weights[(v - y + 1) * 3 + u + 1] * in[v * width + x + u];
                }
            out[y * width + x] = sum;
        }
#pragma hicuda kernel_end
    report("filter");
}

static const int across[5] = {0, 1, 0, -1};

static void lattice(int height, int width)
{
    const signed char down[2][5] = {{0}, {0, 0, 1, 0, -1}};
#pragma hicuda kernel lattice
#pragma hicuda loop_partition
    for (int y = 1; y < height - 1; y++)
#pragma hicuda loop_partition
        for (int x = 1; x < width - 1; x++)
            for (int d = 0; d < 5; d++) // applied: unroll
                out[y * width + x] += (d + 1) * in[(y + down[1][d]) * width + x + across[d]];
#pragma hicuda kernel_end
    report("lattice");
}

static void exits(int n)
{
    int i, k, l;
#pragma hicuda kernel exits
#pragma hicuda loop_partition
    for (i = 0; i < n; i++) {
        int sum = 0;
        for (k = 0; k < 4; k++) { // applied: unroll
            if (in[i + k] > 15) break;
            for (l = k; l >= 0; l--) sum += in[i + l] * (l + 1); // applied: unroll
            sum += l;
        }
        for (unsigned char bit = 1; bit; bit <<= 1) { // applied: unroll
            switch (in[i] & bit) {
            case 0: continue;
            case 2: break;
            default: sum += bit;
            }
            sum++;
        }
#pragma hicuda loop_partition reduction(+: sum) // applied: unroll
        for (int c = 0; c < 3; c++) sum += in[3 * i + c];
        out[i] = sum * 5 + k;
    }
#pragma hicuda kernel_end
    report("exits");
}

static void loops_that_stay(unsigned n)
{
#pragma hicuda kernel stay
#pragma hicuda loop_partition
    for (unsigned i = 0; i < n; i++) {
        int sum = 0;
        for (unsigned k = i - 1; k <= i + 1; k++) sum += in[k];
        for (int k = 0; k < 6; k++) k += in[i] & 1, sum += k;
#pragma unroll 1
        for (int k = 0; k < 3; k++) sum += weights[k];
        out[i] = sum;
    }
#pragma hicuda kernel_end
    report("stay");
}

static void product(int m, int n)
{
#pragma hicuda kernel product
#pragma hicuda loop_partition
    for (int i = 0; i < m; i++)
#pragma hicuda loop_partition
        for (int j = 0; j < n; j++) {
            int sum = 0;
            for (int k = 0; k < 16; k++) sum += in[i * 16 + k] * in[k * n + j]; // applied: stage
            out[i * n + j] = sum;
        }
#pragma hicuda kernel_end
    report("product");
}

int main(void)
{
    static const int sizes[][2] = {{0, 5}, {1, 1}, {3, 3}, {19, 37}};
    for (int i = 0; i < MOST; i++) in[i] = i * 37 % 23, weights[i % 64] = i % 7 - 3;
    for (int s = 0; s < 4; s++) {
        int m = sizes[s][0], n = sizes[s][1];
        filter(m, n), lattice(m, n), exits(m * n / 2), loops_that_stay(m * n), product(m, n);
    }
    return 0;
}
