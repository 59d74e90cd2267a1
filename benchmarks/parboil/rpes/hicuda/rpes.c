// rpes in hiCUDA's own directives, with the structure of Parboil's CUDA.
#include "../terms.h"

int main(int argc, char **argv)
{
    struct problem p = read_problem(argc, argv);
    const struct shell *shells = p.shells;
    const struct primitive *primitives = p.primitives;
    const struct quartet *quartets = p.quartets;
    int count = p.result_count, *start = allocate(count + 1, sizeof *start);
    struct batch *batches = list_batches(p, start);
    int batch_count = start[count];
    float *sums = allocate(batch_count, sizeof *sums), *results = allocate(count, sizeof *results);

#pragma hicuda global alloc shells[0:p.shell_count-1] primitives[0:p.primitive_count-1] copyin
#pragma hicuda global alloc quartets[0:count-1] start[0:count] batches[0:batch_count-1] copyin
#pragma hicuda global alloc sums[0:batch_count-1] results[0:count-1]

#pragma hicuda kernel sum_terms tblock(batch_count) thread(BATCH)
#pragma hicuda loop_partition over_tblock(CYCLIC)
    for (int b = 0; b < batch_count; b++) {
        float terms[BATCH];
#pragma hicuda shared alloc terms[*]
#pragma hicuda loop_partition over_thread
        for (int t = 0; t < BATCH; t++)
            terms[t] = term(shells, primitives, quartets[batches[b].result], batches[b].first_term + t);
#pragma hicuda barrier
        for (int half = BATCH / 2; half > 0; half /= 2) {
#pragma hicuda loop_partition over_thread
            for (int t = 0; t < half; t++) terms[t] += terms[t + half];
#pragma hicuda barrier
        }
#pragma hicuda singular
        sums[b] = terms[0];
#pragma hicuda singular_end
#pragma hicuda shared remove terms
    }
#pragma hicuda kernel_end

#pragma hicuda kernel sum_batches tblock(ceil_div(count, THREADS)) thread(THREADS)
#pragma hicuda loop_partition over_tblock(CYCLIC) over_thread
    for (int r = 0; r < count; r++) {
        float sum = 0;
        for (int b = start[r]; b < start[r + 1]; b++) sum += sums[b];
        results[r] = sum;
    }
#pragma hicuda kernel_end

#pragma hicuda global copyout results[0:count-1]
#pragma hicuda global free shells primitives quartets start batches sums results
    write_results(p, results);
    free(start);
    free(batches);
    free(sums);
    free(results);
    free_problem(p);
    return 0;
}
