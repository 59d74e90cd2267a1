// What C takes for granted and OpenCL or its driver does not: float conditions, type punning, large arrays, indices
// near INT_MIN, the program's own names, signal handlers and random numbers, and exiting after a `nowait` kernel.
#include <signal.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>

#define N 256

typedef struct { int kind, size; } Base;
typedef struct { int kind, size; float radius; } Circle;

static volatile sig_atomic_t signals;
static void note(int number) { signals += number; }

int main(int argc, char **argv)
{
    static float reals[N], out[N][4];
    static Circle circles[N];
    static long steps[12] = {[3] = 1, [7] = 20, [11] = 300};
    int zero = argc - 1, last[8], cl_khr_fp64 = argc;
    struct dev_image_t { int cl_khr_byte_addressable_store; } images[2] = {{3}, {4}};
    signal(SIGUSR1, note);
    printf("%d\n", rand());
#pragma hicuda kernel work tblock(1) thread(N)
#pragma hicuda loop_partition over_thread
    for (int i = 0; i < N; i++) {
        double large[5000];
        double *unset, *either = i > N ? unset : large;
        for (int j = 0; j < 5000; j++) large[j] = j ^ i;
        out[i][0] = either[i * 19];
        reals[i] = -(i % 4);
        *(uint32_t *)&reals[i + zero] &= 0x7fffffff;
        out[i][1] = reals[i] ? 6 / reals[i] : -1;
        circles[i].size = images[i % 2].cl_khr_byte_addressable_store + cl_khr_fp64;
        ((Base *)&circles[i + zero])->size *= 2;
        out[i][2] = circles[i].size;
        for (int far = -2147483643; far < -2147483643 + 9 * argc; far++) out[i][2] += steps[far - -2147483643 + 3];
    }
#pragma hicuda kernel_end
    raise(SIGUSR1);
    printf("%d\n", rand());
    for (int i = 0; i < N; i += 51) printf("%g %g %g %d\n", out[i][0], out[i][1], out[i][2], signals);
#pragma hicuda global alloc last[*]
#pragma hicuda kernel unawaited tblock(1) thread(8) nowait
#pragma hicuda loop_partition over_thread
    for (int i = 0; i < 8; i++) last[i] = i;
#pragma hicuda kernel_end
    return 0;
}
