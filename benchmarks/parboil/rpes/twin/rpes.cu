// The hicuda variant of rpes, written by hand in CUDA.
#define DEVICE_FUNCTION __device__
#include "../terms.h"
#include "twin.cuh"

static __global__ void __launch_bounds__(BATCH)
    sum_terms(const shell *shells, const primitive *primitives, const quartet *quartets, const batch *batches,
              float *sums)
{
    __shared__ float terms[BATCH];
    const int b = blockIdx.x, t = threadIdx.x;
    terms[t] = term(shells, primitives, quartets[batches[b].result], batches[b].first_term + t);
    __syncthreads();
    for (int half = BATCH / 2; half > 0; half /= 2) {
        if (t < half) terms[t] += terms[t + half];
        __syncthreads();
    }
    if (t == 0) sums[b] = terms[0];
}

static __global__ void __launch_bounds__(THREADS)
    sum_batches(int count, const int *start, const float *sums, float *results)
{
    const int r = blockIdx.x * THREADS + threadIdx.x;
    if (r >= count) return;
    float sum = 0;
    for (int b = start[r]; b < start[r + 1]; b++) sum += sums[b];
    results[r] = sum;
}

int main(int argc, char **argv)
{
    problem p = read_problem(argc, argv);
    int count = p.result_count, *start = (int *)allocate(count + 1, sizeof *start);
    batch *batches = list_batches(p, start);
    int batch_count = start[count];
    float *results = (float *)allocate(count, sizeof *results);

    shell *device_shells = device_copy(p.shells, p.shell_count);
    primitive *device_primitives = device_copy(p.primitives, p.primitive_count);
    quartet *device_quartets = device_copy(p.quartets, count);
    batch *device_batches = device_copy(batches, batch_count);
    int *device_start = device_copy(start, count + 1);
    float *device_sums = device_array<float>(batch_count), *device_results = device_array<float>(count);
    timed_launch(sum_terms, batch_count, BATCH, device_shells, device_primitives, device_quartets,
                 device_batches, device_sums);
    timed_launch(sum_batches, ceil_div(count, THREADS), THREADS, count, device_start, device_sums,
                 device_results);
    transfer(results, device_results, count);
    void *arrays[] = {device_shells, device_primitives, device_quartets, device_batches,
                      device_start,  device_sums,       device_results};
    for (void *array : arrays) check(cudaFree(array));
    report_times();

    write_results(p, results);
    free(start);
    free(batches);
    free(results);
    free_problem(p);
    return 0;
}
