/* What a generated launcher calls. */
#include "hicupy_internal.h"

#define MOST_THREADS 1024
#define CONSTANT_BYTES 65536
#define WIDEST_ACCESS 16
#define WORKSPACE_STEP 65536UL

static const long grid_limits[3] = {2147483647, 65535, 65535};

static long product(const hicupy_region *region, const char *space, const long *sizes, int rank)
{
    long total = 1;
    for (int d = 0; d < rank; d++) {
        if (sizes[d] < 0) hicupy_fail(region->site, "kernel '%s' has the negative %s size %ld", region->name, space, sizes[d]);
        total = hicupy_times(total, sizes[d]);
    }
    return total;
}

int hicupy_begin(hicupy_region *region)
{
    long blocks = product(region, "tblock", region->grid, region->grid_rank);
    long threads = product(region, "thread", region->block, region->block_rank);
    if (threads > MOST_THREADS)
        hicupy_fail(region->site, "kernel '%s' asks for %ld threads in a block, and the limit is %d", region->name, threads,
                    MOST_THREADS);
    if (!blocks || !threads) return 0;
    hicupy_enter(region->site);
    hicupy_bind(region);
    return 1;
}

hicupy_parameter hicupy_value_of(hicupy_region *region, int argument)
{
    hicupy_binding *binding = &region->launch->bindings[argument];
    return (hicupy_parameter){binding->value, binding->size, binding->copy ? binding->copy->device : NULL};
}

hicupy_parameter hicupy_bounds_of(hicupy_region *region, int argument)
{
    hicupy_binding *binding = &region->launch->bindings[argument];
    return (hicupy_parameter){&binding->bounds, sizeof binding->bounds};
}

hicupy_parameter hicupy_constant_of(hicupy_region *region, int argument)
{
    hicupy_binding *binding = &region->launch->bindings[argument];
    binding->constant = true;
    return (hicupy_parameter){&binding->constant_offset, sizeof binding->constant_offset};
}

hicupy_parameter hicupy_first_block(hicupy_region *region, int axis)
{
    return (hicupy_parameter){&region->launch->first_block[axis], sizeof(unsigned long)};
}

void *hicupy_bound(hicupy_region *region, int argument) { return region->launch->bindings[argument].value; }

long hicupy_copy_number(hicupy_region *region, int argument)
{
    const hicupy_copy *copy = region->launch->bindings[argument].copy;
    return copy ? (long)copy->serial : 0;
}

int hicupy_share_a_copy(hicupy_region *region, const char *one, const char *other)
{
    const hicupy_binding *first = region->launch->bindings, *end = first + region->argument_count;
    for (const hicupy_binding *a = first; a < end; a++)
        for (const hicupy_binding *b = first; a->copy && a->pointer == one && b < end; b++)
            if (b->pointer == other && b->copy == a->copy) return 1;
    return 0;
}

int hicupy_copy_holds(hicupy_region *region, long number, unsigned long begin, unsigned long end)
{
    for (int n = 0; n < region->argument_count; n++) {
        const hicupy_copy *copy = region->launch->bindings[n].copy;
        if (copy && (long)copy->serial == number)
            return (uintptr_t)copy->device <= begin && begin < end && end <= (uintptr_t)hicupy_on_device(copy, copy->box.end);
    }
    return 0;
}

unsigned long hicupy_copy_bytes(hicupy_region *region, int argument)
{
    const hicupy_copy *copy = region->launch->bindings[argument].copy;
    return copy ? copy->box.end - copy->box.begin : 0;
}

/* Kernels run one after another, so one buffer serves them all. */
static struct workspace {
    void *device;
    size_t bytes;
} *workspaces;
static size_t workspace_count;

char *hicupy_workspace(hicupy_region *region, int slot, unsigned long bytes)
{
    while (workspace_count <= (size_t)slot) {
        workspaces = hicupy_grown(region->site, workspaces, workspace_count, sizeof *workspaces);
        workspaces[workspace_count++] = (struct workspace){NULL, 0};
    }
    struct workspace *kept = &workspaces[slot];
    if (bytes > kept->bytes) {
        hicupy_wait();
        const char *problem = kept->device ? hicupy_the_device.release(kept->device) : NULL;
        kept->bytes = (bytes + WORKSPACE_STEP - 1) & -WORKSPACE_STEP;
        if (!problem) problem = hicupy_the_device.allocate(&kept->device, kept->bytes);
        hicupy_check(region->site, problem, "allocate working memory for kernel", region->name);
    }
    return kept->device;
}

long hicupy_fetch(hicupy_region *region)
{
    long value;
    hicupy_wait();
    hicupy_check(region->site, hicupy_the_device.download(&value, workspaces[0].device, sizeof value, 1, sizeof value),
                 "follow kernel", region->name);
    return value;
}

static size_t alignment_of(const hicupy_copy *copy)
{
    size_t bits = (uintptr_t)copy->device | (copy->box.end - copy->box.begin) | WIDEST_ACCESS;
    return bits & -bits;
}

/* The most aligned go first, so that no padding is needed. */
static void fill_constants(hicupy_region *region, const hicupy_kernel *kernel)
{
    hicupy_binding *bindings = region->launch->bindings, *end = bindings + region->argument_count;
    long used = 0;
    for (size_t alignment = WIDEST_ACCESS; alignment; alignment /= 2)
        for (hicupy_binding *binding = bindings; binding < end; binding++) {
            hicupy_copy *copy = binding->copy;
            if (!binding->constant || !copy || alignment_of(copy) != alignment) continue;
            long bytes = copy->box.end - copy->box.begin;
            if (bytes > CONSTANT_BYTES - used)
                hicupy_fail(region->site, "'%s' does not fit in the constant memory of kernel '%s'", copy->section.name,
                            region->name);
            if (bytes)
                hicupy_check(region->site, hicupy_the_device.set_constant(kernel, used, copy->device, bytes),
                             "fill constant memory with", copy->section.name);
            for (hicupy_binding *sharer = binding; sharer < end; sharer++)
                if (sharer->constant && sharer->copy == copy) {
                    sharer->constant_offset = used + (sharer->pointer - copy->device);
                    sharer->constant = false;
                }
            used += bytes;
        }
}

static unsigned slice(const hicupy_plan *plan, const unsigned long *first, int axis)
{
    long left = plan->grid[axis] - (long)first[axis];
    return left < grid_limits[axis] ? left : grid_limits[axis];
}

int hicupy_fits(const hicupy_kernel *kernel, long threads)
{
    return !hicupy_the_device.fits || hicupy_the_device.fits(kernel, threads);
}

void hicupy_preload(const hicupy_region *region, const hicupy_kernel *kernel)
{
    long most_shared;
    if (hicupy_is_profiling())
        hicupy_check(region->site, hicupy_the_device.prepare(kernel, &most_shared), "load kernel", region->name);
}

void hicupy_start(hicupy_region *region, const hicupy_plan *plan)
{
    const hicupy_device *device = &hicupy_the_device;
    hicupy_site site = region->site;
    bool timed = hicupy_is_profiling() && !region->launch->started;
    long most_shared;
    if (timed) hicupy_wait();
    hicupy_check(site, device->prepare(plan->kernel, &most_shared), "load kernel", region->name);
    long shared = plan->shared_bytes == HICUPY_ALL_SHARED ? most_shared : plan->shared_bytes;
    if (shared > most_shared)
        hicupy_fail(site, "kernel '%s' needs %ld bytes of shared memory for %s, and a block gets %ld", region->name, shared,
                    plan->tiles, most_shared);
    fill_constants(region, plan->kernel);
    if (region->options & HICUPY_PRINTS) fflush(stdout);
    if (timed) hicupy_check(site, device->start_clock(), "time kernel", region->name);

    hicupy_dim block = {plan->block[0], plan->block[1], plan->block[2]};
    unsigned long *first = region->launch->first_block;
    for (first[2] = 0; (long)first[2] < plan->grid[2]; first[2] += grid_limits[2])
        for (first[1] = 0; (long)first[1] < plan->grid[1]; first[1] += grid_limits[1])
            for (first[0] = 0; (long)first[0] < plan->grid[0]; first[0] += grid_limits[0]) {
                hicupy_dim grid = {slice(plan, first, 0), slice(plan, first, 1), slice(plan, first, 2)};
                const char *problem = device->launch(plan->kernel, grid, block, shared, plan->parameter_count, plan->parameters);
                if (problem) hicupy_wait();
                hicupy_check(site, problem, "launch kernel", region->name);
            }
    hicupy_note_running(region);
    region->launch->started = true;
}

static void stop_clock(hicupy_region *region)
{
    double ms = 0;
    const char *problem = region->launch->started ? hicupy_the_device.stop_clock(&ms) : NULL;
    hicupy_wait();
    hicupy_check(region->site, problem, "time kernel", region->name);
    hicupy_count_launch(region, ms);
}

void hicupy_end(hicupy_region *region)
{
    if (hicupy_is_profiling()) stop_clock(region);
    if (!(region->options & HICUPY_NOWAIT) || region->options & HICUPY_PRINTS) hicupy_wait();
    if (region->options & HICUPY_PRINTS) fflush(stdout);
    hicupy_unbind(region);
    hicupy_unlock();
}
