// What 'auto' does not excuse, and what it warns of.
#include <errno.h>
#include <math.h>
int v[100];

void inner(void)
{
#pragma hicuda kernel inner auto // expect: nested-kernel
    for (int i = 0; i < 100; i++) v[i] = i;
#pragma hicuda kernel_end
}

int mistakes(int *p, int n)
{
#pragma hicuda kernel shaped auto tblock(1) thread(32) // expect: geometry
#pragma hicuda kernel_end
#pragma hicuda kernel leaving auto
    for (int i = 0; i < n; i++)
        if (v[i]) return i; // expect: crosses-edge
#pragma hicuda kernel_end
#pragma hicuda kernel moving auto
#pragma hicuda global copyin v[*] // expect: misplaced
#pragma hicuda barrier // expect: misplaced
#pragma hicuda kernel_end
#pragma hicuda kernel outer auto
    inner();
#pragma hicuda kernel_end
#pragma hicuda kernel inner auto // expect: duplicate-kernel
#pragma hicuda kernel_end
#pragma hicuda kernel chain auto // expect: sequential
    for (int i = 1; i < 100; i++) v[i] += v[i - 1];
#pragma hicuda kernel_end
#pragma hicuda kernel chasing auto // expect: unknown-extent
    for (int i = 0; i < 100; i++) v[i] = p[v[i]];
#pragma hicuda kernel_end
    return 0;
}

#define MAX(a, b) ((a) > (b) ? (a) : (b))
static float least(float a, float b) { if (a < b) return a; return b; }

float extremes(const float *x, int n)
{
    float a = 0, b = 0, c = 0, d = 0, e = 0;
    int top = 0;
#pragma hicuda kernel extremes auto
    for (int i = 0; i < n; i++) {
        a = MAX(a, x[i]); // expect: nan-reduction
        b = MAX(x[i], b);
        c = least(c, x[i]); // expect: nan-reduction
        d = fmaxf(d, x[i]);
        if (x[i] < e) e = x[i];
        top = MAX(top, v[i]);
    }
#pragma hicuda kernel_end
    return a + b + c + d + e + top;
}

int roots(float *x, int n)
{
    errno = 0;
#pragma hicuda kernel tested auto // expect: errno
    for (int i = 0; i < n; i++) x[i] = sqrtf(x[i]);
#pragma hicuda kernel_end
    if (errno == EDOM) return 1;
#pragma hicuda kernel untested auto
    for (int i = 0; i < n; i++) x[i] = logf(x[i]);
#pragma hicuda kernel_end
    return errno;
}
