/* What the parts of the OpenCL device share. An operation returns NULL, or what went wrong. */
#ifndef HICUPY_OPENCL_INTERNAL_H
#define HICUPY_OPENCL_INTERNAL_H

#include "hicupy_internal.h"
#include "hicupy_opencl.h"

/* The part of OpenCL 1.2 that we call. The loader is opened at run time, so a build needs nothing of OpenCL. */
#define HICUPY_CL_FUNCTIONS(F)                                                                                       \
    F(int, GetPlatformIDs, unsigned, void **, unsigned *)                                                            \
    F(int, GetPlatformInfo, void *, unsigned, size_t, void *, size_t *)                                              \
    F(int, GetDeviceIDs, void *, uint64_t, unsigned, void **, unsigned *)                                            \
    F(int, GetDeviceInfo, void *, unsigned, size_t, void *, size_t *)                                                \
    F(void *, CreateContext, const intptr_t *, unsigned, void **, void *, void *, int *)                             \
    F(void *, CreateCommandQueue, void *, void *, uint64_t, int *)                                                   \
    F(void *, CreateBuffer, void *, uint64_t, size_t, void *, int *)                                                 \
    F(int, ReleaseMemObject, void *)                                                                                 \
    F(int, EnqueueReadBuffer, void *, void *, unsigned, size_t, size_t, void *, HICUPY_CL_EVENTS)                    \
    F(int, EnqueueWriteBuffer, void *, void *, unsigned, size_t, size_t, void *, HICUPY_CL_EVENTS)                   \
    F(int, EnqueueReadBufferRect, void *, void *, unsigned, HICUPY_CL_RECTANGLE, void *, HICUPY_CL_EVENTS)           \
    F(int, EnqueueWriteBufferRect, void *, void *, unsigned, HICUPY_CL_RECTANGLE, void *, HICUPY_CL_EVENTS)          \
    F(int, EnqueueCopyBuffer, void *, void *, void *, size_t, size_t, size_t, HICUPY_CL_EVENTS)                      \
    F(int, EnqueueFillBuffer, void *, void *, const void *, size_t, size_t, size_t, HICUPY_CL_EVENTS)                \
    F(void *, CreateProgramWithSource, void *, unsigned, const char **, const size_t *, int *)                       \
    F(void *, CreateProgramWithBinary, void *, unsigned, void **, const size_t *, const char **, int *, int *)       \
    F(int, BuildProgram, void *, unsigned, void **, const char *, void *, void *)                                    \
    F(int, GetProgramInfo, void *, unsigned, size_t, void *, size_t *)                                               \
    F(int, GetProgramBuildInfo, void *, void *, unsigned, size_t, void *, size_t *)                                  \
    F(int, ReleaseProgram, void *)                                                                                   \
    F(void *, CreateKernel, void *, const char *, int *)                                                             \
    F(int, GetKernelWorkGroupInfo, void *, void *, unsigned, size_t, void *, size_t *)                               \
    F(int, SetKernelArg, void *, unsigned, size_t, const void *)                                                     \
    F(int, EnqueueNDRangeKernel, void *, void *, unsigned, const size_t *, const size_t *, const size_t *, HICUPY_CL_EVENTS) \
    F(int, GetEventProfilingInfo, void *, unsigned, size_t, void *, size_t *)                                        \
    F(int, ReleaseEvent, void *)                                                                                     \
    F(int, Flush, void *)                                                                                            \
    F(int, Finish, void *)
#define HICUPY_CL_EVENTS unsigned, void **, void **
#define HICUPY_CL_RECTANGLE const size_t *, const size_t *, const size_t *, size_t, size_t, size_t, size_t

enum {
    CL_DEVICE_TYPE_CPU = 2, CL_DEVICE_TYPE_GPU = 4, CL_DEVICE_TYPE_ANY = 14,
    CL_MEM_READ_WRITE = 1, CL_MEM_COPY_HOST_PTR = 32, CL_QUEUE_PROFILING_ENABLE = 2, CL_FP_CORRECTLY_ROUNDED = 128,
    CL_PLATFORM_NAME = 0x902, CL_DEVICE_TYPE = 0x1000, CL_DEVICE_MAX_COMPUTE_UNITS = 0x1002,
    CL_DEVICE_MAX_WORK_GROUP_SIZE = 0x1004, CL_DEVICE_ADDRESS_BITS = 0x100d, CL_DEVICE_MAX_MEM_ALLOC_SIZE = 0x1010,
    CL_DEVICE_SINGLE_FP_CONFIG = 0x101b, CL_DEVICE_GLOBAL_MEM_SIZE = 0x101f, CL_DEVICE_LOCAL_MEM_SIZE = 0x1023,
    CL_DEVICE_ENDIAN_LITTLE = 0x1026, CL_DEVICE_NAME = 0x102b, CL_DRIVER_VERSION = 0x102d, CL_DEVICE_VERSION = 0x102f,
    CL_DEVICE_EXTENSIONS = 0x1030, CL_DEVICE_OPENCL_C_VERSION = 0x103d, CL_DEVICE_COMPUTE_CAPABILITY_MAJOR_NV = 0x4000,
    CL_PROGRAM_BINARY_SIZES = 0x1165, CL_PROGRAM_BINARIES = 0x1166, CL_PROGRAM_BUILD_LOG = 0x1183,
    CL_KERNEL_WORK_GROUP_SIZE = 0x11b0, CL_PROFILING_COMMAND_START = 0x1282, CL_PROFILING_COMMAND_END = 0x1283
};

/* hicupy_opencl_devices.c */

typedef struct {
    void *id;
    char *name, *platform, *version, *language, *driver;
    uint64_t type, memory, most_allocated, local_bytes, most_threads, processors;
    uint64_t nvidia_generation; /* 0 for any other vendor's */
    bool has_double, has_long_atomics, rounds_correctly, has_host_layout;
} hicupy_cl_device;

/* `hicupy verify` reads the first two, and replaces the two after them with PyOpenCL's. */
extern struct hicupy_cl {
    void *context, *queue;
    const char *(*build)(const char *source, const char *options, const char *name, void **kernel);
    /* A parameter with no address is so many bytes of local memory. */
    const char *(*run)(void *kernel, int count, const hicupy_parameter *parameters, const size_t *threads,
                       const size_t *block, void **event);
    hicupy_cl_device device;
#define F(result, name, ...) result (*name)(__VA_ARGS__);
    HICUPY_CL_FUNCTIONS(F)
#undef F
} hicupy_cl;

/* Loads OpenCL, and picks hicupy_cl.device. */
const char *hicupy_cl_choose(void);
const char *hicupy_cl_problem(int error);
/* The text lasts until the next call. */
__attribute__((format(printf, 1, 2))) const char *hicupy_cl_say(const char *format, ...);

/* hicupy_opencl_processor.c */

const char *hicupy_cl_choose_as_host(void);
const char *hicupy_cl_run_on_processor(const hicupy_opencl_kernel *kernel, int count, const hicupy_parameter *parameters,
                                       const size_t *threads, const size_t *block, void **event);

/* hicupy_opencl_programs.c */

/* NVIDIA's driver calls rand(), which would change the program's numbers. `setstate` takes the result back. */
char *hicupy_cl_lend_rand(void);
const char *hicupy_cl_build(const char *source, const char *options, const char *name, void **kernel);
const char *hicupy_cl_load(hicupy_opencl_kernel *kernel);

/* hicupy_opencl_memory.c */

#define HICUPY_CL_SEGMENTS 32

typedef struct {
    void *buffer;
    uintptr_t begin;
    size_t bytes;
} hicupy_cl_segment;

extern hicupy_cl_segment hicupy_cl_segments[HICUPY_CL_SEGMENTS];

const hicupy_cl_segment *hicupy_cl_nearest(const void *device);
const char *hicupy_cl_buffer(void **buffer, size_t bytes, const void *contents);
const char *hicupy_cl_allocate(void **device, size_t bytes);
const char *hicupy_cl_release(void *device);
const char *hicupy_cl_upload(void *device, const void *host, size_t width, size_t height, size_t pitch);
const char *hicupy_cl_download(void *host, const void *device, size_t width, size_t height, size_t pitch);
const char *hicupy_cl_clear(void *device, size_t bytes);

/* hicupy_opencl_log.c */

/* The buffer in which a kernel that is about to start can leave what it prints, and why it stopped. */
const char *hicupy_cl_open_log(void **buffer);
/* After the kernels have ended. */
const char *hicupy_cl_read_log(void);

#endif
