/* Sections, as strided runs of bytes. */
#include "hicupy_internal.h"

/* Far above any memory, and far enough below 2^63 that sums of offsets cannot wrap. */
#define LARGEST_SPAN 1e17

long hicupy_row;

static bool needs_length(const hicupy_section *section, int d)
{
    const hicupy_range *range = &section->range[d];
    return range->length < 0 && (range->form & HICUPY_WHOLE || (d > 0 && !(range->form & HICUPY_INDIRECT)));
}

static bool lacks_lengths(const hicupy_section *section)
{
    for (int d = 0; d < section->rank; d++)
        if (needs_length(section, d)) return true;
    return false;
}

hicupy_section hicupy_resolve(hicupy_site site, const hicupy_section *section)
{
    hicupy_section resolved = *section;
    if (lacks_lengths(&resolved) && (!hicupy_apply_shape(&resolved) || lacks_lengths(&resolved)))
        hicupy_fail(site, "the extent of '%s' is not known; declare it with '#pragma hicuda shape %s[...]'",
                    section->name, section->name);
    double stride = (double)resolved.element;
    for (int d = resolved.rank - 1; d >= 0; d--) {
        hicupy_range *range = &resolved.range[d];
        if (range->form & HICUPY_POINT) range->high = range->low;
        if (range->length >= 0) {
            if (range->form & HICUPY_WHOLE || range->low < 0) range->low = 0;
            if (range->form & HICUPY_WHOLE || range->high >= range->length) range->high = range->length - 1;
        }
        range->form &= HICUPY_INDIRECT;
        if (range->low <= range->high && (range->high * stride > LARGEST_SPAN || range->low * stride < -LARGEST_SPAN))
            hicupy_fail(site, "the range [%ld:%ld] of '%s' is larger than any memory", range->low, range->high,
                        section->name);
        stride = range->form ? sizeof(void *) : stride * range->length;
    }
    return resolved;
}

hicupy_section hicupy_top(const hicupy_section *resolved)
{
    static const unsigned long one_pointer[] = {1, 0};
    hicupy_section top = *resolved;
    for (top.rank = resolved->rank > 0; top.rank < resolved->rank; top.rank++)
        if (resolved->range[top.rank].form & HICUPY_INDIRECT) {
            top.element = sizeof(void *);
            top.pointers = one_pointer;
            top.type = 0;
            break;
        }
    return top;
}

void hicupy_each_row(hicupy_site site, const hicupy_section *resolved,
                     void (*visit)(hicupy_site, const hicupy_section *, void *), void *context)
{
    hicupy_section top = hicupy_top(resolved), row = *resolved;
    if (top.rank == resolved->rank) return;
    row.rank -= top.rank;
    memcpy(row.range, resolved->range + top.rank, row.rank * sizeof *row.range);
    row.range[0].form = 0;
    hicupy_box box = hicupy_box_of(&top);
    for (size_t run = 0; run < hicupy_run_count(&box); run++)
        for (size_t offset = 0; offset < box.run; offset += sizeof(void *)) {
            void **pointer = (void **)(hicupy_run_at(&box, run) + offset);
            hicupy_row = pointer - (void **)box.base;
            if ((row.base = *pointer)) visit(site, &row, context);
        }
}

hicupy_box hicupy_box_of(const hicupy_section *direct)
{
    uintptr_t base = (uintptr_t)direct->base;
    hicupy_box box = {.base = base, .begin = base, .run = direct->element};
    size_t stride = direct->element, reach = 0;
    bool empty = false, known = true;
    for (int d = direct->rank - 1; d >= 0; d--) {
        const hicupy_range *range = &direct->range[d];
        size_t count = range->high < range->low ? 0 : (size_t)(range->high - range->low) + 1;
        empty |= !count;
        box.begin += range->low * stride;
        reach += (count - 1) * stride;
        if (!box.rank && box.run == stride) {
            box.run *= count;
        } else if (count > 1) {
            box.count[box.rank] = count;
            box.stride[box.rank++] = stride;
        }
        known &= range->length >= 0;
        stride *= range->length;
    }
    box.end = box.begin + reach + direct->element;
    if (empty) box = (hicupy_box){.base = base, .begin = base, .end = base};
    box.array_begin = base < box.begin ? base : box.begin;
    box.array_end = known ? base + stride : base > box.end ? base : box.end;
    return box;
}

size_t hicupy_run_count(const hicupy_box *box)
{
    size_t count = box->run > 0;
    for (int d = 0; d < box->rank; d++) count *= box->count[d];
    return count;
}

uintptr_t hicupy_run_at(const hicupy_box *box, size_t number)
{
    uintptr_t address = box->begin;
    for (int d = 0; d < box->rank; d++) {
        address += number % box->count[d] * box->stride[d];
        number /= box->count[d];
    }
    return address;
}

bool hicupy_box_holds(const hicupy_box *box, uintptr_t begin, size_t bytes)
{
    if (begin < box->begin || begin >= box->end) return false;
    size_t offset = begin - box->begin;
    for (int d = box->rank - 1; d >= 0; d--) {
        if (offset / box->stride[d] >= box->count[d]) return false;
        offset %= box->stride[d];
    }
    return offset < box->run && bytes <= box->run - offset;
}

void hicupy_pack(const hicupy_box *box, const char *span, char *packed)
{
    for (size_t run = 0, runs = hicupy_run_count(box); run < runs; run++)
        memcpy(packed + run * box->run, span + (hicupy_run_at(box, run) - box->begin), box->run);
}

void hicupy_unpack(const hicupy_box *box, const char *packed, char *span)
{
    for (size_t run = 0, runs = hicupy_run_count(box); run < runs; run++)
        memcpy(span + (hicupy_run_at(box, run) - box->begin), packed + run * box->run, box->run);
}

const char *hicupy_spell(const hicupy_section *resolved, char *text, size_t size)
{
    size_t used = snprintf(text, size, "%s", resolved->name);
    for (int d = 0; d < resolved->rank && used < size; d++)
        used += snprintf(text + used, size - used, "[%ld:%ld]", resolved->range[d].low, resolved->range[d].high);
    return text;
}
