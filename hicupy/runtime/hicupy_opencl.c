/* An OpenCL device: opening it, and launching kernels within its limits. */
#include "hicupy_opencl_internal.h"

#define CONSTANT_BYTES 65536
#define LOCAL_ALIGNMENT 16
#define SPARE_LOCAL_BYTES 64 /* drivers keep a few for themselves */
#define MOST_TIMED 256

static hicupy_opencl_kernel *code_of(const hicupy_kernel *kernel) { return (hicupy_opencl_kernel *)kernel->function; }

static const char *run(void *kernel, int count, const hicupy_parameter *parameters, const size_t *threads, const size_t *block,
                       void **event)
{
    int error = 0;
    for (int n = 0; !error && n < count; n++) error = hicupy_cl.SetKernelArg(kernel, n, parameters[n].size, parameters[n].address);
    if (!error) error = hicupy_cl.EnqueueNDRangeKernel(hicupy_cl.queue, kernel, 3, NULL, threads, block, 0, NULL, event);
    return hicupy_cl_problem(error ? error : hicupy_cl.Flush(hicupy_cl.queue));
}

static const char *open_queue(const char **name)
{
    const hicupy_cl_device *device = &hicupy_cl.device;
    const char *problem = hicupy_cl_choose_as_host();
    int error;
    if (problem) return problem;
    hicupy_cl.context = hicupy_cl.CreateContext(NULL, 1, &hicupy_cl.device.id, NULL, NULL, &error);
    if (!error)
        hicupy_cl.queue = hicupy_cl.CreateCommandQueue(hicupy_cl.context, device->id, hicupy_is_profiling() ? CL_QUEUE_PROFILING_ENABLE : 0, &error);
    if (error) return hicupy_cl_problem(error);
    hicupy_cl.build = hicupy_cl_build;
    hicupy_cl.run = run;
    hicupy_processors = device->processors;
    hicupy_most_threads = hicupy_min(device->most_threads, (uint64_t)hicupy_most_threads);
    *name = device->name;
    return NULL;
}

static const char *open_device(const char **name)
{
    char *programs = hicupy_cl_lend_rand();
    const char *problem = open_queue(name);
    setstate(programs);
    return problem;
}

/* Limits */

static long scratch_bytes(const hicupy_opencl_kernel *code, long threads)
{
    return (hicupy_max(code->scratch_bytes, threads * code->scratch_bytes_each) + LOCAL_ALIGNMENT - 1) & -LOCAL_ALIGNMENT;
}

/* What is left for the tiles that are laid out at the launch. */
static long local_room(const hicupy_opencl_kernel *code, long threads)
{
    return (long)hicupy_cl.device.local_bytes - SPARE_LOCAL_BYTES - code->local_bytes - scratch_bytes(code, threads);
}

static const char *check_limits(hicupy_opencl_kernel *code, long threads)
{
    const hicupy_cl_device *device = &hicupy_cl.device;
    if (local_room(code, threads) < 0)
        return hicupy_cl_say("it needs %ld bytes of shared memory, and a block of %s gets %lu",
                             (long)device->local_bytes - local_room(code, threads), device->name, device->local_bytes);
    const char *problem = threads <= hicupy_most_threads ? hicupy_cl_load(code) : NULL;
    long most = code->built ? (long)code->built_threads : hicupy_most_threads;
    if (problem || threads <= most) return problem;
    return hicupy_cl_say("it asks for %ld threads in a block, and the limit on %s is %ld", threads, device->name, most);
}

static bool fits(const hicupy_kernel *kernel, long threads) { return !check_limits(code_of(kernel), threads); }

/* The kernel is built by its first launch, which knows the size of the block. */
static const char *prepare(const hicupy_kernel *kernel, long *most_shared)
{
    const hicupy_opencl_kernel *code = code_of(kernel);
    *most_shared = hicupy_max(0L, local_room(code, code->most_threads)) & -LOCAL_ALIGNMENT;
    return NULL;
}

static const char *wait_for_kernels(void)
{
    const char *problem = hicupy_cl_problem(hicupy_cl.Finish(hicupy_cl.queue));
    return problem ? problem : hicupy_cl_read_log();
}

/* The clock adds up the launches' own times, since a kernel may be built between two of them. */

static void *timed[MOST_TIMED];
static int timed_count;
static bool is_timing;
static double elapsed_ms;

static const char *add_times(void)
{
    int error = hicupy_cl.Finish(hicupy_cl.queue);
    while (!error && timed_count) {
        uint64_t start = 0, end = 0;
        void *event = timed[--timed_count];
        error = hicupy_cl.GetEventProfilingInfo(event, CL_PROFILING_COMMAND_START, sizeof start, &start, NULL);
        if (!error) error = hicupy_cl.GetEventProfilingInfo(event, CL_PROFILING_COMMAND_END, sizeof end, &end, NULL);
        elapsed_ms += (end - start) / 1e6;
        hicupy_cl.ReleaseEvent(event);
    }
    return hicupy_cl_problem(error);
}

static const char *start_clock(void)
{
    is_timing = true;
    elapsed_ms = 0;
    return NULL;
}

static const char *stop_clock(double *ms)
{
    const char *problem = add_times();
    is_timing = false;
    *ms = elapsed_ms;
    return problem;
}

/* Launches */

static void *constants;

static const char *open_constants(void) { return constants ? NULL : hicupy_cl_buffer(&constants, CONSTANT_BYTES, NULL); }

static const char *set_constant(const hicupy_kernel *kernel, long offset, const void *device, long bytes)
{
    (void)kernel;
    const hicupy_cl_segment *segment = hicupy_cl_nearest(device);
    const char *problem = open_constants();
    if (problem) return problem;
    return hicupy_cl_problem(
        hicupy_cl.EnqueueCopyBuffer(hicupy_cl.queue, segment->buffer, constants, (uintptr_t)device - segment->begin, offset, bytes, 0, NULL, NULL));
}

/* Every kernel leaves its counters at 0, so one buffer serves them all. */
static const char *open_counters(void **buffer, long bytes)
{
    static void *counters;
    static long held;
    const char *problem = NULL;
    if (bytes > held) {
        char *zeros = calloc(bytes, 1);
        if (counters) hicupy_cl.ReleaseMemObject(counters);
        problem = zeros ? hicupy_cl_buffer(&counters, held = bytes, zeros) : "the host is out of memory";
        free(zeros);
    }
    *buffer = counters;
    return problem;
}

typedef struct {
    hicupy_parameter *items;
    uintptr_t *words; /* what the items of one word lead to */
    int count;
} argument_list;

static void **add_word(argument_list *list, uintptr_t word)
{
    list->words[list->count] = word;
    list->items[list->count] = (hicupy_parameter){&list->words[list->count], sizeof word};
    return (void **)&list->words[list->count++];
}

static void add_local(argument_list *list, long bytes)
{
    list->items[list->count++] = (hicupy_parameter){NULL, hicupy_max(bytes, (long)LOCAL_ALIGNMENT)};
}

static void add_pointer(argument_list *list, const hicupy_parameter *given)
{
    const char *pointer = *(char **)given->address;
    const hicupy_cl_segment *segment = hicupy_cl_nearest(given->within ? given->within : pointer);
    add_word(list, pointer ? (uintptr_t)segment->buffer : 0);
    add_word(list, pointer ? (uintptr_t)pointer - segment->begin : 0);
}

static void add_segments(argument_list *list)
{
    uintptr_t sum = 0;
    for (int n = 0; n < HICUPY_CL_SEGMENTS; n++) {
        add_word(list, (uintptr_t)hicupy_cl_segments[n].buffer);
        sum += hicupy_cl_segments[n].begin;
    }
    add_word(list, sum);
}

static const char *launch(const hicupy_kernel *kernel, hicupy_dim grid, hicupy_dim block, long shared, int count,
                          const hicupy_parameter *given)
{
    hicupy_opencl_kernel *code = code_of(kernel);
    const long threads = (long)block.x * block.y * block.z;
    const size_t room = 3 * strlen(code->parameters) + HICUPY_CL_SEGMENTS;
    hicupy_parameter items[room];
    uintptr_t words[room];
    argument_list list = {items, words, 0};
    void **values[count + 1];
    int value_count = 0;
    const char *problem = check_limits(code, threads);
    if (!problem && timed_count == MOST_TIMED) problem = add_times();
    const bool fills = code->kept_bytes && !code->kept;
    if (!problem && fills) problem = hicupy_cl_allocate(&code->kept, code->kept_bytes);
    for (const char *letter = code->parameters; !problem && *letter; letter++)
        switch (*letter) {
        case HICUPY_AS_VALUE: items[list.count++] = *given++; break;
        case HICUPY_AS_POINTER: add_pointer(&list, given++); break;
        case HICUPY_AS_BUFFER:
            problem = hicupy_cl_buffer(values[value_count++] = add_word(&list, 0), given->size, given->address);
            given++;
            break;
        case HICUPY_CONSTANTS:
            problem = open_constants();
            add_word(&list, (uintptr_t)constants);
            break;
        case HICUPY_TILES:
            add_local(&list, shared);
            add_word(&list, shared);
            break;
        case HICUPY_SCRATCH: add_local(&list, scratch_bytes(code, threads)); break;
        case HICUPY_COUNTERS: problem = open_counters(add_word(&list, 0), code->counter_bytes); break;
        case HICUPY_LOG: problem = hicupy_cl_open_log(add_word(&list, 0)); break;
        case HICUPY_KEPT:
            add_pointer(&list, &(hicupy_parameter){&code->kept, sizeof code->kept});
            add_word(&list, fills);
            break;
        case HICUPY_SEGMENTS: add_segments(&list); break;
        }
    if (problem) return problem;

    const size_t sizes[] = {block.x, block.y, block.z}, all[] = {sizes[0] * grid.x, sizes[1] * grid.y, sizes[2] * grid.z};
    void **event = is_timing ? &timed[timed_count] : NULL;
    problem = hicupy_cl.device.type & CL_DEVICE_TYPE_CPU ? hicupy_cl_run_on_processor(code, list.count, items, all, sizes, event)
                                                         : hicupy_cl.run(code->built, list.count, items, all, sizes, event);
    timed_count += is_timing && !problem;
    while (value_count) hicupy_cl.ReleaseMemObject(*values[--value_count]);
    return problem;
}

hicupy_device hicupy_the_device = {"opencl",           open_device,     hicupy_cl_allocate, hicupy_cl_release, hicupy_cl_upload,
                                   hicupy_cl_download, hicupy_cl_clear, prepare,            set_constant,      launch,
                                   wait_for_kernels,   start_clock,     stop_clock,         fits};
