// Parboil's rpes: two-electron integrals over shells of s-type Gaussians.
#include "problem.h"

// The product of two primitives is another Gaussian, and every term is made of two such products.
// The alignment lets one load fetch it.
struct gaussian {
    _Alignas(16) float x;
    float y, z, exponent;
};

// The products of shells i <= j of n run from start[i * n + j] up to the next entry.
static int *place_products(int n, const struct shell *shells)
{
    int *start = allocate(n * n + 1, sizeof *start);
    for (int i = 0; i < n; i++)
        for (int j = 0; j < n; j++) {
            long long products = i <= j ? shells[i].count * shells[j].count : 0;
            start[i * n + j + 1] = element_count(start[i * n + j] + products, 1);
        }
    return start;
}

static void multiply_shells(struct shell s, struct shell t, const struct primitive *primitives,
                            struct gaussian *products, float *weights)
{
    float dx = s.x - t.x, dy = s.y - t.y, dz = s.z - t.z;
    for (int n = 0; n < s.count * t.count; n++) {
        struct primitive a = primitives[s.first + n / t.count], b = primitives[t.first + n % t.count];
        float p = a.exponent + b.exponent, share = a.exponent / p;
        products[n] = (struct gaussian){t.x + share * dx, t.y + share * dy, t.z + share * dz, p};
        weights[n] =
            a.coefficient * b.coefficient * expf(-share * b.exponent * (dx * dx + dy * dy + dz * dz)) / p;
    }
}

static float repulsion(struct gaussian p, struct gaussian q, float weight)
{
    float inverse_root = 1 / sqrtf(p.exponent + q.exponent), g = weight * inverse_root;
    if (g * g <= SMALLEST_SQUARE) return 0;
    float dx = p.x - q.x, dy = p.y - q.y, dz = p.z - q.z;
    return g * boys((dx * dx + dy * dy + dz * dz) * p.exponent * q.exponent * inverse_root * inverse_root);
}

static void integrate(int n, const struct shell *shells, int primitive_count,
                      const struct primitive *primitives, int count, const struct quartet *quartets,
                      float *results)
{
    int *start = place_products(n, shells), total = start[n * n];
    struct gaussian *products = allocate(total, sizeof *products);
    float *weights = allocate(total, sizeof *weights);

#pragma hicuda shape shells[n] primitives[primitive_count] quartets[count] start[n*n+1]
#pragma hicuda shape products[total] weights[total] results[count]
#pragma hicuda global alloc shells[*] primitives[*] quartets[*] start[*] copyin
#pragma hicuda global alloc products[*] weights[*] results[*]
#pragma hicuda kernel integrals
#pragma hicuda loop_partition
    for (int i = 0; i < n; i++)
#pragma hicuda loop_partition
        for (int j = 0; j < n; j++) {
            int first = start[i * n + j];
            if (i <= j) multiply_shells(shells[i], shells[j], primitives, products + first, weights + first);
        }
#pragma hicuda loop_partition
    for (int r = 0; r < count; r++) {
        int bra = quartets[r].i * n + quartets[r].j, ket = quartets[r].k * n + quartets[r].l;
        float sum = 0;
        // Neighbouring results share their first two shells, so those go in the inner loop.
        for (int q = start[ket]; q < start[ket + 1]; q++) {
            struct gaussian outer = products[q];
            for (int p = start[bra]; p < start[bra + 1]; p++)
                sum += repulsion(products[p], outer, weights[p] * weights[q]);
        }
        results[r] = TWO_PI_TO_2_5 * sum;
    }
#pragma hicuda kernel_end
#pragma hicuda global copyout results[*]
#pragma hicuda global free shells primitives quartets start products weights results
    free(start);
    free(products);
    free(weights);
}

int main(int argc, char **argv)
{
    struct problem p = read_problem(argc, argv);
    float *results = allocate(p.result_count, sizeof *results);
    integrate(p.shell_count, p.shells, p.primitive_count, p.primitives, p.result_count, p.quartets, results);
    write_results(p, results);
    free(results);
    free_problem(p);
    return 0;
}
