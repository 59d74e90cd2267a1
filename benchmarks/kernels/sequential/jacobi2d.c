// A five-point stencil, whose time loop calls a function and swaps two buffers.
#include "data.h"

static void sweep(int n, const double *from, double *to)
{
    for (int i = 1; i < n - 1; i++)
        for (int j = 1; j < n - 1; j++) {
            int at = i * n + j;
            to[at] = 0.2 * (from[at] + from[at - 1] + from[at + 1] + from[at - n] + from[at + n]);
        }
}

int main(int argc, char **argv)
{
    int n = size_of(argc, argv, 1, 100), steps = size_of(argc, argv, 2, 7);
    double *now = random_numbers(n * n, 1), *next = random_numbers(n * n, 1);
    for (int step = 0; step < steps; step++) {
        sweep(n, now, next);
        double *old = now;
        now = next;
        next = old;
    }
    summarise("u", now, n * n);
}
