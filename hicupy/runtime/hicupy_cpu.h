/* What kernels compiled for the cpu back end share with its device. */
#ifndef HICUPY_CPU_H
#define HICUPY_CPU_H

#include "hicupy_runtime.h"

#ifdef __cplusplus
extern "C" {
#endif

#define HICUPY_CPU_SHARED_BYTES (227 << 10)

extern struct hicupy_cpu_state {
    hicupy_dim thread, block, threads, blocks;
    long shared_bytes;
    unsigned grid_phase, grid_arrivals;
    /* Blocks and threads run last to first, so that a dependence between iterations shows. */
    int backwards;
    /* For `hicupy verify`: told when a thread goes on from a barrier, or starts. The first of a round says so. */
    void (*on_turn)(int new_round);
} hicupy_cpu;

extern char hicupy_cpu_shared[HICUPY_CPU_SHARED_BYTES];

void hicupy_cpu_run_backwards(void);
/* Runs a block's threads as coroutines, which take turns at each barrier. */
void hicupy_cpu_run_threads(void (*thread)(void **), void **parameters);
void hicupy_cpu_barrier(void);
/* A barrier that returns the greatest of the values that the threads bring. */
long hicupy_cpu_greatest(long value);
__attribute__((noreturn)) void hicupy_cpu_abort(const char *problem);

#ifdef __cplusplus
}
#endif

#endif
