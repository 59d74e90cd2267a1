// Loops and tests that look like those which rules rewrite, and mean something else.
// opencl: jn
#include "arrays.h"

enum { MOST = 60 * 140 };
static int a[MOST], b[MOST];

static void report(const char *name)
{
    unsigned sum = 0;
    for (int i = 0; i < MOST; i++) sum = sum * 31 + b[i], b[i] = 0;
    printf("%s %u\n", name, sum);
}

static void loops(int m, int n)
{
#pragma hicuda kernel loops
#pragma hicuda loop_partition
    for (int i = 0; i < m; i++) {
        const int *column = a + i, *row = a + i * n;
        int sum = 0, step, *watched = &step, limit = 50, k = 5;
        for (int j = 0; j < n; j++) { // applied: normalise
            const int stride = m;
            sum += *column * *row++;
            column += stride;
        }
        for (step = 0; step < 9; step++, sum += *watched) {}
        for (int j = 0; j < limit-- && j < n; j++) sum += j;
        switch (i & 1) {
        case 0:
            for (k = 0; k < n; k++) {
                sum += k;
            case 1:
                sum += 3 * k;
            }
        }
        b[i] = sum + limit;
    }
#pragma hicuda kernel_end
    report("loops");
}

static void signs(int m, int n)
{
#pragma hicuda kernel signs // runs: transposed
#pragma hicuda loop_partition
    for (int i = -20; i < m; i++)
#pragma hicuda loop_partition
        for (unsigned j = 0; j < n; j++)
            if ((long)j > (long)i) b[(long)j * 60 + i + 20] = a[(i + 20) * (long)n + j];
#pragma hicuda kernel_end
    report("signs");
}

static void misaligned(int m, int n, int skip)
{
    const char *bytes = (const char *)a + skip;
#pragma hicuda global alloc a[*] copyin
#pragma hicuda kernel misaligned // runs: strips plain
#pragma hicuda loop_partition
    for (int i = 0; i < m; i++) {
        unsigned sum = 0;
        for (int j = 0; j < n; j++) sum = sum * 3 + (skip % 4 ? 1 : ((const int *)bytes)[i * n + j]); // applied: speculate
        b[i] = sum;
    }
#pragma hicuda kernel_end
#pragma hicuda global free a
    report("misaligned");
}

// A variable that is assigned once is no constant if it starts from the host's value, or from an earlier launch's.
static void assigned_once(int m, int n)
{
    int count = 3, later;
#pragma hicuda kernel from_the_host
#pragma hicuda loop_partition
    for (int j = 0; j < n; j++) {
        if (m < 0) count = 2;
        for (int i = 0; i < count; i++) b[i * n + j]++;
    }
#pragma hicuda kernel_end
#pragma hicuda kernel from_a_launch
#pragma hicuda loop_partition // applied: fission
    for (int j = 0; j < n; j++) {
        later = a[j] % 30;
#pragma hicuda loop_partition
        for (int i = 0; i < m; i++) b[i * n + j] += 1;
        for (int i = 0; i < later; i++) b[i * n + j] *= 3;
        later = 2;
#pragma hicuda loop_partition
        for (int i = 0; i < m; i++) b[i * n + j] += later;
    }
#pragma hicuda kernel_end
    report("assigned_once");
}

// The product of the factors alone is out of range.
static void products(int n)
{
    float scales[2] = {0x1p100f, 0};
#pragma hicuda kernel products
#pragma hicuda loop_partition
    for (int i = 0; i < n; i++) {
#pragma hicuda atomic
        scales[0] *= 0.25f;
#pragma hicuda atomic
        scales[1] *= 10.0f;
    }
#pragma hicuda kernel_end
    printf("%a %a\n", scales[0], scales[1]);
}

// An order of two thousand million would take minutes.
static void orders(int m, int n)
{
    for (int i = 0; i < MOST; i += 7) a[i] = 2000000000;
#pragma hicuda kernel orders // runs: strips
#pragma hicuda loop_partition
    for (int i = 0; i < m; i++) {
        int count = 0;
        for (int j = 0; j < n; j++)
            if (a[j * m + i] < 200) count += jn(a[j * m + i], 1.5) > 0.1;
        b[i] = count;
    }
#pragma hicuda kernel_end
    report("orders");
}

int main(void)
{
    for (int i = 0; i < MOST; i++) a[i] = i * 7919 % 101;
    loops(0, 5), loops(5, 0), loops(40, 140), signs(40, 140);
    assigned_once(70, 9), products(100);
    misaligned(40, 140, 1), misaligned(40, 140, 4), orders(40, 140);
    return 0;
}
