/* What ends with a C scope or a heap block: shapes, and device copies. */
#include "hicupy_internal.h"

#include <malloc.h>

/* A jump can skip the start of a scope, so its end looks the owner up and never reads it. */
typedef struct {
    const void *owner;
    hicupy_shape shape;
} shape_entry;

static shape_entry *shapes;
static size_t shape_count;

void hicupy_shape_begin(hicupy_site site, hicupy_shape *shape)
{
    for (int d = 0; d < shape->rank; d++)
        if (shape->extent[d] < 0) hicupy_fail(site, "the shape of '%s' has the extent %ld", shape->name, shape->extent[d]);
    hicupy_lock();
    shapes = hicupy_grown(site, shapes, shape_count, sizeof *shapes);
    shapes[shape_count++] = (shape_entry){shape, *shape};
    hicupy_unlock();
}

void hicupy_shape_end(void *shape)
{
    hicupy_lock();
    size_t n = shape_count;
    while (n && shapes[n - 1].owner != shape) n--;
    if (n) memmove(shapes + n - 1, shapes + n, (shape_count-- - n) * sizeof *shapes);
    hicupy_unlock();
}

static uintptr_t block_of(const hicupy_shape *shape)
{
    return shape->follows ? *(const volatile uintptr_t *)shape->pointer : (uintptr_t)shape->pointer;
}

static size_t bytes_of(const hicupy_shape *shape)
{
    size_t bytes = shape->element;
    for (int d = 0; d < shape->rank; d++) bytes *= shape->extent[d];
    return bytes;
}

/* Inner lengths are the shape's last ones, and the first takes up the rest of the block. */
static bool fit(hicupy_section *section, const hicupy_shape *shape)
{
    hicupy_section fitted = *section;
    bool separate = hicupy_top(section).rank < section->rank || !shape->element;
    size_t row = section->element;
    for (int d = section->rank - 1; d >= 0; d--) {
        long *length = &fitted.range[d].length;
        int from = separate ? d : d + shape->rank - section->rank;
        if (*length < 0 && (d || separate)) {
            if (from < 0 || from >= shape->rank || (!separate && shape->element != section->element)) return false;
            *length = shape->extent[from];
        } else if (*length < 0) {
            *length = row ? (long)(bytes_of(shape) / row) : 0;
        }
        row *= *length;
    }
    *section = fitted;
    return true;
}

bool hicupy_apply_shape(hicupy_section *section)
{
    for (size_t n = shape_count; n--;)
        if (block_of(&shapes[n].shape) == (uintptr_t)section->base && fit(section, &shapes[n].shape)) return true;
    return false;
}

bool hicupy_shape_at(uintptr_t address, hicupy_section *section)
{
    for (size_t n = shape_count; n--;) {
        const hicupy_shape *shape = &shapes[n].shape;
        if (shape->element && !shape->holds_pointers && address - block_of(shape) < bytes_of(shape)) {
            hicupy_range all = {(long)(bytes_of(shape) / shape->element), 0, 0, HICUPY_WHOLE};
            *section = (hicupy_section){shape->name, (void *)block_of(shape), shape->element, 1, {all}, .type = shape->type};
            return true;
        }
    }
    return false;
}

long hicupy_extent(hicupy_site site, hicupy_section *section, int dimension)
{
    hicupy_lock();
    long length = hicupy_resolve(site, section).range[dimension].length;
    hicupy_unlock();
    return length;
}

static __thread struct local {
    const volatile void *guard;
    uintptr_t begin;
    size_t size;
} *locals;
static __thread size_t local_count;

void *hicupy_local_begin(const volatile void *guard, const volatile void *variable, unsigned long size)
{
    /* Code that hicupy did not compile may have left a copy at this address. */
    hicupy_forget((uintptr_t)variable, size);
    locals = hicupy_grown((hicupy_site){"hicupy", 0}, locals, local_count, sizeof *locals);
    locals[local_count++] = (struct local){guard, (uintptr_t)variable, size};
    return NULL;
}

void hicupy_local_end(const volatile void *guard)
{
    size_t n = local_count;
    while (n && locals[n - 1].guard != guard) n--;
    /* Those above it were left behind by a longjmp. */
    for (; n && local_count >= n; local_count--) hicupy_forget(locals[local_count - 1].begin, locals[local_count - 1].size);
    if (local_count) return;
    free(locals);
    locals = NULL;
}

void hicupy_forget_block(void *block)
{
    /* The runtime's own blocks come here too. Ending a copy that reaches into one would pull it from under the caller. */
    if (hicupy_holds_lock()) return;
    if (block && (hicupy_has_copies() || hicupy_observer)) hicupy_forget((uintptr_t)block, malloc_usable_size(block));
}

/* Translated programs call these by name; `hicupy cc` has the linker send every call to hicupy_wrap.c. */

void hicupy_host_free(void *block)
{
    hicupy_forget_block(block);
    free(block);
}

void *hicupy_host_realloc(void *block, size_t size)
{
    hicupy_forget_block(block);
    return realloc(block, size);
}
