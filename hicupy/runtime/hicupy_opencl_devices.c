/* Finding OpenCL and its devices. With HICUPY_LIST_DEVICES, this is the program behind `hicupy devices`. */
#include "hicupy_opencl_internal.h"

#include <dlfcn.h>
#include <stdarg.h>

#define MOST 64
#define CHOICE "HICUPY_OPENCL_DEVICE"

struct hicupy_cl hicupy_cl;

static hicupy_cl_device devices[MOST];
static unsigned device_count;

const char *hicupy_cl_say(const char *format, ...)
{
    static char *text;
    char *earlier = text; /* it may be among the arguments */
    va_list arguments;
    va_start(arguments, format);
    if (vasprintf(&text, format, arguments) < 0) text = NULL;
    va_end(arguments);
    free(earlier);
    return text ? text : "the host is out of memory";
}

const char *hicupy_cl_problem(int error)
{
    switch (error) {
    case 0: return NULL;
    case -4: case -61: return "out of memory";
    case -6: return "the host is out of memory";
    case -5: case -36: case -9999:
        return hicupy_cl_say("an illegal memory access was made, or the device ran out of resources (OpenCL error %d)", error);
    }
    return hicupy_cl_say("OpenCL error %d", error);
}

static uint64_t number(void *device, unsigned what)
{
    uint64_t value = 0;
    hicupy_cl.GetDeviceInfo(device, what, sizeof value, &value, NULL);
    return value;
}

static char *text(int (*ask)(void *, unsigned, size_t, void *, size_t *), void *owner, unsigned what)
{
    size_t bytes = 0;
    ask(owner, what, 0, NULL, &bytes);
    char *value = calloc(bytes + 1, 1);
    ask(owner, what, bytes, value, NULL);
    return value;
}

static hicupy_cl_device described(void *platform, void *id)
{
    char *extensions = text(hicupy_cl.GetDeviceInfo, id, CL_DEVICE_EXTENSIONS);
    bool is_nvidia = strstr(extensions, "cl_nv_compiler_options");
    hicupy_cl_device device = {
        .id = id,
        .name = text(hicupy_cl.GetDeviceInfo, id, CL_DEVICE_NAME),
        .platform = text(hicupy_cl.GetPlatformInfo, platform, CL_PLATFORM_NAME),
        .version = text(hicupy_cl.GetDeviceInfo, id, CL_DEVICE_VERSION),
        .language = text(hicupy_cl.GetDeviceInfo, id, CL_DEVICE_OPENCL_C_VERSION),
        .driver = text(hicupy_cl.GetDeviceInfo, id, CL_DRIVER_VERSION),
        .type = number(id, CL_DEVICE_TYPE),
        .memory = number(id, CL_DEVICE_GLOBAL_MEM_SIZE),
        .most_allocated = number(id, CL_DEVICE_MAX_MEM_ALLOC_SIZE),
        .local_bytes = number(id, CL_DEVICE_LOCAL_MEM_SIZE),
        .most_threads = number(id, CL_DEVICE_MAX_WORK_GROUP_SIZE),
        .processors = number(id, CL_DEVICE_MAX_COMPUTE_UNITS),
        .nvidia_generation = is_nvidia ? number(id, CL_DEVICE_COMPUTE_CAPABILITY_MAJOR_NV) : 0,
        .has_double = strstr(extensions, "cl_khr_fp64"),
        .has_long_atomics = strstr(extensions, "cl_khr_int64_base_atomics"),
        .rounds_correctly = number(id, CL_DEVICE_SINGLE_FP_CONFIG) & CL_FP_CORRECTLY_ROUNDED,
        .has_host_layout = number(id, CL_DEVICE_ADDRESS_BITS) == 64 && number(id, CL_DEVICE_ENDIAN_LITTLE),
    };
    free(extensions);
    return device;
}

static const char *find_devices(void)
{
    void *loader = dlopen("libOpenCL.so.1", RTLD_NOW), *platforms[MOST], *ids[MOST];
    unsigned platform_count = 0;
    if (!loader) return "the OpenCL loader, libOpenCL.so.1, is not installed (on Debian and Ubuntu: apt install ocl-icd-libopencl1)";
#define F(result, name, ...) \
    if (!(*(void **)&hicupy_cl.name = dlsym(loader, "cl" #name))) return "the OpenCL loader is older than version 1.2";
    HICUPY_CL_FUNCTIONS(F)
#undef F
    hicupy_cl.GetPlatformIDs(MOST, platforms, &platform_count);
    for (unsigned p = 0; p < platform_count && p < MOST; p++) {
        unsigned count = 0;
        hicupy_cl.GetDeviceIDs(platforms[p], CL_DEVICE_TYPE_ANY, MOST, ids, &count);
        for (unsigned n = 0; n < count && device_count < MOST; n++) devices[device_count++] = described(platforms[p], ids[n]);
    }
    if (device_count) return NULL;
    return "no OpenCL device was found (install your GPU's OpenCL driver, or PoCL for the processor: apt install pocl-opencl-icd)";
}

static bool is_named(unsigned n, const char *wanted)
{
    if (*wanted && !wanted[strspn(wanted, "0123456789")]) return strtoul(wanted, NULL, 10) == n;
    return strcasestr(devices[n].name, wanted) || strcasestr(devices[n].platform, wanted);
}

/* Of those that the variable names, the first GPU, or else the first. */
const char *hicupy_cl_choose(void)
{
    const char *problem = find_devices(), *wanted = getenv(CHOICE);
    hicupy_cl_device *chosen = &hicupy_cl.device;
    if (problem) return problem;
    for (unsigned n = 0; n < device_count; n++)
        if (is_named(n, wanted ? wanted : "") && (!chosen->id || devices[n].type & ~chosen->type & CL_DEVICE_TYPE_GPU))
            *chosen = devices[n];
    if (!chosen->id) return hicupy_cl_say("%s is '%s', and no device has that number or name; 'hicupy devices' lists them", CHOICE, wanted);
    return chosen->has_host_layout ? NULL : hicupy_cl_say("%s is not a 64-bit little-endian device", chosen->name);
}

#ifdef HICUPY_LIST_DEVICES
/* What went wrong, or an empty line; then a line for each device. */
int main(void)
{
    const char *problem = hicupy_cl_choose();
    puts(problem ? problem : "");
    for (const hicupy_cl_device *d = devices; d < devices + device_count; d++)
        printf("%s\t%s\t%d\t%d\t%lu\t%lu\t%lu\t%d\t%d\n", d->name, d->platform, d->id == hicupy_cl.device.id,
               !(d->type & CL_DEVICE_TYPE_CPU), d->memory, d->local_bytes, d->most_threads, d->has_double, d->has_long_atomics);
}
#endif
