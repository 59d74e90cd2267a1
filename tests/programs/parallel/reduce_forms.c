// Every type, and the usual spellings of each operator, with the edge values as the sequential loop treats them.
#include <complex.h>
#include <math.h>
#include <stdbool.h>
#include <stdio.h>

#define N 300
#define MAX(a, b) ((a) > (b) ? (a) : (b))
#define MIN(a, b) ({ __typeof__(a) a_ = (a); __typeof__(b) b_ = (b); a_ < b_ ? a_ : b_; })

static int v[N], visits[N];
static float gaps[N];

static int larger(int a, int b)
{
    if (a > b) return a;
    return b;
}

static int visit(int i) { return visits[i]++ + v[i]; }

static void add_to(long *total, int x) { *total += x; }

static void types(int n)
{
    signed char tiny = 100;
    unsigned char byte = 7, least_byte = 250;
    short narrow = -3, highest_short = -32768;
    unsigned short product = 3;
    int balanced = 0;
    long long wide = 1;
    bool any = false, every = true, odd = true, counted = false;
    float complex z = 1 + 2 * I;
    double complex w = 3, turned = 1;
#pragma hicuda kernel types tblock(3) thread(40)
#pragma hicuda loop_partition over_tblock over_thread reduction(+: tiny, byte, narrow, balanced, counted, z, w) \
    reduction(*: product, wide, turned) reduction(min: least_byte) reduction(max: highest_short) \
    reduction(||: any) reduction(&: every) reduction(^: odd)
    for (int i = 0; i < n; i++) {
        tiny += v[i];
        byte--;
        narrow = narrow - v[i] * 100;
        balanced += i % 2 ? -2000000000 : 2000000000;
        counted += v[i] > 90;
        z += v[i] + i * I;
        w -= v[i];
        product *= (2 * v[i] + 1) % 256;
        if (i % 16 == 0) wide *= -3;
        if (i % 7 == 0) turned *= I;
        if (v[i] * 5 + 20 < least_byte) least_byte = v[i] * 5 + 20;
        highest_short = MAX(highest_short, -v[i] - 5);
        any |= v[i] == 49;
        every &= v[i] < 96;
        odd ^= v[i] & 1;
    }
#pragma hicuda kernel_end
    printf("%d %d %d %d %d %d %d %lld\n", tiny, byte, least_byte, narrow, highest_short, product, balanced, wide);
    printf("%d %d %d %d ", any, every, odd, counted);
    printf("%.0f %.0f %.0f %.0f %.0f %.0f\n", creal(z), cimag(z), creal(w), cimag(w), creal(turned) + 2, cimag(turned) + 2);
}

static void spellings(int n)
{
    struct { int hits, scale; double mass; } stats = {1, 3, 0.5}, *behind = &stats;
    long chained = 0, passed = 0, aliased = 0;
    int called = -5, longest = 0, chosen = 0, stepped = 0, found = 7, fine = 7, normalised = 7, changed = 0;
    int shortest = 500, raised = 0, already = 7;
    float fused = 0, halved = 1024;
#pragma hicuda kernel spellings tblock(2) thread(64)
    long *alias = &aliased;
#pragma hicuda loop_partition over_tblock(CYCLIC) over_thread \
    reduction(+: chained, passed, aliased, chosen, stepped, fused, stats.hits) reduction(*: halved) \
    reduction(max: called, longest) reduction(min: shortest) \
    reduction(||: found, normalised, raised, already) reduction(&&: fine) reduction(|: changed)
    for (int i = 0; i < n; i++) {
        chained = v[i] + chained + 2u * i - 7u;
        add_to(&passed, v[i]);
        *alias += i;
        chosen = v[i] % 2 ? chosen + i : chosen;
        v[i] > 50 && stats.hits++;
        for (int k = 0; k < stats.scale; k++, stepped++) fused = fmaf(v[i], k, fused);
        if (i % 100 == 0) halved /= 2;
        called = larger(called, visit(i) - i);
        shortest = MIN(shortest, v[i] + i % 7 + 1);
        if (!raised && v[i] == 49) raised = 1;
        if (v[i] == 49 && already == 0) already = 1;
        if (i != 9 && sizeof(int) * v[i] > longest) longest = sizeof(int) * v[i];
        if (v[i] > 1000) found = 1;
        if (v[i] == 49) fine = 0, changed = 1;
        normalised = normalised || v[i] > 1000;
    }
#pragma hicuda kernel_end
#pragma hicuda kernel member tblock(2) thread(8)
#pragma hicuda loop_partition over_tblock over_thread reduction(+: behind->mass)
    for (int i = 0; i < n; i++) {
        double before = behind->mass;
        behind->mass = before + v[i] * behind->scale;
    }
#pragma hicuda kernel_end
    printf("%ld %ld %ld %d %d %d %d ", chained, passed, aliased, called, longest, chosen, stepped);
    printf("%d %d %d ", shortest, raised, already);
    printf("%d %d %d %d %.0f %.0f %d %.1f\n", found, fine, normalised, changed, fused, halved, stats.hits, stats.mass);
}

static void edges(int n)
{
    float zero = -0.0f, mixed = -0.0f, skipping = 1e9f, stuck = NAN, replaced = NAN, infinite = 0, tiny = 0;
    double poisoned = 0, lowest = -INFINITY;
#pragma hicuda kernel edges tblock(4) thread(33)
#pragma hicuda loop_partition over_tblock over_thread reduction(+: zero, mixed, infinite, poisoned, tiny) \
    reduction(min: skipping, stuck, replaced) reduction(max: lowest)
    for (int i = 0; i < n; i++) {
        zero += -0.0f * v[i];
        mixed += i == 200 ? 0.0f : -0.0f;
        infinite += i == 77 ? INFINITY : v[i];
        poisoned += gaps[i];
        tiny += 0x1p-140f;
        if (gaps[i] < skipping) skipping = gaps[i];
        if (gaps[i] < stuck) stuck = gaps[i];
        replaced = fminf(replaced, gaps[i]);
        if (-INFINITY > lowest) lowest = -INFINITY;
    }
#pragma hicuda kernel_end
    printf("%g %g %g %g %d %d %g ", zero, mixed, infinite, skipping, isnan(stuck) != 0, isnan(poisoned) != 0, lowest);
    printf("%g %a\n", isnan(replaced) ? -1 : replaced, tiny);
}

int main(void)
{
    for (int i = 0; i < N; i++) v[i] = i * i % 97, gaps[i] = i % 5 ? v[i] + 2.5f : NAN;
    int counts[] = {N, 1, 0};
    for (int k = 0; k < 3; k++) types(counts[k]), spellings(counts[k]), edges(counts[k]);
    return 0;
}
