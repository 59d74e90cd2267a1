/* The `global` and `constant` directives. */
#include "hicupy_internal.h"

#define CONSTANT_BYTES 65536

static void move_runs(hicupy_site site, hicupy_copy *copy, const hicupy_box *box, char *span, bool to_device)
{
    size_t height = box->rank ? box->count[0] : 1, pitch = box->rank ? box->stride[0] : box->run;
    hicupy_wait();
    double started = hicupy_now_ms();
    for (size_t run = 0; run < hicupy_run_count(box); run += height) {
        uintptr_t address = hicupy_run_at(box, run);
        char *host = span + (address - box->begin), *device = hicupy_on_device(copy, address);
        const char *problem = to_device ? hicupy_the_device.upload(device, host, box->run, height, pitch)
                                        : hicupy_the_device.download(host, device, box->run, height, pitch);
        hicupy_check(site, problem, to_device ? "upload" : "download", copy->section.name);
    }
    hicupy_count_transfer(to_device, box->run * hicupy_run_count(box), hicupy_now_ms() - started);
}

void hicupy_upload(hicupy_site site, hicupy_copy *copy, const hicupy_box *box, const char *span)
{
    move_runs(site, copy, box, (char *)span, true);
    hicupy_note_pointers(copy, box, span);
}

void hicupy_bring_up_to_date(hicupy_site site, hicupy_copy *copy)
{
    if (copy->behind) hicupy_upload(site, copy, &copy->box, (char *)copy->box.begin);
    copy->behind = false;
}

void hicupy_download(hicupy_site site, hicupy_copy *copy, const hicupy_box *box, char *span, bool keep)
{
    hicupy_bring_up_to_date(site, copy);
    if (!copy->slot_count) {
        move_runs(site, copy, box, span, false);
        return;
    }
    char *fetched = hicupy_zeroed(site, 1, box->end - box->begin);
    move_runs(site, copy, box, fetched, false);
    hicupy_restore_pointers(copy, box, fetched, keep ? span : NULL);
    for (size_t run = 0; run < hicupy_run_count(box); run++) {
        size_t offset = hicupy_run_at(box, run) - box->begin;
        /* A table of pointers that has not changed may well be read-only. */
        if (memcmp(span + offset, fetched + offset, box->run)) memcpy(span + offset, fetched + offset, box->run);
    }
    free(fetched);
}

static void copy_in(hicupy_site site, hicupy_copy *copy, const hicupy_box *box)
{
    hicupy_upload(site, copy, box, (char *)box->begin);
    HICUPY_TELL(HICUPY_COPIED_IN, site, copy, box);
}

typedef struct {
    hicupy_kind kind;
    bool upload;
    void (*made)(hicupy_copy *, void *);
    void *context;
    unsigned long parent;
} creation;

static void create_row(hicupy_site site, const hicupy_section *row, void *context)
{
    const creation *how = context;
    /* For one launch, a row that has a copy already keeps it. */
    if (how->kind == HICUPY_IMPLICIT_COPY && hicupy_find((uintptr_t)row->base, 0, HICUPY_ANY_COPY)) return;
    long number = hicupy_row;
    hicupy_copy *copy = hicupy_create_all(site, row, how->kind, how->upload, how->made, how->context);
    copy->parent = how->parent;
    copy->row = number;
}

hicupy_copy *hicupy_create_all(hicupy_site site, const hicupy_section *resolved, hicupy_kind kind, bool upload,
                               void (*made)(hicupy_copy *, void *), void *context)
{
    hicupy_section top = hicupy_top(resolved);
    hicupy_copy *copy = hicupy_create(site, &top, kind);
    HICUPY_TELL(HICUPY_SIZED, site, copy, &copy->box);
    if (upload || top.rank < resolved->rank) copy_in(site, copy, &copy->box);
    if (made) made(copy, context);
    hicupy_each_row(site, resolved, create_row, &(creation){kind, upload, made, context, copy->serial});
    return copy;
}

static void destroy_all(hicupy_site site, hicupy_copy *copy)
{
    for (size_t slot = 0; slot < copy->slot_count; slot++) {
        hicupy_copy *row = copy->slots[slot].host ? hicupy_find(copy->slots[slot].host, 0, copy->kind) : NULL;
        if (row && row->parent == copy->serial) destroy_all(site, row);
    }
    hicupy_destroy(site, copy);
}

/* The copy that holds all of a direct section; NULL if that is empty. */
static hicupy_copy *holder(hicupy_site site, const hicupy_section *direct, const hicupy_box *box, const char *action)
{
    char asked[256], held[256];
    if (!box->run) return NULL;
    hicupy_copy *copy = hicupy_find(box->base, 0, HICUPY_ANY_COPY);
    if (!copy) copy = hicupy_find(box->begin, box->end - box->begin, HICUPY_ANY_COPY);
    if (!copy)
        hicupy_fail(site, "cannot %s %s: '%s' has no device copy; make one with 'global alloc'", action,
                    hicupy_spell(direct, asked, sizeof asked), direct->name);
    for (size_t run = 0; run < hicupy_run_count(box); run++)
        if (!hicupy_box_holds(&copy->box, hicupy_run_at(box, run), box->run))
            hicupy_fail(site, "cannot %s %s: the device copy of '%s' holds only %s", action,
                        hicupy_spell(direct, asked, sizeof asked), direct->name,
                        hicupy_spell(&copy->section, held, sizeof held));
    return copy;
}

static void upload_part(hicupy_site site, const hicupy_section *resolved, void *context)
{
    hicupy_section top = hicupy_top(resolved);
    hicupy_box box = hicupy_box_of(&top);
    hicupy_copy *copy = holder(site, &top, &box, "copy in");
    if (copy) copy_in(site, copy, &box);
    hicupy_each_row(site, resolved, upload_part, context);
}

static void download_part(hicupy_site site, const hicupy_section *resolved, void *context)
{
    hicupy_section top = hicupy_top(resolved);
    hicupy_box box = hicupy_box_of(&top);
    hicupy_copy *copy = holder(site, &top, &box, "copy out");
    if (copy) HICUPY_TELL(HICUPY_FETCHING, site, copy, &box);
    if (copy && (!hicupy_is_sequential || copy->detached)) hicupy_download(site, copy, &box, (char *)box.begin, true);
    if (copy) HICUPY_TELL(HICUPY_COPIED_OUT, site, copy, &box);
    hicupy_each_row(site, resolved, download_part, context);
}

static void clear_part(hicupy_site site, const hicupy_section *resolved, void *context)
{
    hicupy_copy *copy = hicupy_find((uintptr_t)resolved->base, 0, HICUPY_GLOBAL_COPY);
    if (hicupy_top(resolved).rank < resolved->rank) {
        hicupy_each_row(site, resolved, clear_part, context);
        return;
    }
    hicupy_check(site, hicupy_the_device.clear(copy->device, copy->box.end - copy->box.begin), "clear", resolved->name);
    copy->detached = true;
    HICUPY_TELL(HICUPY_CLEARED, site, copy, &copy->box);
}

static void allocate(hicupy_site site, const hicupy_section *resolved, void *context)
{
    (void)context;
    hicupy_create_all(site, resolved, HICUPY_GLOBAL_COPY, false, NULL, NULL);
}

static void upload_constant(hicupy_site site, const hicupy_section *resolved, void *context)
{
    (void)context;
    hicupy_section top = hicupy_top(resolved);
    hicupy_box box = hicupy_box_of(&top);
    hicupy_copy *old = hicupy_find(box.base, 0, HICUPY_ANY_COPY);
    if (old && old->kind == HICUPY_CONSTANT_COPY && old->box.base == box.base) {
        bool plain = !box.rank && !old->box.rank && !old->slots && !resolved->pointers && top.rank == resolved->rank;
        if (plain && old->box.begin == box.begin && old->box.end == box.end) {
            copy_in(site, old, &box);
            return;
        }
        destroy_all(site, old);
    }
    size_t before = hicupy_constant_bytes, bytes = box.run * hicupy_run_count(&box);
    if (before + bytes <= CONSTANT_BYTES) {
        hicupy_create_all(site, resolved, HICUPY_CONSTANT_COPY, true, NULL, NULL);
        bytes = hicupy_constant_bytes - before;
    }
    if (before + bytes > CONSTANT_BYTES)
        hicupy_fail(site, "'%s' needs %zu bytes of constant memory, and %zu of its %d are free; use 'global alloc'",
                    resolved->name, bytes, CONSTANT_BYTES - before, CONSTANT_BYTES);
}

static void run_directive(hicupy_site site, const hicupy_section *section,
                          void (*action)(hicupy_site, const hicupy_section *, void *))
{
    hicupy_enter(site);
    hicupy_section resolved = hicupy_resolve(site, section);
    action(site, &resolved, NULL);
    hicupy_unlock();
}

void hicupy_alloc(hicupy_site site, const hicupy_section *section) { run_directive(site, section, allocate); }
void hicupy_clear(hicupy_site site, const hicupy_section *section) { run_directive(site, section, clear_part); }
void hicupy_copyin(hicupy_site site, const hicupy_section *section) { run_directive(site, section, upload_part); }
void hicupy_copyout(hicupy_site site, const hicupy_section *section) { run_directive(site, section, download_part); }
void hicupy_constant(hicupy_site site, const hicupy_section *section) { run_directive(site, section, upload_constant); }

/* `to` takes the elements in order, whatever the shapes of the two sections. */
typedef struct {
    char *bytes;
    size_t used;
} stream;

static void gather(hicupy_site site, const hicupy_section *resolved, void *context)
{
    stream *packed = context;
    hicupy_section top = hicupy_top(resolved);
    hicupy_box box = hicupy_box_of(&top);
    hicupy_copy *copy = holder(site, &top, &box, "copy out");
    if (copy && top.rank == resolved->rank) {
        char *span = hicupy_zeroed(site, 1, box.end - box.begin);
        HICUPY_TELL(HICUPY_COPIED_TO, site, copy, &box);
        hicupy_download(site, copy, &box, span, false);
        hicupy_pack(&box, span, packed->bytes + packed->used);
        packed->used += box.run * hicupy_run_count(&box);
        free(span);
    }
    hicupy_each_row(site, resolved, gather, context);
}

static void scatter(hicupy_site site, const hicupy_section *resolved, void *context)
{
    stream *packed = context;
    if (hicupy_top(resolved).rank == resolved->rank) {
        hicupy_box box = hicupy_box_of(resolved);
        hicupy_unpack(&box, packed->bytes + packed->used, (char *)box.begin);
        packed->used += box.run * hicupy_run_count(&box);
    }
    hicupy_each_row(site, resolved, scatter, context);
}

static size_t element_count(const hicupy_section *resolved)
{
    size_t count = 1;
    for (const hicupy_range *range = resolved->range; range < resolved->range + resolved->rank; range++)
        count *= range->high < range->low ? 0 : range->high - range->low + 1;
    return count;
}

void hicupy_copyout_to(hicupy_site site, const hicupy_section *section, const hicupy_section *target)
{
    char one[256], other[256];
    hicupy_enter(site);
    hicupy_section from = hicupy_resolve(site, section), to = hicupy_resolve(site, target);
    if (element_count(&from) != element_count(&to))
        hicupy_fail(site, "cannot copy the %zu elements of %s to the %zu of %s", element_count(&from),
                    hicupy_spell(&from, one, sizeof one), element_count(&to), hicupy_spell(&to, other, sizeof other));
    if (!to.base && element_count(&to)) hicupy_fail(site, "'%s' is a null pointer", to.name);
    stream packed = {hicupy_zeroed(site, element_count(&from), from.element), 0};
    gather(site, &from, &packed);
    packed.used = 0;
    scatter(site, &to, &packed);
    free(packed.bytes);
    hicupy_unlock();
}

static void end_copy(hicupy_site site, const hicupy_section *section, hicupy_kind kind)
{
    hicupy_enter(site);
    hicupy_copy *copy = hicupy_find((uintptr_t)section->base, section->element, kind);
    if (!copy)
        hicupy_fail(site, kind == HICUPY_GLOBAL_COPY ? "cannot free '%s': it has no device copy"
                                                     : "cannot remove '%s': it is not in constant memory",
                    section->name);
    destroy_all(site, copy);
    hicupy_unlock();
}

void hicupy_free(hicupy_site site, const hicupy_section *section) { end_copy(site, section, HICUPY_GLOBAL_COPY); }
void hicupy_remove(hicupy_site site, const hicupy_section *section) { end_copy(site, section, HICUPY_CONSTANT_COPY); }
