// Whole rows of one array, counters that run down, loops in macros, function pointers and OpenMP teams.
// flags: -fopenmp
#include <math.h>
#include <stdio.h>
#include <stdlib.h>

#define N 600
#define FILL(v, e) for (int i = 0; i < N; i++) { v[i] = e; }

static float a[N], b[N];

static void show(void)
{
    double sum = 0;
    for (int i = 0; i < N; i++) sum += (i + 1) * (a[i] - 2. * b[i]);
    printf("%.1f\n", sum);
}

static void rows(float *m, int n, int width, int k, int p)
{
#pragma hicuda kernel rows auto
    for (int j = 0; j < n; j++) { // divided
        float kept = m[k * n + j];
        m[k * n + j] = m[p * n + j], m[p * n + j] = kept;
    }
    for (int j = 0; j < n; j++) m[j] += 1, m[k * n + j] *= 2; // divided
    for (int j = 0; j < n; j++) m[k * n + j] = m[p * n + j + 1] + 1; // sequential: 'm[k * n + j]'
    for (int j = 0; j < n; j++) m[k * width + j] = m[p * width + j] + 1; // sequential: 'm[k * width + j]'
#pragma hicuda kernel_end
    show();
}

static void downwards(float *to, const float *from, int n, unsigned count)
{
    float largest = 0;
    int k = 0;
#pragma hicuda kernel downwards auto
    for (unsigned i = count; i > 0; i--) to[k++] += i; // divided
    for (int i = 0; i < n; i++) // divided
        if (fabs(from[i] / 3.) > largest) largest = fabs(from[i] / 3.);
    while (n--) *to++ += 2 * *from++; // divided
#pragma hicuda kernel_end
    printf("%a %d\n", largest, k), show();
}

static float steady(int t) { return t; }
static float noisy(int t) { return t + rand() % 3; }

static void driven(float (*forcing)(int))
{
#pragma hicuda kernel driven auto
    for (int t = 0; t < 3; t++) { // sequential: may lead to 'noisy'
        float push = forcing(t);
        for (int i = 0; i < N; i++) a[i] += push; // divided
    }
#pragma hicuda kernel_end
    show();
}

static void orphan(void)
{
#pragma hicuda kernel orphan auto
#pragma omp for
    for (int i = 0; i < N; i++) b[i] += 1; // sequential: OpenMP
#pragma hicuda kernel_end
}

int main(void)
{
#pragma hicuda kernel start auto
    FILL(a, i % 17); // divided
    FILL(b, 40 - i % 90); // divided
#pragma omp parallel num_threads(2)
    {
#pragma omp for
        for (int i = 0; i < N; i++) a[i] += 1; // sequential: OpenMP
    }
#pragma hicuda kernel_end
#pragma omp parallel num_threads(2)
    orphan();
    rows(a, 50, 7, 1, 4), rows(a, 50, 7, 3, 3), rows(a, 40, 1, 1, 0), rows(a, 0, 0, 0, 0);
    downwards(a, b, N, 90), downwards(a, b, 0, 0);
    driven(steady), driven(noisy);
    return 0;
}
