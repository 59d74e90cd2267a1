// Run with own.rules and the rule files of examples/. Each marker names a decision for its line.
#include <math.h>
#include <stdio.h>

#define N 100
struct range { int low, high; };
static float a[N], b[N], c[N];
static int u[N], v[N], w[N];
static double d[N];

static int least(int x, int y) { return x < y ? x : y; } // refused: smaller: would come to call itself
static int raised(int x, int n) { return n ? x * raised(x, n - 1) : 1; }
static int next(int *counter) { return ++*counter; }
static double area(double r) { return 3 * pow(r, 2.0); } // applied: square

static void expressions(void)
{
#pragma hicuda kernel expressions tblock(4) thread(32)
#pragma hicuda loop_partition over_tblock over_thread
    for (int i = 0; i < N; i++) {
        int calls = 0, big = 50000 + i, t = i - 50;
        struct range r = {i, 7}, *p = &r;
        d[i] = pow(big, 2); // applied: square
        d[i] += pow(next(&calls), 2); // refused: square: 'pure(x)' does not hold
        d[i] += area(i);
        d[i] += pow(area(i), 3) > 1000; // applied: cube
        d[i] += isnan(d[i]) != 0; // applied: nan_test
        d[i] += t / 2.0; // refused: halve: other types
        u[i] = t / 2; // applied: halve
        u[i] += (unsigned)t % 8; // applied: remainder_of
        u[i] += (unsigned)t % 6; // refused: remainder_of: does not hold
        u[i] += t % 8; // refused: remainder_of: 'x' would be 'int', not 'unsigned'
        u[i] += t < 3 ? t : 3; // applied: smaller
        u[i] += raised(t + 1, 4); // applied: power
        u[i] += p->low + p->high + calls; // applied: arrow
        a[i] = (float)i / 4; // applied: divide_float
        b[i] = sqrt(a[i] * a[i]); // applied: float_root
        v[i] = i;
        v[i] ^= t; // applied: swap
        t ^= v[i];
        v[i] ^= t;
        int once = next(&calls); // applied: forward
        w[i] = once;
        int kept = t + 1; // refused: forward: 'kept' is used afterwards
        big = kept;
        u[i] += big;
        for (int j = 0; j < 2; ++j) { // applied: twice
            int step = j + 1;
            if (i % 3 == j)
                continue;
            w[i] += step * t;
        }
        big = 1; // applied: drop_spare
        w[i] += kept;
        big = 2;
        w[i] += big;
    }
#pragma hicuda kernel_end
}

static long loops(float *restrict x, float *restrict y, int n, int flag)
{
    long sum = 0;
#pragma hicuda shape x[n] y[n]
#pragma hicuda kernel fused
#pragma hicuda loop_partition
    for (int i = 0; i < n; i++) { // applied: fuse
        if (i % 7 == 0)
            continue;
        x[i] += 1;
    }
#pragma hicuda loop_partition reduction(+: sum)
    for (int j = 0; j < n; j++) {
        y[j] = 2 * x[j];
        sum += j;
    }
#pragma hicuda kernel_end

#pragma hicuda kernel apart
#pragma hicuda loop_partition
    for (int i = 1; i < n; i++) // refused: fuse: what one iteration writes in 'x' may be used by another
        x[i] += 1;
#pragma hicuda loop_partition
    for (int i = 1; i < n; i++) // refused: fuse: not partitioned alike
        y[i] += x[n - i];
    for (int i = 1; i < n; i++)
        w[i] += w[i - 1] & 1;
#pragma hicuda loop_partition
    for (int i = 0; i < 48; i++) // applied: halves
        if (flag)
            v[i] += 3;
        else
            v[i] -= 3;
#pragma hicuda kernel_end
    return sum;
}

static void overlapping(int *x, int *y)
{
#pragma hicuda kernel overlapping tblock(1) thread(1)
    for (int i = 0; i < 9; i++) // refused: fuse: 'x' and 'y' may overlap
        x[i] += 1;
    for (int i = 0; i < 9; i++)
        y[i] *= 2;
    for (int i = 0; i < 2; i++) // refused: twice: a jump leaves
        if (x[i]++ > 0)
            break;
    int k;
    for (k = 0; k < 2; k++) // 'twice' would lose the last value of k
        x[k]++;
    x[5] += k;
#pragma hicuda kernel_end
}

int main(void)
{
    expressions();
    printf("%ld\n", loops(a, b, N, 1));
#pragma hicuda global alloc u[*] copyin
    overlapping(u, u + 1);
#pragma hicuda global copyout u[*]
#pragma hicuda global free u
    int i;
#pragma hicuda kernel found auto
    for (int step = 0; step < 3; step++) {
        for (i = 0; i < N; i++) // applied: fuse
            c[i] += powf(a[i], 2); // applied: square_float
        for (i = 0; i < N; i++)
            b[i] += c[i];
    }
#pragma hicuda kernel_end
    for (i = 0; i < N; i++)
        printf("%g %g %g %.1f %d %d %d\n", a[i], b[i], c[i], d[i], u[i], v[i], w[i]);
    return 0;
}
// opencl: recursion
