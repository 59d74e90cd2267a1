/* Building kernels for the device, each when it is first wanted, and keeping them for later runs. */
#include "hicupy_opencl_internal.h"

#include <limits.h>
#include <sys/stat.h>
#include <unistd.h>

#define NVIDIA_REGISTERS 65536 /* of a multiprocessor */
#define MOST_REGISTERS 255

/* FNV-1a */
typedef unsigned __int128 digest;
#define FIRST_DIGEST ((digest)0x6c62272e07bb0142 << 64 | 0x62b821756295c58d)

static digest mixed(digest sum, const char *bytes, size_t count)
{
    for (size_t n = 0; n < count; n++) sum = (sum ^ (unsigned char)bytes[n]) * ((digest)1 << 88 | 0x13b);
    return sum;
}

static bool find_cached(char *path, const char *source, const char *options)
{
    const hicupy_cl_device *device = &hicupy_cl.device;
    const char *keys[] = {source, options, device->name, device->version, device->driver};
    const char *caches = getenv("XDG_CACHE_HOME"), *home = getenv("HOME");
    digest sum = FIRST_DIGEST;
    for (size_t n = 0; n < sizeof keys / sizeof *keys; n++) sum = mixed(sum, keys[n], strlen(keys[n]) + 1);
    bool told = caches && *caches;
    return (told || home) && snprintf(path, PATH_MAX, "%s%s/hicupy/opencl/%016lx%016lx", told ? caches : home, told ? "" : "/.cache",
                                      (unsigned long)(sum >> 64), (unsigned long)sum) < PATH_MAX;
}

/* A file is a checksum and then the driver's binary. One that is damaged counts as missing. */
static void *read_cached(const char *path)
{
    FILE *file = fopen(path, "rbe");
    struct stat status;
    digest sum;
    void *program = NULL;
    if (!file) return NULL;
    size_t bytes = fstat(fileno(file), &status) ? 0 : (size_t)status.st_size;
    char *binary = malloc(bytes + 1);
    if (binary && fread(&sum, sizeof sum, 1, file) && (bytes = fread(binary, 1, bytes, file)) && mixed(FIRST_DIGEST, binary, bytes) == sum)
        program = hicupy_cl.CreateProgramWithBinary(hicupy_cl.context, 1, &hicupy_cl.device.id, &bytes, (const char **)&binary, NULL, NULL);
    free(binary);
    fclose(file);
    return program;
}

/* A cache that cannot be written is only slower. */
static void write_cached(const char *path, void *program)
{
    char draft[PATH_MAX + 8], *binary = NULL;
    size_t bytes = 0;
    sprintf(draft, "%s.XXXXXX", path);
    for (char *slash = draft; (slash = strchr(slash + 1, '/')); *slash = '/') {
        *slash = 0;
        mkdir(draft, 0700);
    }
    int file = mkstemp(draft);
    if (file < 0) return;
    hicupy_cl.GetProgramInfo(program, CL_PROGRAM_BINARY_SIZES, sizeof bytes, &bytes, NULL);
    bool whole = bytes && (binary = malloc(bytes)) && !hicupy_cl.GetProgramInfo(program, CL_PROGRAM_BINARIES, sizeof binary, &binary, NULL);
    digest sum = mixed(FIRST_DIGEST, binary, whole ? bytes : 0);
    whole = whole && write(file, &sum, sizeof sum) == sizeof sum && write(file, binary, bytes) == (ssize_t)bytes;
    if (close(file) || !whole || rename(draft, path)) unlink(draft);
    free(binary);
}

char *hicupy_cl_lend_rand(void)
{
    static int32_t state[32];
    return initstate(getpid(), (char *)state, sizeof state);
}

static const char *build_log(void *program, int error)
{
    size_t bytes = 0;
    hicupy_cl.GetProgramBuildInfo(program, hicupy_cl.device.id, CL_PROGRAM_BUILD_LOG, 0, NULL, &bytes);
    char *log = calloc(bytes + 1, 1);
    hicupy_cl.GetProgramBuildInfo(program, hicupy_cl.device.id, CL_PROGRAM_BUILD_LOG, bytes, log, NULL);
    const char *problem = hicupy_cl_say("the compiler of %s refused it (OpenCL error %d):\n%s", hicupy_cl.device.name, error, log);
    free(log);
    return problem;
}

static const char *build(const char *source, const char *options, const char *name, void **kernel)
{
    char path[PATH_MAX];
    bool caches = find_cached(path, source, options);
    void *program = caches ? read_cached(path) : NULL;
    int error = 0;
    if (!program || hicupy_cl.BuildProgram(program, 1, &hicupy_cl.device.id, options, NULL, NULL)) {
        program = hicupy_cl.CreateProgramWithSource(hicupy_cl.context, 1, &source, NULL, &error);
        if (error) return hicupy_cl_problem(error);
        if ((error = hicupy_cl.BuildProgram(program, 1, &hicupy_cl.device.id, options, NULL, NULL))) return build_log(program, error);
        if (caches) write_cached(path, program);
    }
    *kernel = hicupy_cl.CreateKernel(program, name, &error);
    hicupy_cl.ReleaseProgram(program);
    return hicupy_cl_problem(error);
}

const char *hicupy_cl_build(const char *source, const char *options, const char *name, void **kernel)
{
    char *programs = hicupy_cl_lend_rand();
    const char *problem = build(source, options, name, kernel);
    setstate(programs);
    return problem;
}

/* OpenCL C 1.2 has no fence across blocks. A processor needs none and NVIDIA has its own, but other devices
   must be asked in a later version. The kernels mean the same in each. */
static const char *language_of(const hicupy_cl_device *device)
{
    if (device->type & CL_DEVICE_TYPE_CPU || device->nvidia_generation) return "1.2";
    return !strncmp(device->language, "OpenCL C 2", 10) ? "2.0" : !strncmp(device->version, "OpenCL 3", 8) ? "3.0" : "1.2";
}

const char *hicupy_cl_load(hicupy_opencl_kernel *kernel)
{
    const hicupy_cl_device *device = &hicupy_cl.device;
    if (kernel->built || kernel->refusal) return kernel->refusal;
    if (kernel->flags & HICUPY_USES_DOUBLE && !device->has_double)
        return hicupy_cl_say("it computes with 'double', and %s lacks cl_khr_fp64; use 'float', also for constants and "
                             "functions, as in 0.5f and sqrtf", device->name);
    if (kernel->flags & HICUPY_USES_LONG_ATOMICS && !device->has_long_atomics)
        return hicupy_cl_say("it updates a 64-bit number atomically, and %s lacks cl_khr_int64_base_atomics; use a 32-bit type",
                             device->name);

    /* Not -cl-fast-relaxed-math, since reductions start from infinity or NaN. */
    const char *maths = kernel->flags & HICUPY_FAST_MATH ? "-cl-unsafe-math-optimizations -cl-denorms-are-zero"
                        : device->rounds_correctly       ? "-cl-fp32-correctly-rounded-divide-sqrt" : "";
    char options[512];
    int length = sprintf(options, "-w -cl-std=CL%s %s%s %s", language_of(device), maths,
                         kernel->flags & HICUPY_UNCONTRACTED ? " -DHICUPY_UNCONTRACTED" : "", kernel->selection);
    if (device->type & CL_DEVICE_TYPE_CPU) length += sprintf(options + length, " -DHICUPY_PROCESSOR");
    if (device->nvidia_generation) {
        int registers = NVIDIA_REGISTERS / ((kernel->most_threads + 127) / 128 * 128 * hicupy_max(kernel->least_blocks, 1)) / 8 * 8;
        length += sprintf(options + length, " -DHICUPY_NVIDIA=%d", (int)device->nvidia_generation);
        if (registers < MOST_REGISTERS) sprintf(options + length, " -cl-nv-maxrregcount=%d", registers);
    }
    const char *problem = hicupy_cl.build(kernel->source, options, kernel->name, &kernel->built);
    if (problem) return kernel->refusal = strdup(problem);
    kernel->built_threads = device->most_threads;
    /* NVIDIA answers 256 for every kernel. There the limit on registers makes the block fit. */
    if (device->nvidia_generation) return NULL;
    return hicupy_cl_problem(hicupy_cl.GetKernelWorkGroupInfo(kernel->built, device->id, CL_KERNEL_WORK_GROUP_SIZE,
                                                              sizeof kernel->built_threads, &kernel->built_threads, NULL));
}
