// The ways to write a counted loop, and loops that cannot be counted.
#include <stddef.h>
#include <stdio.h>
#include <stdlib.h>

#define N 600

static void show(const int *v)
{
    unsigned hash = 0;
    for (int i = 0; i < N; i++) hash = hash * 31 + v[i];
    printf("%u\n", hash);
}

static int smaller(int a, int b) { return a < b ? a : b; }

static void forms(int *v, const int *w, size_t n, int stride)
{
    size_t k = 0;
#pragma hicuda kernel forms auto
    for (size_t i = n; i-- > 0;) v[i] += w[i] + (int)i; // divided
    while (k < n) {                                     // divided
        v[k] ^= 5;
        k++;
    }
    for (unsigned i = 1; i + 1 < n; ++i) v[i] += w[i - 1] - w[i + 1];
    for (unsigned i = 1; i < n; ++i) v[i - 1] += w[i];            // divided
    for (int i = (int)n - 1; i >= 0; i -= 3) v[i] *= 3;           // divided
    for (int i = 1; i < (int)n; i += stride) v[i] -= i;           // divided
    for (int i = 0, j = 1; j < (int)n; j++, i++) v[i] += w[j];    // divided
    for (short i = 0; i < (int)n; i++) v[i]++;                    // divided
    for (int i = 0; i != (int)n; i++) {                           // divided
        if (w[i] % 3 == 0) continue;
        v[i] += 7;
    }
    for (int first = 0; first < (int)n; first += 64)                       // divided
        for (int i = first; i < first + 64 && i < (int)n; i++) v[i] += first; // divided
    for (int first = 0; first < (int)n; first += 50)                       // divided
        for (int i = first; i < smaller(first + 50, n); i++) v[i] -= 1;    // divided
    for (int i = 0; 2 * i + 1 < (int)n; i++) v[2 * i] += v[2 * i + 1];
    for (int i = 0; i < (int)n / 2; i++) v[2 * i] += v[2 * i + 1]; // divided
    for (int i = 0; i < (int)n / 2; i++) {                         // divided
        int kept = v[i];
        v[i] = v[(int)n - 1 - i];
        v[(int)n - 1 - i] = kept;
    }
#pragma hicuda kernel_end
    printf("%zu ", k);
    show(v);
}

static void walking(int *to, const int *from, int n)
{
#pragma hicuda kernel walking auto
    for (int *p = to + 1; p < to + n - 2; p++) *p += 5; // divided
    for (int *p = to; p != &to[n]; ++p) p[0] += p[-1]; // sequential: 'p[0]'
    for (int i = 0; i < n; i++) *to++ += *from++ * 2; // divided
#pragma hicuda kernel_end
}

static void exits(int *v, const int *w)
{
    int i;
#pragma hicuda kernel exits auto
    for (i = 0; i < 1000000; i++) { // sequential: may end it early
        if (w[i] == 77) break;
        v[i] = 1;
    }
    for (int j = 0; j < N; j++) { // divided
        int steps = 0;
        for (int value = w[j] + 1; value != 1; steps++) { // sequential: may end it early
            if (steps == 20) break;
            value = value % 2 ? 3 * value + 1 : value / 2;
        }
        while (steps < 40) { // sequential: cannot be counted
            int hop = 1 + (w[j] + steps) % 3;
            v[j] += hop;
            steps += hop;
        }
    }
    for (int j = 1; j < N; j *= 2) v[j] = 0; // sequential: cannot be counted
#pragma hicuda kernel_end
    printf("%d ", i);
    show(v);
}

int main(void)
{
    int *v = calloc(N, sizeof *v), *w = malloc(N * sizeof *w);
    for (int i = 0; i < N; i++) w[i] = i * 7 % 101;
    forms(v, w, N, 7), forms(v, w, 1, 1), forms(v, w, 0, 2);
    walking(v + 1, w, N - 1), show(v);
    exits(v, w);
    free(v), free(w);
    return 0;
}
