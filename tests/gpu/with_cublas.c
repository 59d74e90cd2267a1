// cuBLAS works on device copies between two kernels.
#include <cublas_v2.h>
#include <hicupy.h>
#include <stdio.h>

int main(void)
{
    float x[100], y[100], three = 3;
    cublasHandle_t handle;
#pragma hicuda global alloc x[*] y[*]
#pragma hicuda kernel fill tblock(1) thread(100) nowait
#pragma hicuda loop_partition over_thread
    for (int i = 0; i < 100; i++) x[i] = i, y[i] = 1000;
#pragma hicuda kernel_end
    if (cublasCreate(&handle)) return 1;
    if (cublasSaxpy(handle, 50, &three, hicupy_device_ptr(x + 50), 1, hicupy_device_ptr(y), 1)) return 1;
#pragma hicuda kernel negate tblock(1) thread(100)
#pragma hicuda loop_partition over_thread
    for (int i = 0; i < 100; i++) y[i] = -y[i];
#pragma hicuda kernel_end
#pragma hicuda global copyout y[*]
    printf("%.0f %.0f %.0f %d\n", y[0], y[49], y[50], hicupy_device_ptr(&three) == NULL);
    return 0;
}
