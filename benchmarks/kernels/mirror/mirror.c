// Copy the lower triangle of an n x n matrix of bytes onto the upper.
#include "../common/bench.h"

static void mirror(int n, uint8_t *a)
{
#pragma hicuda kernel mirror
#pragma hicuda loop_partition
    for (int i = 0; i < n; i++)
#pragma hicuda loop_partition
        for (int j = 0; j < i; j++) a[j * n + i] = a[i * n + j];
#pragma hicuda kernel_end
}

int main(int argc, char **argv)
{
    require(argc == 3, "usage: mirror LAUNCHES N");
    int launches = count_of(argv[1]), n = count_of(argv[2]);
    uint8_t *a = allocate(times(n, n), 1);
    for (int at = 0; at < n * n; at++) a[at] = random_bits(1, at);

#pragma hicuda global alloc a[0:n*n-1] copyin
    for (int launch = 0; launch < launches; launch++) TIMED(mirror(n, a));
#pragma hicuda global copyout a[0:n*n-1]

    for (int i = 0; i < n; i++)
        for (int j = 0; j < n; j++) expect_near(i * n + j, a[i * n + j], (uint8_t)random_bits(1, i > j ? i * n + j : j * n + i), 0);
    return passed();
}
