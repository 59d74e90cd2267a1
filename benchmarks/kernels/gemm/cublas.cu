// The product of gemm.c through cuBLAS, whose default mode does not round floats to TF32.
#include <cublas_v2.h>

#include "../common/bench.cuh"
#include "gemm.h"

#ifdef DOUBLE
#define GEMM cublasDgemm
#else
#define GEMM cublasSgemm
#endif

int main(int argc, char **argv)
{
    require(argc == 5, "usage: cublas LAUNCHES M N K");
    int launches = count_of(argv[1]), m = count_of(argv[2]), n = count_of(argv[3]), k = count_of(argv[4]);
    element *a = random_matrix(m, k, 1), *b = random_matrix(k, n, 2);
    element *c = (element *)poisoned(times(m, n), sizeof *c);
    element *device_a = upload(a, m * k), *device_b = upload(b, k * n), *device_c = upload(c, m * n);

    cublasOperation_t form_a = CUBLAS_OP_N, form_b = CUBLAS_OP_N;
    int stride_a = k, stride_b = n;
#ifdef TRANSPOSE_A
    form_a = CUBLAS_OP_T, stride_a = m;
#endif
#ifdef TRANSPOSE_B
    form_b = CUBLAS_OP_T, stride_b = k;
#endif

    cublasHandle_t handle;
    CHECK(cublasCreate(&handle));
    element one = 1, zero = 0;
    // cuBLAS stores by columns, so it is asked for the transpose of the product.
    time_launches(launches, [&] {
        CHECK(GEMM(handle, form_b, form_a, n, m, k, &one, device_b, stride_b, device_a, stride_a, &zero,
                   device_c, n));
    });
    download(c, device_c, m * n);

    check_product(m, n, k, a, b, c);
    return passed();
}
