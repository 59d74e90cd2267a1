// The dot product of dot.c through CUB, with the result left on the device.
#include <cub/device/device_reduce.cuh>
#include <thrust/iterator/counting_iterator.h>

#include "../common/bench.cuh"
#include "dot.h"

struct Product {
    const float *x, *y;
    __host__ __device__ float operator()(int i) const { return x[i] * y[i]; }
};

struct Sum {
    __host__ __device__ float operator()(float a, float b) const { return a + b; }
};

int main(int argc, char **argv)
{
    require(argc == 3, "usage: cub LAUNCHES N");
    int launches = count_of(argv[1]), n = count_of(argv[2]);
    float *x = random_vector(n, 1), *y = random_vector(n, 2), result = NAN;
    Product product{upload(x, n), upload(y, n)};
    float *device_result = upload(&result, 1);

    void *scratch = nullptr;
    size_t scratch_size = 0;
    auto reduce = [&] {
        CHECK(cub::DeviceReduce::TransformReduce(scratch, scratch_size, thrust::counting_iterator<int>(0),
                                                 device_result, n, Sum{}, product, 0.0f));
    };
    reduce(); // without scratch space, this only asks how much is needed
    CHECK(cudaMalloc(&scratch, scratch_size));
    time_launches(launches, reduce);
    download(&result, device_result, 1);

    check_dot(n, x, y, result);
    return passed();
}
