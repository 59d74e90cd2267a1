/* For programs that mix directives with other GPU code. hicupy defines __HICUPY__ and finds this header. */
#ifndef HICUPY_H
#define HICUPY_H

#ifdef __cplusplus
extern "C" {
#endif

/* The device address that stands for a host address, or NULL if it has no device copy.
   Kernels and copies run on CUDA's default stream. */
void *hicupy_device_ptr(const void *host);

#ifdef __cplusplus
}
#endif

#endif
