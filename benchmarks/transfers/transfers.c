// The speed of `global copyin` and `copyout` from malloc'ed memory, beside plain cudaMemcpy of the same bytes.
#include <cuda_runtime_api.h>
#include <hicupy.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

#define ROUNDS 7

static double now(void)
{
    struct timespec time;
    if (cudaDeviceSynchronize()) fprintf(stderr, "the device has failed\n"), exit(1);
    clock_gettime(CLOCK_MONOTONIC, &time);
    return time.tv_sec + time.tv_nsec / 1e9;
}

static int ascending(const void *a, const void *b) { return (*(double *)a > *(double *)b) - (*(double *)a < *(double *)b); }

int main(void)
{
    printf("GB/s, median of %d\n%8s %10s %10s %10s %10s\n", ROUNDS, "MiB", "copyin", "cudaMemcpy", "copyout", "cudaMemcpy");
    for (size_t bytes = 1 << 30; bytes >= 16 << 20; bytes /= 4) {
        char *data = malloc(bytes);
        double seconds[4][ROUNDS], at[5];
        if (!data) return fprintf(stderr, "out of memory\n"), 1;
        memset(data, 1, bytes);
#pragma hicuda global alloc data[0:bytes-1]
        for (int round = 0; round < ROUNDS; round++) {
            at[0] = now();
#pragma hicuda global copyin data[0:bytes-1]
            at[1] = now();
            int failed = cudaMemcpy(hicupy_device_ptr(data), data, bytes, cudaMemcpyHostToDevice);
            at[2] = now();
#pragma hicuda global copyout data[0:bytes-1]
            at[3] = now();
            failed |= cudaMemcpy(data, hicupy_device_ptr(data), bytes, cudaMemcpyDeviceToHost);
            at[4] = now();
            if (failed) return fprintf(stderr, "cudaMemcpy failed\n"), 1;
            for (int kind = 0; kind < 4; kind++) seconds[kind][round] = at[kind + 1] - at[kind];
        }
        printf("%8zu", bytes >> 20);
        for (int kind = 0; kind < 4; kind++) {
            qsort(seconds[kind], ROUNDS, sizeof(double), ascending);
            printf(" %10.1f", bytes / seconds[kind][ROUNDS / 2] / 1e9);
        }
        printf("\n");
        free(data);
    }
    return 0;
}
