/* Runs `checks` in a kernel with a few values of i, and prints what it shows, each value with its line. */
#include <stdio.h>

#define RUNS 3
#define MOST_SHOWN 200
#define SHOW(...) show(shown, __LINE__, (long)(__VA_ARGS__), 0)
#define SHOW_REAL(x) show(shown, __LINE__, 0, (x))

typedef struct {
    int count, line[MOST_SHOWN];
    long integer[MOST_SHOWN];
    double real[MOST_SHOWN];
} Shown;

static void checks(Shown *shown, int i);

static void show(Shown *shown, int line, long integer, double real)
{
    shown->line[shown->count] = line;
    shown->integer[shown->count] = integer;
    shown->real[shown->count++] = real;
}

int main(void)
{
    static Shown all[RUNS];
    int run, n;
#pragma hicuda kernel run_checks tblock(1) thread(RUNS)
#pragma hicuda loop_partition over_thread
    for (run = 0; run < RUNS; run++) checks(&all[run], run);
#pragma hicuda kernel_end
    for (run = 0; run < RUNS; run++)
        for (n = 0; n < all[run].count; n++)
            printf("i=%d line %d: %ld %.4f\n", run, all[run].line[n], all[run].integer[n], all[run].real[n]);
    return 0;
}
