// Several host threads allocate, launch and download at once.
// flags: -pthread
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>

static void *work(void *argument)
{
    long *result = argument;
    for (int round = 0; round < 40; round++) {
        int n = 50 + round, seed = *result % 97, local[8];
        int *v = calloc(n, sizeof *v);
        for (int k = 0; k < 8; k++) local[k] = seed + k;
#pragma hicuda shape v[n]
#pragma hicuda global alloc v[*] copyin
#pragma hicuda kernel fill tblock(3) thread(8) nowait
#pragma hicuda loop_partition over_tblock over_thread
        for (int i = 0; i < n; i++) {
#pragma hicuda barrier
            v[i] += local[i % 8] * i;
        }
#pragma hicuda kernel_end
#pragma hicuda global copyout v[*]
        for (int i = 0; i < n; i++) *result += v[i];
        free(v);
    }
    return NULL;
}

int main(void)
{
    pthread_t threads[4];
    long results[4] = {1, 2, 3, 4};
    for (int t = 0; t < 4; t++) pthread_create(&threads[t], NULL, work, &results[t]);
    for (int t = 0; t < 4; t++) pthread_join(threads[t], NULL), printf("%ld\n", results[t]);
    return 0;
}
