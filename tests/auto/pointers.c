// Extents come from the accesses. Each array ends at a page that cannot be read, so a copy of too much would fault.
#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>

#define N 1024

static int *guarded(int seed)
{
    char *pages = mmap(NULL, 3 << 16, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    mprotect(pages + (1 << 16), 1 << 16, PROT_READ | PROT_WRITE);
    int *v = (int *)(pages + (2 << 16)) - N;
    for (int i = 0; i < N; i++) v[i] = (i * seed + 3) % 97;
    return v;
}

static void show(const int *v)
{
    unsigned hash = 0;
    for (int i = 0; i < N; i++) hash = hash * 31 + v[i];
    printf("%u\n", hash);
}

static void edges(int *to, const int *from, int rows, int width)
{
#pragma hicuda kernel edges auto
    for (int y = 0; y < rows; y++)        // divided
        for (int x = 0; x < width; x++) { // divided
            int at = y * width + x;
            to[at] = (x + 1 < width ? from[at + 1] : 0) + (y + 1 < rows ? from[at + width] : 0);
            if (y > 0 && x > 0) to[at] += from[at - width - 1];
        }
#pragma hicuda kernel_end
}

static void pitched(int *m, int rows, int width, int pitch)
{
#pragma hicuda kernel pitched auto
    for (int y = 0; y < rows; y++) { // divided
        int *row = m + y * pitch;
        for (int x = 0; x < width; x++) row[x] = row[x] * 3 % 1001 + y;
    }
#pragma hicuda kernel_end
}

static void gather(int *to, const int *from, const int *which, int n)
{
#pragma hicuda kernel gather auto
    for (int i = 0; i < n; i++) to[i] = from[which[i] * 10] + from[-1]; // divided
#pragma hicuda kernel_end
}

static void sparse(int *y, const int *start, const int *column, const int *x, int rows)
{
#pragma hicuda kernel sparse auto
    for (int r = 0; r < rows; r++) { // divided
        int sum = 0;
        for (int k = start[r]; k < start[r + 1]; k++) sum += x[column[k]];
        y[r] = sum;
    }
#pragma hicuda kernel_end
}

static void histogram(int *bins, const int *v, int n)
{
#pragma hicuda kernel histogram auto
    for (int i = 0; i < n; i++) bins[v[i] / 2] += i % 3; // divided
#pragma hicuda kernel_end
}

static void clamped_histogram(int *bins, const int *v, int n, int count)
{
#pragma hicuda kernel clamped_histogram auto
    for (int i = 0; i < n; i++) { // divided
        float scaled = v[i] * 0.25f;
        int bin = (int)scaled;
        if (bin >= count) bin = count - 1;
        bins[bin]++;
    }
#pragma hicuda kernel_end
}

// Only the values say that the loop stays inside `to`.
static void by_value(int *to, const int *from, int n, const int *optional)
{
#pragma hicuda kernel by_value auto
    for (int i = 0; i < n; i++) { // divided
        float weight = from[i] * 0.5f + 1;
        if (weight > 20) to[i] = i + (optional ? optional[i] : 0);
    }
#pragma hicuda kernel_end
}

static void blur(int *to, const int *from, int rows, int width)
{
#pragma hicuda kernel blur auto
    for (int y = 0; y < rows; y++)        // divided
        for (int x = 0; x < width; x++) { // divided
            int sum = from[(y + 1) % rows * width + (x + width - 1) % width];
            for (int dy = -2; dy <= 2; dy++)
                for (int dx = -2; dx <= 2; dx++)
                    if (y + dy >= 0 && y + dy < rows && x + dx >= 0 && x + dx < width)
                        sum += from[(y + dy) * width + x + dx];
            to[y * width + x] = sum;
        }
#pragma hicuda kernel_end
}

static void upwards(int *to, const int *from, unsigned char rows, int width, unsigned minus_one)
{
#pragma hicuda kernel upwards auto
    for (int x = 0; x < width; x++) // divided
        for (unsigned char y = 1; y < rows; y++) to[x] += from[(y + minus_one) * width + x];
    for (short y = 1; y < rows; y++) // divided
        for (unsigned x = 4294967200u; x < 4294967200u + width; x++) to[(y - 1) * width + (x - 4294967200u)]++;
#pragma hicuda kernel_end
}

static void total(long *sum, const int *v, int n)
{
#pragma hicuda kernel total auto
    for (int i = 0; i < n; i++) *sum += v[i]; // divided
#pragma hicuda kernel_end
}

int count = 10;

static void shrink(int *v)
{
#pragma hicuda kernel shrink auto
    for (int i = 0; i < count; i++) v[i] = 0; // divided
#pragma hicuda kernel_end
}

int main(void)
{
    int *a = guarded(5), *b = guarded(11), *c = guarded(17), start[65], low[N] = {0};
    edges(a, b, 32, 32), show(a);
    edges(a, a, 32, 32), show(a);
    edges(NULL, NULL, 0, 5), edges(NULL, NULL, 5, 0);
    pitched(a + 12, 32, 20, 32), show(a);
    pitched(a, 30, 40, 25), show(a);
    pitched(a + N - 8, 16, 8, -40), show(a);
    gather(a, b + 1, c, N), show(a);
    gather(a, a + 1, c, N), show(a);
    for (int r = 0; r <= 64; r++) start[r] = r * r / 4;
    sparse(a, start, c, b + N - 97, 64), show(a);
    histogram(a + N - 49, c, N), show(a);
    clamped_histogram(a + N - 10, c, N, 10), show(a);
    by_value(a, b, N, NULL), by_value(a, c, N, b), show(a);
    low[3] = 90;
    by_value(a + N - 4, low, N, NULL), show(a);
    blur(a, b, 16, 64), blur(NULL, NULL, 0, 3), show(a);
    upwards(a, b, 17, 64, -1), show(a);
    long sum = 5;
    total(&sum, b, N), total(NULL, b, 0), printf("%ld\n", sum);
    shrink(a), show(a);
    shrink(&count), printf("%d\n", count);
    return 0;
}
