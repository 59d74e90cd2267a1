// Structs that a kernel uses whole when only members have device copies, and one-based pointers.
#include <stdio.h>

#define N 32

struct pair { int scale; int x[N]; int y[N]; int last; };
struct table { int w[4]; int scale; };
struct point { int x, y; };

static void show(const char *name, const int *v)
{
    long sum = 0;
    for (int i = 0; i < N; i++) sum += (i + 1L) * v[i];
    printf("%s %ld\n", name, sum);
}

static void step(struct pair *p, int i)
{
    p->y[i] += p->x[i] * p->scale + i;
    if (i == N - 1) p->last = p->y[i];
}

static int weigh(const struct table *t, int i) { return t->w[i & 3] * t->scale; }
static int area(struct point p) { return p.x * p.y; }

static void whole_struct(void)
{
    struct pair m = {3, {1, 2, 3}, {4, 5, 6}, 0};
    int *y = m.y, out[N];
#pragma hicuda global alloc m.x[*] m.y[*] copyin
    for (int round = 0; round < 2; round++) {
#pragma hicuda kernel steps tblock(2) thread(8)
#pragma hicuda loop_partition over_tblock over_thread
        for (int i = 0; i < N; i++) {
            step(&m, i);
            out[i] = y[i];
        }
#pragma hicuda kernel_end
    }
#pragma hicuda global copyout m.y[*]
#pragma hicuda global free m.x m.y
    show("member", m.y);
    show("alias", out);
    printf("last %d\n", m.last);
}

static void array_of_structs(void)
{
    struct pair m[2] = {{2, {1, 2}}, {5, {3, 4}}};
    struct table t = {{1, 2, 3, 4}, 3};
    struct point p = {6, 7};
#pragma hicuda constant copyin t.w[*]
#pragma hicuda global alloc p.y copyin
    for (int k = 0; k < 2; k++) {
#pragma hicuda global alloc m[k].x[*] copyin
#pragma hicuda global alloc m[k].y[*] clear
#pragma hicuda kernel elements tblock(2) thread(8)
#pragma hicuda loop_partition over_tblock over_thread
        for (int i = 0; i < N; i++) m[k].y[i] += m[k].x[i] * m[k].scale + weigh(&t, i) + area(p);
#pragma hicuda kernel_end
#pragma hicuda global copyout m[k].y[*]
#pragma hicuda global free m[k].x m[k].y
        show("element", m[k].y);
    }
}

// `y` points at the last element of `x`, whose copy is the newer.
static void one_based(void)
{
    int pool[1 + 2 * N], *x = pool, *y = pool + N;
    for (int i = 0; i <= 2 * N; i++) pool[i] = i * i;
#pragma hicuda global alloc y[1:N] x[1:N] copyin
#pragma hicuda kernel add tblock(2) thread(8)
#pragma hicuda loop_partition over_tblock over_thread
    for (int i = 1; i <= N; i++) y[i] += x[i];
#pragma hicuda kernel_end
#pragma hicuda global copyout y[1:N]
#pragma hicuda global free y x
    show("one-based", y + 1);
}

int main(void)
{
    whole_struct();
    array_of_structs();
    one_based();
    return 0;
}
