// The dot product of two vectors.
#include "dot.h"

static float dot(int n, const float *x, const float *y)
{
    float sum = 0;
#pragma acc parallel loop reduction(+: sum) present(x[:n], y[:n])
#pragma hicuda kernel dot
#pragma hicuda loop_partition reduction(+: sum)
    for (int i = 0; i < n; i++) sum += x[i] * y[i];
#pragma hicuda kernel_end
    return sum;
}

int main(int argc, char **argv)
{
    require(argc == 3, "usage: dot LAUNCHES N");
    int launches = count_of(argv[1]), n = count_of(argv[2]);
    float *x = random_vector(n, 1), *y = random_vector(n, 2), result = 0;

#pragma acc data copyin(x[:n], y[:n])
#pragma hicuda global alloc x[0:n-1] y[0:n-1] copyin
    for (int launch = 0; launch < launches; launch++) TIMED(result = dot(n, x, y));

    check_dot(n, x, y, result);
    return passed();
}
