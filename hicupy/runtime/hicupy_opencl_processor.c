/* Living with a driver that runs kernels on the processor, in threads of the program itself. */
#include "hicupy_opencl_internal.h"

#include <pthread.h>
#include <signal.h>
#include <unistd.h>

#define STACK_BYTES ((size_t)256 << 20)
#define COUNT(array) (sizeof array / sizeof *array)

/* PoCL starts its threads as it is opened, and each must hold the private arrays of a whole block.
   Its compiler also takes over some signals, and would swallow the program's SIGUSR1. */
const char *hicupy_cl_choose_as_host(void)
{
    static const int own[] = {SIGHUP, SIGINT, SIGQUIT, SIGUSR1, SIGUSR2, SIGTERM};
    struct sigaction before[COUNT(own)];
    pthread_attr_t threads;
    size_t usual;
    if (pthread_getattr_default_np(&threads)) return "the host is out of memory";
    for (size_t n = 0; n < COUNT(own); n++) sigaction(own[n], NULL, &before[n]);
    pthread_attr_getstacksize(&threads, &usual);
    pthread_attr_setstacksize(&threads, hicupy_max(usual, STACK_BYTES));
    pthread_setattr_default_np(&threads);

    const char *problem = hicupy_cl_choose();

    pthread_attr_setstacksize(&threads, usual);
    pthread_setattr_default_np(&threads);
    pthread_attr_destroy(&threads);
    for (size_t n = 0; n < COUNT(own); n++) sigaction(own[n], &before[n], NULL);
    return problem;
}

static const hicupy_opencl_kernel *running;

/* It comes in one of the driver's threads, which cannot be brought back. */
static void on_fault(int signal)
{
    (void)signal;
    static int reported;
    while (__atomic_exchange_n(&reported, 1, __ATOMIC_RELAXED)) pause();
    fflush(stdout);
    dprintf(STDERR_FILENO, "%s:%d: error: kernel '%s' failed: an illegal memory access was encountered%s\n", running->site.file,
            running->site.line, running->region, strchr(running->parameters, HICUPY_SEGMENTS) ? HICUPY_POINTER_HINT : "");
    _exit(1);
}

/* It waits for the kernel. PoCL compiles after the launch, and would crash if the program were to exit meanwhile. */
const char *hicupy_cl_run_on_processor(const hicupy_opencl_kernel *kernel, int count, const hicupy_parameter *parameters,
                                       const size_t *threads, const size_t *block, void **event)
{
    static const int faults[] = {SIGSEGV, SIGBUS};
    struct sigaction before[COUNT(faults)];
    running = kernel;
    for (size_t n = 0; n < COUNT(faults); n++) sigaction(faults[n], &(struct sigaction){.sa_handler = on_fault}, &before[n]);
    const char *problem = hicupy_cl.run(kernel->built, count, parameters, threads, block, event);
    if (!problem) problem = hicupy_cl_problem(hicupy_cl.Finish(hicupy_cl.queue));
    for (size_t n = 0; n < COUNT(faults); n++) sigaction(faults[n], &before[n], NULL);
    return problem;
}
