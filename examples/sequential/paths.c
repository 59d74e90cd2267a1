// The shortest paths between all pairs of n towns. It has no directives: docs/tutorial.md adds them.
#include <stdio.h>
#include <stdlib.h>

// The best way from i to j that goes through one other town at most.
static void relax(int n, const int *from, int *to)
{
    for (int i = 0; i < n; i++)
        for (int j = 0; j < n; j++) {
            int best = from[i * n + j];
            for (int k = 0; k < n; k++) {
                int through = from[i * n + k] + from[k * n + j];
                best = through < best ? through : best;
            }
            to[i * n + j] = best;
        }
}

int main(int argc, char **argv)
{
    int n = argc > 1 ? atoi(argv[1]) : 200;
    if (n < 1 || n > 20000) return 2;
    int *now = malloc(n * n * sizeof *now), *next = malloc(n * n * sizeof *next);
    for (int i = 0; i < n * n; i++) now[i] = i % (n + 1) ? 1 + rand() % 1000 : 0;

    for (int hops = 1; hops < n; hops *= 2) {
        relax(n, now, next);
        int *old = now;
        now = next;
        next = old;
    }

    printf("from the first town to the last: %d\n", now[n - 1]);
    return 0;
}
