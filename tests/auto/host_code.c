// Host code between the launches sees their results, and they see what it writes.
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define N 2000

struct settings {
    int rounds, done;
};

static void show(const unsigned *v)
{
    unsigned hash = 0;
    for (int i = 0; i < N; i++) hash = hash * 31 + v[i];
    fprintf(stdout, "%u\n", hash);
}

static void smooth(unsigned *to, const unsigned *from, int n)
{
    for (int i = 1; i < n - 1; i++) to[i] = from[i - 1] + 2 * from[i] + from[i + 1]; // divided
}

static unsigned sum_of(const unsigned *v, int n)
{
    unsigned sum = 0;
    for (int i = 0; i < n; i++) sum += v[i]; // divided
    return sum;
}

static void swapping(unsigned *now, unsigned *next, struct settings *s)
{
#pragma hicuda kernel swapping auto
    for (s->done = 0; s->done < s->rounds; s->done++) {
        smooth(next, now, N);
        unsigned *old = now;
        now = next, next = old;
        now[N / 2] += rand() % 5;
        if (s->done % 4 == 0) fprintf(stdout, "%u\n", now[7]);
        if (s->done == 5) show(now);
        if (s->done == 6) memset(now + 10, 0, 40);
        unsigned sum = sum_of(now, N);
        now[0] = sum % 7;
    }
#pragma hicuda kernel_end
    show(now);
}

static void scoped(unsigned *v)
{
#pragma hicuda kernel scoped auto
    while (v[3] % 64 != 5 && v[4]++ % 16 != 15) {
        unsigned local[N], *heap = malloc(sizeof local);
        for (int i = 0; i < N; i++) local[i] = v[i] + 1;         // divided
        for (int i = 0; i < N; i++) heap[i] = local[N - 1 - i];  // divided
        for (int i = 1; i < N; i++) heap[i] += heap[i - 1] >> 3; // sequential: 'heap[
        for (int i = 5; i < N; i++) v[i] ^= heap[i];             // divided
        free(heap);
    }
#pragma hicuda kernel_end
    show(v);
}

static void converging(unsigned *v, int n)
{
    int changed, rounds = 0;
#pragma hicuda kernel converging auto
    do { // sequential: cannot be counted
        changed = 0;
        for (int i = 0; i < n; i++) // divided
            if (v[i] > 1000) v[i] /= 16, changed = 1;
        rounds++;
    } while (changed);
#pragma hicuda kernel_end
    printf("%d ", rounds), show(v);
}

static void add(unsigned *to, const unsigned *from, int n)
{
#pragma hicuda kernel add auto
    for (int i = 0; i < n; i++) to[i] += from[i]; // divided
    for (int i = 1; i < n; i++) to[i] ^= to[i - 1] >> 1; // sequential: 'to[
#pragma hicuda kernel_end
}

int main(void)
{
    unsigned *a = malloc(N * sizeof *a), *b = calloc(N, sizeof *b);
    for (int i = 0; i < N; i++) a[i] = i * i;
    swapping(a, b, &(struct settings){9, 0});
    scoped(a);
    converging(a, N);

    // The whole of a region works on the copies that directives have made.
#pragma hicuda global alloc a[0:N-1] b[0:N-1] copyin
    add(a, b, N), add(a + 1, a, N - 1), add(b, a, N);
#pragma hicuda global copyout a[0:N-1] b[0:N-1]
    show(a), show(b);
    free(a), free(b);
    return 0;
}
