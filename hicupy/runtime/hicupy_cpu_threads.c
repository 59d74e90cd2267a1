/* A block's threads as coroutines: each runs to its next barrier, in turn. */
#include "hicupy_internal.h"

#include <limits.h>
#include <sys/mman.h>

#include "hicupy_cpu.h"

#define MOST_THREADS 1024
/* A GPU thread has 512 KiB of local memory at most. Only the pages that are touched are real. */
#define STACK_BYTES ((size_t)768 << 10)
#define GUARD_BYTES ((size_t)64 << 10)

static void thread_main(void);

#if defined(__x86_64__) && !defined(HICUPY_PORTABLE_THREADS)

typedef void *context;

/* swapcontext makes a system call at each switch; this saves only what a callee must. */
void hicupy_cpu_switch(context *from, context *to);
__asm__(".text\n.globl hicupy_cpu_switch\n.hidden hicupy_cpu_switch\n.type hicupy_cpu_switch, @function\n"
        "hicupy_cpu_switch:\n"
        "push %rbp; push %rbx; push %r12; push %r13; push %r14; push %r15\n"
        "mov %rsp, (%rdi); mov (%rsi), %rsp\n"
        "pop %r15; pop %r14; pop %r13; pop %r12; pop %rbx; pop %rbp\n"
        "ret\n");

static void start_context(context *self, char *stack, size_t bytes)
{
    void **top = (void **)(stack + bytes);
    top[-2] = (void *)thread_main;
    *self = top - 8;
}

#else

#include <ucontext.h>

typedef ucontext_t context;
#define hicupy_cpu_switch swapcontext

static void start_context(context *self, char *stack, size_t bytes)
{
    getcontext(self);
    self->uc_stack = (stack_t){.ss_sp = stack, .ss_size = bytes};
    makecontext(self, thread_main, 0);
}

#endif

typedef struct coroutine {
    struct coroutine *next; /* a ring of the threads that have not finished */
    hicupy_dim index;
    char *stack;
    context saved;
} coroutine;

static coroutine threads[MOST_THREADS], *current, *before;
static context scheduler;
static void (*body)(void **);
static void **body_parameters;
static unsigned alive, arrived;
static long gathering, agreed;

static void switch_to_next(void)
{
    coroutine *self = current;
    bool new_round = arrived == alive;
    if (new_round) {
        agreed = gathering;
        gathering = LONG_MIN;
        arrived = 0;
    }
    current = self->next;
    hicupy_cpu.thread = current->index;
    if (hicupy_cpu.on_turn) hicupy_cpu.on_turn(new_round);
    if (current != self) hicupy_cpu_switch(&self->saved, &current->saved);
}

static void thread_main(void)
{
    body(body_parameters);
    before->next = current->next;
    if (--alive) switch_to_next();
    hicupy_cpu_switch(&current->saved, &scheduler);
}

void hicupy_cpu_barrier(void)
{
    arrived++;
    before = current;
    switch_to_next();
}

long hicupy_cpu_greatest(long value)
{
    if (value > gathering) gathering = value;
    hicupy_cpu_barrier();
    return agreed;
}

static char *new_stack(void)
{
    char *memory = mmap(NULL, GUARD_BYTES + STACK_BYTES, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
    if (memory == MAP_FAILED || mprotect(memory + GUARD_BYTES, STACK_BYTES, PROT_READ | PROT_WRITE))
        hicupy_cpu_abort("there is no memory for its threads' stacks");
    return memory + GUARD_BYTES;
}

void hicupy_cpu_run_threads(void (*thread)(void **), void **parameters)
{
    hicupy_dim size = hicupy_cpu.threads;
    unsigned count = alive = size.x * size.y * size.z;
    body = thread;
    body_parameters = parameters;
    arrived = 0;
    gathering = LONG_MIN;
    for (unsigned n = 0; n < count; n++) {
        coroutine *self = &threads[n];
        unsigned number = hicupy_cpu.backwards ? count - 1 - n : n;
        if (!self->stack) self->stack = new_stack();
        self->index = (hicupy_dim){number % size.x, number / size.x % size.y, number / size.x / size.y};
        self->next = &threads[n + 1 < count ? n + 1 : 0];
        /* Staggered, or the tops of all the stacks would compete for the same few cache lines. */
        start_context(&self->saved, self->stack, STACK_BYTES - n % 128 * 320);
    }
    before = &threads[count - 1];
    current = threads;
    hicupy_cpu.thread = current->index;
    hicupy_cpu_switch(&scheduler, &current->saved);
}
