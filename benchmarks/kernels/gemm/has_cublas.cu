// Builds only where cuBLAS is installed.
#include <cublas_v2.h>

int main() { return cublasDestroy(nullptr); }
