/* Finds, or makes for one launch, the device copy of each of a kernel's arguments. */
#include "hicupy_internal.h"

void hicupy_join(hicupy_region *region, hicupy_copy *copy, bool written)
{
    hicupy_launch *launch = region->launch;
    if (copy->seen_in != launch->number) {
        copy->seen_in = launch->number;
        copy->written = false;
        launch->copies = hicupy_grown(region->site, launch->copies, launch->copy_count, sizeof *launch->copies);
        launch->copies[launch->copy_count++] = copy;
    }
    copy->written |= written;
}

static void join_quietly(hicupy_copy *copy, void *region) { hicupy_join(region, copy, false); }

hicupy_copy *hicupy_copy_implicitly(hicupy_region *region, const hicupy_section *section, bool written)
{
    hicupy_section resolved = hicupy_resolve(region->site, section);
    hicupy_copy *copy = hicupy_create_all(region->site, &resolved, HICUPY_IMPLICIT_COPY, true, join_quietly, region);
    copy->written = written;
    return copy;
}

static bool has_lengths(const hicupy_section *section)
{
    for (int d = 0; d < section->rank; d++)
        if (section->range[d].length < 0) return false;
    return true;
}

/* The whole of what an argument stands for, if a declaration or a shape tells. */
static bool whole_of(const hicupy_argument *argument, hicupy_section *whole)
{
    *whole = argument->section;
    if (!whole->element) return hicupy_shape_at((uintptr_t)whole->base, whole);
    if (has_lengths(whole) || hicupy_apply_shape(whole) || hicupy_shape_at((uintptr_t)whole->base, whole)) return true;
    whole->rank = 0;
    return argument->use & HICUPY_SINGLE;
}

static size_t bytes_of(hicupy_site site, const hicupy_section *whole)
{
    hicupy_section resolved = hicupy_resolve(site, whole), top = hicupy_top(&resolved);
    hicupy_box box = hicupy_box_of(&top);
    return box.end - box.begin;
}

typedef struct {
    int argument;
    hicupy_section section;
    uintptr_t begin, end;
} wanted_copy;

static int by_address(const void *one, const void *other)
{
    const wanted_copy *a = one, *b = other;
    return a->begin != b->begin ? (a->begin < b->begin ? -1 : 1) : a->end > b->end ? -1 : a->end < b->end;
}

/* Arguments that overlap on the host must overlap on the device, so they get one copy. */
static void copy_implicitly(hicupy_region *region, wanted_copy *wanted, int count)
{
    qsort(wanted, count, sizeof *wanted, by_address);
    for (int first = 0, next; first < count; first = next) {
        wanted_copy all = wanted[first];
        for (next = first + 1; next < count && wanted[next].begin < all.end; next++)
            if (wanted[next].end > all.end) all.end = wanted[next].end;
        if (all.end > wanted[first].end) {
            size_t bytes = all.end - all.begin;
            if (bytes % all.section.element || hicupy_top(&all.section).rank < all.section.rank)
                hicupy_fail(region->site, "'%s' overlaps another array of kernel '%s'; give them one copy with 'global alloc'",
                            all.section.name, region->name);
            all.section.rank = 1;
            all.section.range[0] = (hicupy_range){(long)(bytes / all.section.element), 0, 0, HICUPY_WHOLE};
        }
        hicupy_copy *copy = hicupy_copy_implicitly(region, &all.section, false);
        for (int n = first; n < next; n++) region->launch->bindings[wanted[n].argument].copy = copy;
    }
}

static void find_copies(hicupy_region *region)
{
    wanted_copy *wanted = hicupy_zeroed(region->site, region->argument_count, sizeof *wanted);
    int count = 0;
    for (int n = 0; n < region->argument_count; n++) {
        const hicupy_argument *argument = &region->arguments[n];
        uintptr_t base = (uintptr_t)argument->section.base;
        hicupy_section whole;
        if (!base || !(argument->use & (HICUPY_POINTER | HICUPY_OBJECT)) || argument->use & HICUPY_COMPARED) continue;
        hicupy_copy **copy = &region->launch->bindings[n].copy;
        if ((*copy = hicupy_find(base, 0, HICUPY_ANY_COPY)) || !whole_of(argument, &whole)) continue;
        uintptr_t begin = (uintptr_t)whole.base;
        size_t bytes = bytes_of(region->site, &whole);
        if (!(*copy = hicupy_find(begin, bytes, HICUPY_ANY_COPY)) && !(argument->use & HICUPY_RESULT))
            wanted[count++] = (wanted_copy){n, whole, begin, begin + bytes};
    }
    copy_implicitly(region, wanted, count);
    free(wanted);
}

static void bind_memory(hicupy_region *region, const hicupy_argument *argument, hicupy_binding *binding)
{
    const hicupy_section *section = &argument->section;
    const char *name = section->name;
    uintptr_t base = (uintptr_t)section->base;
    hicupy_copy *copy = binding->copy ? binding->copy : hicupy_find(base, 0, HICUPY_ANY_COPY);
    if (argument->use & HICUPY_RESULT && (!copy || copy->kind == HICUPY_IMPLICIT_COPY) && !(copy && copy->section.rank))
        hicupy_fail(region->site, "kernel '%s' writes '%s', which is read afterwards and has no device copy; use "
                    "'global alloc %s copyin' and 'global copyout %s' (a sum over iterations is a reduction)",
                    region->name, name, name, name);
    if (!copy)
        hicupy_fail(region->site, "kernel '%s' uses '%s', which has no device copy and no known extent; declare one "
                    "with '#pragma hicuda shape %s[...]', or use 'global alloc'", region->name, name, name);
    if ((!section->rank || argument->use & HICUPY_SINGLE) && !copy->section.rank &&
        !hicupy_box_holds(&copy->box, base, section->element))
        hicupy_fail(region->site, "kernel '%s' uses '%s' as a whole, and only '%s' has a device copy", region->name, name,
                    copy->section.name);
    if (argument->use & HICUPY_WRITTEN && copy->kind == HICUPY_CONSTANT_COPY)
        hicupy_fail(region->site, "kernel '%s' writes '%s', which is in constant memory", region->name, name);
    hicupy_join(region, copy, argument->use & HICUPY_WRITTEN && !(argument->use & HICUPY_READ_ONLY));
    binding->copy = copy;
    binding->pointer = hicupy_on_device(copy, base);
    binding->bounds.begin = copy->device;
    binding->bounds.bytes = copy->box.end - copy->box.begin;
}

/* The end of one array may be the start of the next, so prefer an array that the kernel does use. */
static void bind_compared(hicupy_region *region, const hicupy_argument *argument, hicupy_binding *binding)
{
    uintptr_t base = (uintptr_t)argument->section.base;
    hicupy_copy *copy = NULL;
    for (int n = 0; n < region->argument_count; n++) {
        hicupy_copy *used = region->launch->bindings[n].copy;
        if (used && used->box.array_begin <= base && base <= used->box.array_end)
            if (!copy || base == used->box.array_end) copy = used;
    }
    if (!copy && (copy = hicupy_find(base, 0, HICUPY_ANY_COPY))) hicupy_join(region, copy, false);
    binding->pointer = copy ? hicupy_on_device(copy, base) : (char *)base;
}

static void bind_value(hicupy_region *region, const hicupy_argument *argument, hicupy_binding *binding)
{
    const hicupy_section *section = &argument->section;
    uintptr_t base = (uintptr_t)section->base;
    char *value = binding->value = hicupy_zeroed(region->site, 1, binding->size = section->element);
    if (!base) return; /* a member behind a null pointer, which the kernel cannot rightly read */
    hicupy_copy *copy = argument->use & HICUPY_FINDABLE ? hicupy_find(base, section->element, HICUPY_ANY_COPY) : NULL;
    if (copy && copy->kind != HICUPY_IMPLICIT_COPY && hicupy_box_holds(&copy->box, base, section->element)) {
        hicupy_box box = hicupy_box_of(section);
        hicupy_download(region->site, copy, &box, value, false);
        if (hicupy_is_sequential) hicupy_join(region, copy, false);
    } else {
        memcpy(value, (const void *)base, section->element);
    }
    hicupy_patch_value(region, section, value);
}

/* A value is taken at the launch, so it would miss what the kernel writes under another name. */
static void check_aliases(const hicupy_region *region, const hicupy_argument *value)
{
    for (const hicupy_argument *cell = region->arguments; cell < region->arguments + region->argument_count; cell++)
        if (cell->use & HICUPY_RESULT && cell->section.base == value->section.base)
            hicupy_fail(region->site, "kernel '%s' writes '%s' and reads '%s', which are the same variable; use one name",
                        region->name, cell->section.name, value->section.name);
}

void hicupy_bind(hicupy_region *region)
{
    static unsigned long launches;
    hicupy_launch *launch = region->launch = hicupy_zeroed(region->site, 1, sizeof *launch);
    launch->number = ++launches;
    launch->bindings = hicupy_zeroed(region->site, region->argument_count, sizeof *launch->bindings);
    find_copies(region);
    for (int n = 0; n < region->argument_count; n++) {
        const hicupy_argument *argument = &region->arguments[n];
        hicupy_binding *binding = &launch->bindings[n];
        binding->value = &binding->pointer;
        binding->size = sizeof binding->pointer;
        if (argument->use & HICUPY_IMMEDIATE) {
            binding->pointer = (char *)argument->section.base;
        } else if (argument->use & HICUPY_VALUE) {
            check_aliases(region, argument);
            bind_value(region, argument, binding);
        } else if (argument->section.base && !(argument->use & HICUPY_COMPARED)) {
            bind_memory(region, argument, binding);
        }
    }
    for (int n = 0; n < region->argument_count; n++)
        if (region->arguments[n].use & HICUPY_COMPARED && region->arguments[n].section.base)
            bind_compared(region, &region->arguments[n], &launch->bindings[n]);
    /* Patching one copy may add others to the list. */
    for (size_t n = 0; n < launch->copy_count; n++) hicupy_patch(region, launch->copies[n]);
}

void hicupy_unbind(hicupy_region *region)
{
    hicupy_launch *launch = region->launch;
    for (size_t n = 0; n < launch->copy_count; n++) {
        hicupy_copy *copy = launch->copies[n];
        if (copy->kind == HICUPY_IMPLICIT_COPY && copy->written && !hicupy_is_sequential)
            hicupy_download(region->site, copy, &copy->box, (char *)copy->box.begin, true);
    }
    for (size_t n = 0; n < launch->copy_count; n++)
        if (launch->copies[n]->kind == HICUPY_IMPLICIT_COPY) hicupy_destroy(region->site, launch->copies[n]);
    for (int n = 0; n < region->argument_count; n++)
        if (region->arguments[n].use & HICUPY_VALUE) free(launch->bindings[n].value);
    free(launch->bindings);
    free(launch->copies);
    free(launch);
}
