/* The cpu back end's device: memory of its own, and an H100's limits. */
#include "hicupy_internal.h"

#include <setjmp.h>
#include <signal.h>
#include <unistd.h>

#include "hicupy_cpu.h"

#define MEMORY_BYTES ((size_t)80 << 30)
#define ALIGNMENT 256
/* Around each allocation, so that a small overrun does not damage the host's heap. */
#define MARGIN 1024
/* As a float or a double this is a large number, and as a pointer it leads nowhere. */
#define UNDEFINED_BYTE 0x7b

struct hicupy_cpu_state hicupy_cpu;
char hicupy_cpu_shared[HICUPY_CPU_SHARED_BYTES] __attribute__((aligned(ALIGNMENT)));

static sigjmp_buf escape;
static __thread bool in_kernel;
static const char *failure;
static double clock_started;

static const int faults[] = {SIGSEGV, SIGBUS, SIGFPE};
#define FAULT_COUNT (sizeof faults / sizeof *faults)
static struct sigaction previous[FAULT_COUNT];

static const char *open_device(const char **name)
{
    *name = "the host's processor";
    return NULL;
}

static const char *allocate(void **device, size_t bytes)
{
    size_t physical = (size_t)sysconf(_SC_PHYS_PAGES) * (size_t)sysconf(_SC_PAGESIZE);
    if (bytes > MEMORY_BYTES || bytes > physical || posix_memalign(device, ALIGNMENT, bytes + 2 * MARGIN)) return "out of memory";
    *device = (char *)memset(*device, UNDEFINED_BYTE, bytes + 2 * MARGIN) + MARGIN;
    return NULL;
}

static const char *release(void *device)
{
    free((char *)device - MARGIN);
    return NULL;
}

static const char *copy(void *to, const void *from, size_t width, size_t height, size_t pitch)
{
    for (size_t row = 0; row < height; row++) memcpy((char *)to + row * pitch, (const char *)from + row * pitch, width);
    return NULL;
}

static const char *clear(void *device, size_t bytes)
{
    memset(device, 0, bytes);
    return NULL;
}

static const char *prepare(const hicupy_kernel *kernel, long *most_shared)
{
    (void)kernel;
    *most_shared = HICUPY_CPU_SHARED_BYTES;
    return NULL;
}

static const char *set_constant(const hicupy_kernel *kernel, long offset, const void *device, long bytes)
{
    return copy((char *)kernel->constants + offset, device, bytes, 1, bytes);
}

void hicupy_cpu_run_backwards(void) { hicupy_cpu.backwards = 1; }

void hicupy_cpu_abort(const char *problem)
{
    failure = problem;
    siglongjmp(escape, 1);
}

static void on_fault(int signal)
{
    if (in_kernel) hicupy_cpu_abort(signal == SIGFPE ? "an integer was divided by zero" : "an illegal memory access was encountered");
    /* Another thread faulted. It will again, under the program's own handler. */
    for (size_t n = 0; n < FAULT_COUNT; n++) sigaction(faults[n], &previous[n], NULL);
}

static void run_blocks(const hicupy_kernel *kernel, hicupy_dim grid, void **parameters)
{
    void (*run_block)(void **) = (void (*)(void **))kernel->function;
    for (unsigned z = 0; z < grid.z; z++)
        for (unsigned y = 0; y < grid.y; y++)
            for (unsigned x = 0; x < grid.x; x++) {
                hicupy_cpu.block = hicupy_cpu.backwards ? (hicupy_dim){grid.x - 1 - x, grid.y - 1 - y, grid.z - 1 - z}
                                                        : (hicupy_dim){x, y, z};
                run_block(parameters);
            }
}

/* As on a GPU, a fault is reported by the next wait. */
static const char *launch(const hicupy_kernel *kernel, hicupy_dim grid, hicupy_dim block, long shared, int count,
                          const hicupy_parameter *parameters)
{
    static char handler_stack[1 << 16];
    stack_t own = {.ss_sp = handler_stack, .ss_size = sizeof handler_stack}, theirs;
    struct sigaction action = {.sa_handler = on_fault, .sa_flags = SA_ONSTACK | SA_NODEFER};
    void *addresses[count + 1];
    if (failure) return NULL;
    for (int n = 0; n < count; n++) addresses[n] = parameters[n].address;
    hicupy_cpu.threads = block;
    hicupy_cpu.blocks = grid;
    hicupy_cpu.shared_bytes = shared;
    hicupy_cpu.grid_arrivals = 0;
    sigaltstack(&own, &theirs);
    for (size_t n = 0; n < FAULT_COUNT; n++) sigaction(faults[n], &action, &previous[n]);
    in_kernel = true;
    if (!sigsetjmp(escape, 0)) run_blocks(kernel, grid, addresses);
    in_kernel = false;
    for (size_t n = 0; n < FAULT_COUNT; n++) sigaction(faults[n], &previous[n], NULL);
    sigaltstack(&theirs, NULL);
    return NULL;
}

static const char *wait_for_kernels(void) { return failure; }

static const char *start_clock(void)
{
    clock_started = hicupy_now_ms();
    return NULL;
}

static const char *stop_clock(double *ms)
{
    *ms = hicupy_now_ms() - clock_started;
    return NULL;
}

hicupy_device hicupy_the_device = {"cpu",        open_device, allocate,         release,     copy,      copy, clear, prepare,
                                   set_constant, launch,      wait_for_kernels, start_clock, stop_clock};
