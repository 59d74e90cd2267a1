// ../jacobi2d.c with explicit directives, to compare with those of `hicupy annotate`.
#include "../data.h"

static void sweep(int n, const double *from, double *to)
{
#pragma hicuda kernel sweep
#pragma hicuda loop_partition
    for (int i = 1; i < n - 1; i++)
#pragma hicuda loop_partition
        for (int j = 1; j < n - 1; j++) {
            int at = i * n + j;
            to[at] = 0.2 * (from[at] + from[at - 1] + from[at + 1] + from[at - n] + from[at + n]);
        }
#pragma hicuda kernel_end
}

int main(int argc, char **argv)
{
    int n = size_of(argc, argv, 1, 100), steps = size_of(argc, argv, 2, 7);
    double *now = random_numbers(n * n, 1), *next = random_numbers(n * n, 1);
#pragma hicuda global alloc now[0:n*n-1] next[0:n*n-1] copyin
    for (int step = 0; step < steps; step++) {
        sweep(n, now, next);
        double *old = now;
        now = next;
        next = old;
    }
#pragma hicuda global copyout now[0:n*n-1]
    summarise("u", now, n * n);
}
