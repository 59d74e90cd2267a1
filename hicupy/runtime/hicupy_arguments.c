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

bool hicupy_whole_of(const hicupy_argument *argument, hicupy_section *whole)
{
    *whole = argument->section;
    if (!whole->element) return hicupy_shape_at((uintptr_t)whole->base, whole);
    if (argument->use & HICUPY_PART) whole->range[0].form = HICUPY_WHOLE;
    if (has_lengths(whole) || hicupy_apply_shape(whole) || hicupy_shape_at((uintptr_t)whole->base, whole)) return true;
    if (argument->use & HICUPY_PART) {
        hicupy_range *range = whole->range;
        long stride = (long)whole->element;
        for (int d = 1; d < whole->rank; d++) stride *= range[d].length;
        if (argument->section.range[0].form & HICUPY_POINT) range->high = range->low;
        range->length = hicupy_max(0, range->high - range->low + 1);
        if (range->length) whole->base = (const volatile char *)whole->base + range->low * stride;
        return true;
    }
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

/* A kernel may use a struct as a whole when only members of it have copies. For that launch the struct gets an
   implicit copy, to which the members' copies are lent: it takes their contents, and gives back what is written. */

static bool is_member(const hicupy_copy *copy, uintptr_t begin, size_t bytes, size_t element)
{
    const hicupy_box *box = &copy->box;
    if (!box->run || copy->section.element >= element || box->begin < begin || box->end - box->begin >= bytes) return false;
    return (box->begin - begin) / element == (box->end - 1 - begin) / element;
}

/* Adds the copies of members to `members`, oldest first, unless a copy of more than a member replaces them. */
static bool list_members(hicupy_region *region, const char *name, uintptr_t begin, size_t bytes, size_t element,
                         hicupy_copies *members)
{
    hicupy_copies found = {NULL, 0};
    hicupy_list_copies(region->site, begin, bytes, &found);
    if (found.count) qsort(found.items, found.count, sizeof *found.items, hicupy_by_age);
    bool any = found.count && is_member(found.items[found.count - 1], begin, bytes, element);
    for (size_t n = 0; any && n < found.count; n++) {
        hicupy_copy *copy = found.items[n];
        if (!is_member(copy, begin, bytes, element))
            hicupy_fail(region->site, "kernel '%s' uses '%s' as a whole, and both '%s' and its member '%s' have device "
                        "copies; keep one", region->name, name, copy->section.name, found.items[found.count - 1]->section.name);
        hicupy_append(region->site, members, copy);
    }
    free(found.items);
    return any;
}

static bool has_rows(const hicupy_section *section)
{
    for (int d = 1; d < section->rank; d++)
        if (section->range[d].form & HICUPY_INDIRECT) return true;
    return false;
}

static bool needs_assembly(hicupy_region *region, const hicupy_argument *argument, wanted_copy *wanted)
{
    const hicupy_section *section = &argument->section;
    hicupy_section *whole = &wanted->section;
    uintptr_t base = (uintptr_t)section->base;
    hicupy_copy *copy = hicupy_find(base, 0, HICUPY_ANY_COPY);
    if (has_rows(section) || (copy && !section->element)) return false;
    if (copy && !is_member(copy, base, SIZE_MAX, section->element)) {
        /* This can only stop the program: a member's newer copy would miss what the kernel writes. */
        if (argument->use & HICUPY_WRITTEN && copy->section.element == section->element)
            list_members(region, section->name, copy->box.begin, copy->box.end - copy->box.begin, section->element,
                         &region->launch->members);
        return false;
    }
    if (!hicupy_whole_of(argument, whole)) {
        if (copy && is_member(copy, base, section->element, section->element))
            hicupy_fail(region->site, "kernel '%s' uses '%s', which has no known extent, and only its member '%s' has a "
                        "device copy; declare one with '#pragma hicuda shape %s[...]'", region->name, section->name,
                        copy->section.name, section->name);
        return false;
    }
    if (has_rows(whole)) return false;
    size_t bytes = bytes_of(region->site, whole);
    wanted->begin = (uintptr_t)whole->base;
    wanted->end = wanted->begin + bytes;
    return list_members(region, section->name, wanted->begin, bytes, whole->element, &region->launch->members);
}

/* A copy that a newer one of the same array hides. */
static bool is_hidden(const hicupy_copies *members, size_t n)
{
    const hicupy_copy *copy = members->items[n];
    for (size_t k = n + 1; k < members->count; k++) {
        const hicupy_copy *newer = members->items[k];
        if (newer->box.base == copy->box.base && newer->section.element == copy->section.element) return true;
    }
    return false;
}

static hicupy_copy *borrower(const hicupy_copy *member)
{
    return hicupy_find(member->box.begin, 0, HICUPY_IMPLICIT_COPY);
}

static char *contents(hicupy_site site, hicupy_copy *copy, const hicupy_box *box)
{
    char *span = hicupy_zeroed(site, 1, box->end - box->begin);
    hicupy_download(site, copy, box, span, false);
    return span;
}

static void lend_members(hicupy_region *region)
{
    const hicupy_copies *members = &region->launch->members;
    for (size_t n = 0; n < members->count; n++) {
        if (is_hidden(members, n)) continue;
        hicupy_copy *member = members->items[n], *whole = borrower(member);
        char *span = contents(region->site, member, &member->box);
        hicupy_upload(region->site, whole, &member->box, span);
        whole->detached |= member->detached;
        free(span);
    }
}

static void give_back(hicupy_region *region, hicupy_copy *member)
{
    hicupy_site site = region->site;
    char *span = contents(site, borrower(member), &member->box);
    if (member->kind == HICUPY_CONSTANT_COPY) {
        char *before = contents(site, member, &member->box);
        if (!hicupy_is_sequential && memcmp(span, before, member->box.end - member->box.begin))
            hicupy_fail(site, "kernel '%s' writes '%s', which is in constant memory", region->name, member->section.name);
        free(before);
    } else {
        /* An upload counts as the host's doing, and these pointers are the kernel's. */
        hicupy_slot *slots = member->slots, *before = hicupy_zeroed(site, member->slot_count, sizeof *before);
        for (size_t n = 0; n < member->slot_count; n++) before[n] = slots[n];
        hicupy_upload(site, member, &member->box, span);
        for (size_t n = 0; n < member->slot_count; n++) slots[n].moved = before[n].moved || before[n].host != slots[n].host;
        free(before);
    }
    free(span);
}

static void return_members(hicupy_region *region)
{
    const hicupy_copies *members = &region->launch->members;
    for (size_t n = 0; n < members->count; n++)
        if (borrower(members->items[n])->written && !is_hidden(members, n)) give_back(region, members->items[n]);
    /* The rest of the struct goes to the host, whose members must not change before their copyout. */
    for (size_t n = 0; n < members->count; n++) {
        hicupy_copy *member = members->items[n], *whole = borrower(member);
        if (whole->written && !is_hidden(members, n) && (!hicupy_is_sequential || member->detached))
            hicupy_upload(region->site, whole, &member->box, (char *)member->box.begin);
    }
    for (size_t n = 0; n < members->count; n++) members->items[n]->lent = false;
    free(members->items);
}

static bool is_followed(const hicupy_argument *argument)
{
    return argument->section.base && argument->use & (HICUPY_POINTER | HICUPY_OBJECT) && !(argument->use & HICUPY_COMPARED);
}

/* The copy that a pointer leads to. The end of one array may be the start of the next. */
static hicupy_copy *copy_behind(const hicupy_argument *argument)
{
    uintptr_t base = (uintptr_t)argument->section.base;
    hicupy_copy *own = hicupy_find(base, 0, HICUPY_ANY_COPY);
    if (!(argument->use & HICUPY_BACKWARDS) || (own && !(argument->use & HICUPY_BELOW))) return own;
    hicupy_copy *before = hicupy_find(base - 1, 0, HICUPY_ANY_COPY);
    return before ? before : own;
}

static void find_copies(hicupy_region *region)
{
    wanted_copy *wanted = hicupy_zeroed(region->site, region->argument_count, sizeof *wanted);
    hicupy_copies *members = &region->launch->members;
    int count = 0;
    for (int n = 0; n < region->argument_count; n++)
        if (is_followed(&region->arguments[n]) && needs_assembly(region, &region->arguments[n], &wanted[count])) {
            region->launch->bindings[n].assembled = true;
            wanted[count++].argument = n;
        }
    if (members->count) qsort(members->items, members->count, sizeof *members->items, hicupy_by_age);
    for (size_t n = 0; n < members->count; n++) members->items[n]->lent = true;
    for (int n = 0; n < region->argument_count; n++) {
        const hicupy_argument *argument = &region->arguments[n];
        hicupy_section whole;
        if (!is_followed(argument) || region->launch->bindings[n].assembled) continue;
        hicupy_copy **copy = &region->launch->bindings[n].copy;
        bool variable = argument->use & HICUPY_OBJECT && has_lengths(&argument->section);
        if ((!variable && (*copy = copy_behind(argument))) || !hicupy_whole_of(argument, &whole)) continue;
        uintptr_t begin = (uintptr_t)whole.base;
        size_t bytes = bytes_of(region->site, &whole);
        *copy = variable ? hicupy_find_variable(begin, bytes) : hicupy_find(begin, bytes, HICUPY_ANY_COPY);
        if (!*copy && !(argument->use & HICUPY_RESULT)) wanted[count++] = (wanted_copy){n, whole, begin, begin + bytes};
    }
    copy_implicitly(region, wanted, count);
    lend_members(region);
    free(wanted);
}

static bool borrows(const hicupy_launch *launch, const hicupy_copy *copy)
{
    for (size_t n = 0; n < launch->members.count; n++)
        if (borrower(launch->members.items[n]) == copy) return true;
    return false;
}

static void bind_memory(hicupy_region *region, const hicupy_argument *argument, hicupy_binding *binding)
{
    const hicupy_section *section = &argument->section;
    const char *name = section->name;
    uintptr_t base = (uintptr_t)section->base;
    hicupy_copy *copy = binding->copy;
    if (!copy && argument->use & HICUPY_OBJECT)
        copy = hicupy_find_variable(base, section->element);
    else if (!copy)
        copy = copy_behind(argument);
    bool keeps_result = copy && (copy->kind != HICUPY_IMPLICIT_COPY || copy->section.rank || borrows(region->launch, copy));
    if (argument->use & HICUPY_RESULT && !keeps_result)
        hicupy_fail(region->site, "kernel '%s' writes '%s', which is read afterwards and has no device copy; use "
                    "'global alloc %s copyin' and 'global copyout %s' (for a sum or the like, 'reduction(+: %s)')",
                    region->name, name, name, name, name);
    /* Such a pointer may as well start an array that was forgotten, which the kernel would then miss in silence. */
    hicupy_copy *before = copy ? NULL : hicupy_find(base - 1, 0, HICUPY_ANY_COPY);
    if (before && before->kind != HICUPY_IMPLICIT_COPY)
        hicupy_fail(region->site, "kernel '%s' uses '%s', which has no device copy and no known extent; declare one "
                    "with '#pragma hicuda shape %s[...]', or use 'global alloc' (if it is the end of '%s', index from "
                    "the start instead)", region->name, name, name, before->section.name);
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
    hicupy_copy *copy = argument->use & HICUPY_FINDABLE ? hicupy_find_variable(base, section->element) : NULL;
    bool current = copy && (copy->kind != HICUPY_IMPLICIT_COPY || borrows(region->launch, copy));
    if (current && hicupy_box_holds(&copy->box, base, section->element)) {
        hicupy_box box = hicupy_box_of(section);
        hicupy_download(region->site, copy, &box, value, false);
        if (hicupy_is_sequential) hicupy_join(region, copy, false);
    } else {
        hicupy_copies members = {NULL, 0};
        memcpy(value, (const void *)base, section->element);
        if (current) list_members(region, section->name, base, section->element, section->element, &members);
        for (size_t n = 0; n < members.count; n++) {
            hicupy_copy *member = members.items[n];
            if (is_hidden(&members, n)) continue;
            hicupy_download(region->site, member, &member->box, value + (member->box.begin - base), false);
            if (hicupy_is_sequential) hicupy_join(region, member, false);
        }
        free(members.items);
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
    return_members(region);
    for (size_t n = 0; n < launch->copy_count; n++) {
        hicupy_copy *copy = launch->copies[n];
        if (copy->kind == HICUPY_IMPLICIT_COPY && copy->written && (!hicupy_is_sequential || copy->detached))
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
