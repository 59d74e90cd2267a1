// The product of an m x k and a k x n matrix. gemm.h has the element type and the layouts of A and B.
#include "gemm.h"

static void multiply(int m, int n, int k, const element *a, const element *b, element *c)
{
#pragma acc parallel loop collapse(2) present(a[:m*k], b[:k*n], c[:m*n])
#pragma hicuda kernel gemm
#pragma hicuda loop_partition
    for (int i = 0; i < m; i++)
#pragma hicuda loop_partition
        for (int j = 0; j < n; j++) {
            element sum = 0;
            for (int p = 0; p < k; p++) sum += A(i, p) * B(p, j);
            c[i * n + j] = sum;
        }
#pragma hicuda kernel_end
}

int main(int argc, char **argv)
{
    require(argc == 5, "usage: gemm LAUNCHES M N K");
    int launches = count_of(argv[1]), m = count_of(argv[2]), n = count_of(argv[3]), k = count_of(argv[4]);
    element *a = random_matrix(m, k, 1), *b = random_matrix(k, n, 2), *c = poisoned(times(m, n), sizeof *c);

#pragma acc data copyin(a[:m*k], b[:k*n]) copy(c[:m*n])
#pragma hicuda global alloc a[0:m*k-1] b[0:k*n-1] c[0:m*n-1] copyin
    for (int launch = 0; launch < launches; launch++) TIMED(multiply(m, n, k, a, b, c));
#pragma hicuda global copyout c[0:m*n-1]

    check_product(m, n, k, a, b, c);
    return passed();
}
