/* The GPU, through the CUDA runtime. */
#include "hicupy_internal.h"

#include <cuda_runtime_api.h>
#include <pthread.h>
#include <sched.h>

#define PRINTF_BYTES (64 << 20)
#define WIDEST_PITCH 2147483647

static cudaEvent_t started, stopped;
static int ordinal;

static const char *problem(int error) { return error ? cudaGetErrorString((cudaError_t)error) : NULL; }

static const char *open_device(const char **name)
{
    static struct cudaDeviceProp properties;
    int error = cudaGetDevice(&ordinal);
    if (error == cudaErrorInsufficientDriver) return "no NVIDIA driver is installed, or it is older than the CUDA toolkit";
    if (!error) error = cudaGetDeviceProperties(&properties, ordinal);
    if (!error) error = cudaEventCreate(&started);
    if (!error) error = cudaEventCreate(&stopped);
    if (error) return problem(error);
    /* The default buffer silently drops lines. This fails only if the program's own kernels have printed already. */
    if (cudaDeviceSetLimit(cudaLimitPrintfFifoSize, PRINTF_BYTES)) cudaGetLastError();
    *name = properties.name;
    hicupy_processors = hicupy_resident_blocks = properties.multiProcessorCount;
    return NULL;
}

/* Large transfers. The driver copies pageable memory through one pinned buffer with one thread, and
   that memcpy is the bottleneck. Several threads, each with two buffers, come close to the bus. */

#define MOST_LANES 8
#define CHUNK_BYTES ((size_t)2 << 20)
#define LEAST_STAGED ((size_t)8 << 20)
/* Pinning the buffers pays for itself only after about this much. */
#define WORTH_PINNING ((size_t)96 << 20)

typedef struct {
    pthread_t thread;
    cudaStream_t stream[2];
    char *buffer[2];
    char *host, *device;
    size_t bytes;
    bool to_device;
    int error;
} lane;

static lane lanes[MOST_LANES];
static int lane_count;

static size_t chunk_at(const lane *self, size_t offset)
{
    return self->bytes - offset < CHUNK_BYTES ? self->bytes - offset : CHUNK_BYTES;
}

static void *run_lane(void *argument)
{
    lane *self = argument;
    int error = cudaSetDevice(ordinal);
    /* Two more turns than there are chunks, to drain both buffers. */
    for (size_t offset = 0, turn = 0; !error && offset < self->bytes + 2 * CHUNK_BYTES; offset += CHUNK_BYTES, turn ^= 1) {
        char *buffer = self->buffer[turn];
        if ((error = cudaStreamSynchronize(self->stream[turn]))) break;
        if (!self->to_device && offset >= 2 * CHUNK_BYTES)
            memcpy(self->host + offset - 2 * CHUNK_BYTES, buffer, chunk_at(self, offset - 2 * CHUNK_BYTES));
        if (offset >= self->bytes) continue;
        size_t bytes = chunk_at(self, offset);
        if (self->to_device)
            error = cudaMemcpyAsync(self->device + offset, memcpy(buffer, self->host + offset, bytes), bytes,
                                    cudaMemcpyHostToDevice, self->stream[turn]);
        else
            error = cudaMemcpyAsync(buffer, self->device + offset, bytes, cudaMemcpyDeviceToHost, self->stream[turn]);
    }
    self->error = error;
    return NULL;
}

/* With too little memory to pin, or a single core, transfers simply stay with the driver. */
static void open_lanes(void)
{
    cpu_set_t cores;
    void *pinned;
    int count = sched_getaffinity(0, sizeof cores, &cores) ? 1 : CPU_COUNT(&cores);
    if (count > MOST_LANES) count = MOST_LANES;
    int error = count < 2 || cudaMallocHost(&pinned, 2 * count * CHUNK_BYTES);
    for (int n = 0; !error && n < 2 * count; n++) {
        lanes[n / 2].buffer[n % 2] = (char *)pinned + n * CHUNK_BYTES;
        error = cudaStreamCreate(&lanes[n / 2].stream[n % 2]);
    }
    if (error) cudaGetLastError();
    lane_count = error ? -1 : count;
}

static bool is_staged(const void *host, size_t bytes)
{
    static size_t moved;
    struct cudaPointerAttributes attributes;
    if (bytes < LEAST_STAGED || cudaPointerGetAttributes(&attributes, host) || attributes.type != cudaMemoryTypeUnregistered)
        return false;
    if (!lane_count && (moved += bytes) >= WORTH_PINNING) open_lanes();
    return lane_count > 0;
}

static int copy_staged(char *host, char *device, size_t bytes, bool to_device)
{
    size_t share = hicupy_divide_up(bytes, lane_count * 4096) * 4096;
    bool spawned[MOST_LANES] = {false};
    int error = 0;
    for (int n = lane_count - 1; n >= 0; n--) {
        size_t offset = n * share;
        lanes[n].host = host + offset;
        lanes[n].device = device + offset;
        lanes[n].bytes = bytes - offset < share ? bytes - offset : share;
        lanes[n].to_device = to_device;
        spawned[n] = n && !pthread_create(&lanes[n].thread, NULL, run_lane, &lanes[n]);
        if (!spawned[n]) run_lane(&lanes[n]);
    }
    for (int n = 0; n < lane_count; n++) {
        if (spawned[n]) pthread_join(lanes[n].thread, NULL);
        if (!error) error = lanes[n].error;
    }
    return error;
}

static const char *copy(char *host, char *device, size_t width, size_t height, size_t pitch, bool to_device)
{
    enum cudaMemcpyKind kind = to_device ? cudaMemcpyHostToDevice : cudaMemcpyDeviceToHost;
    char *to = to_device ? device : host, *from = to_device ? host : device;
    int error = 0;
    if (height > 1 && pitch <= WIDEST_PITCH) return problem(cudaMemcpy2D(to, pitch, from, pitch, width, height, kind));
    for (size_t offset = 0; !error && offset < height * pitch; offset += pitch)
        error = is_staged(host, width) ? copy_staged(host + offset, device + offset, width, to_device)
                                       : (int)cudaMemcpy(to + offset, from + offset, width, kind);
    return problem(error);
}

static const char *upload(void *device, const void *host, size_t width, size_t height, size_t pitch)
{
    return copy((char *)host, device, width, height, pitch, true);
}

static const char *download(void *host, const void *device, size_t width, size_t height, size_t pitch)
{
    return copy(host, (char *)device, width, height, pitch, false);
}

static const char *allocate(void **device, size_t bytes) { return problem(cudaMalloc(device, bytes)); }
static const char *release(void *device) { return problem(cudaFree(device)); }
static const char *clear(void *device, size_t bytes) { return problem(cudaMemset(device, 0, bytes)); }
static const char *wait_for_kernels(void) { return problem(cudaStreamSynchronize(0)); }
static const char *start_clock(void) { return problem(cudaEventRecord(started, 0)); }

static const char *prepare(const hicupy_kernel *kernel, long *most_shared)
{
    int error = kernel->prepare(kernel, most_shared);
    if (error == cudaErrorNoKernelImageForDevice) return "it was built for another GPU; build again here, or with --arch";
    return problem(error);
}

static const char *set_constant(const hicupy_kernel *kernel, long offset, const void *device, long bytes)
{
    return problem(kernel->set_constant(kernel, offset, device, bytes));
}

static const char *launch(const hicupy_kernel *kernel, hicupy_dim grid, hicupy_dim block, long shared, int count,
                          const hicupy_parameter *parameters)
{
    void *addresses[count + 1];
    for (int n = 0; n < count; n++) addresses[n] = parameters[n].address;
    return problem(kernel->launch(kernel, grid, block, shared, addresses));
}

static const char *stop_clock(double *ms)
{
    float elapsed = 0;
    int error = cudaEventRecord(stopped, 0);
    if (!error) error = cudaEventSynchronize(stopped);
    if (!error) error = cudaEventElapsedTime(&elapsed, started, stopped);
    *ms = elapsed;
    return problem(error);
}

hicupy_device hicupy_the_device = {"cuda",       open_device, allocate,         release,     upload,    download, clear, prepare,
                                   set_constant, launch,      wait_for_kernels, start_clock, stop_clock};
