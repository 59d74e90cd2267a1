/* The device copies, in two interval trees: by host address and by device address. */
#include "hicupy_internal.h"

#define DEVICE_ALIGNMENT 256
#define WIDEST_ACCESS 16

size_t hicupy_constant_bytes;
void (*hicupy_observer)(hicupy_event, hicupy_site, hicupy_copy *, const hicupy_box *);

static hicupy_span *by_host, *by_device;
static unsigned long last_serial;
static long live_count;

/* A treap, ordered by (begin, serial). The priority is a hash of the serial. */

static unsigned long priority(const hicupy_span *span)
{
    unsigned long mixed = span->copy->serial * 0x9e3779b97f4a7c15UL;
    return (mixed ^ mixed >> 29) * 0xbf58476d1ce4e5b9UL;
}

static bool precedes(const hicupy_span *a, const hicupy_span *b)
{
    return a->begin != b->begin ? a->begin < b->begin : a->copy->serial < b->copy->serial;
}

static hicupy_span *updated(hicupy_span *node)
{
    node->highest = node->end;
    if (node->left && node->left->highest > node->highest) node->highest = node->left->highest;
    if (node->right && node->right->highest > node->highest) node->highest = node->right->highest;
    return node;
}

static hicupy_span *merged(hicupy_span *low, hicupy_span *high)
{
    if (!low || !high) return low ? low : high;
    if (priority(low) > priority(high)) {
        low->right = merged(low->right, high);
        return updated(low);
    }
    high->left = merged(low, high->left);
    return updated(high);
}

/* Divides a tree around `key`, which is left out if it is there. */
static void split(hicupy_span *node, const hicupy_span *key, hicupy_span **low, hicupy_span **high)
{
    if (!node || node == key) {
        *low = node ? node->left : NULL;
        *high = node ? node->right : NULL;
    } else if (precedes(node, key)) {
        split(node->right, key, &node->right, high);
        *low = updated(node);
    } else {
        split(node->left, key, low, &node->left);
        *high = updated(node);
    }
}

static void insert(hicupy_span **tree, hicupy_span *span, hicupy_copy *copy, uintptr_t begin, uintptr_t end)
{
    hicupy_span *low, *high;
    *span = (hicupy_span){begin, end, end, NULL, NULL, copy};
    split(*tree, span, &low, &high);
    *tree = merged(merged(low, span), high);
}

static void erase(hicupy_span **tree, const hicupy_span *span)
{
    hicupy_span *low, *high;
    split(*tree, span, &low, &high);
    *tree = merged(low, high);
}

typedef struct {
    uintptr_t first, last;
    hicupy_kind kind;
    /* How well a copy answers the question: 0 for not at all. The newest of the best wins. */
    int (*rate)(const hicupy_copy *copy, uintptr_t first, uintptr_t last);
    hicupy_copy *best;
    int rating;
} query;

/* Spans count as closed, so that the end of an array, and an empty one, are seen too. */
static hicupy_copy *search(const hicupy_span *node, query *asked)
{
    for (; node && node->highest >= asked->first; node = node->right) {
        search(node->left, asked);
        if (node->begin > asked->last) break;
        hicupy_copy *copy = node->copy;
        bool wanted = node->end >= asked->first && (!asked->kind || asked->kind == copy->kind);
        int rating = wanted ? asked->rate(copy, asked->first, asked->last) : 0;
        if (rating > asked->rating || (rating && rating == asked->rating && copy->serial > asked->best->serial)) {
            asked->best = copy;
            asked->rating = rating;
        }
    }
    return asked->best;
}

static int rate_overlap(const hicupy_copy *copy, uintptr_t first, uintptr_t last)
{
    return copy->box.run ? copy->box.begin <= last && first < copy->box.end : first <= copy->box.base && copy->box.base <= last;
}

static int rate_lookup(const hicupy_copy *copy, uintptr_t first, uintptr_t last)
{
    const hicupy_box *box = &copy->box;
    if (copy->lent) return 0;
    if (box->base == first || (box->begin <= first && first < box->end)) return 3;
    return box->array_begin <= first && first < box->array_end ? 2 : box->run && rate_overlap(copy, first, last);
}

static int rate_base(const hicupy_copy *copy, uintptr_t first, uintptr_t last)
{
    (void)last;
    return !copy->lent && copy->box.run && copy->box.base == first;
}

static int rate_holder(const hicupy_copy *copy, uintptr_t first, uintptr_t last)
{
    return copy->box.run && rate_overlap(copy, first, last) ? rate_lookup(copy, first, last) : 0;
}

static bool apart(const hicupy_box *a, const hicupy_box *b) { return a->end <= b->begin || b->end <= a->begin; }

static int rate_on_device(const hicupy_copy *copy, uintptr_t first, uintptr_t last)
{
    (void)last;
    return 1 + (first - (uintptr_t)copy->device <= copy->box.end - copy->box.begin);
}

hicupy_copy *hicupy_find(uintptr_t address, size_t bytes, hicupy_kind kind)
{
    hicupy_copy *copy = search(by_host, &(query){address, address + (bytes ? bytes - 1 : 0), kind, rate_lookup, NULL, 0});
    if (!copy || copy->box.base == address) return copy;
    /* The base of a one-based array lies in its neighbour, whose copy does not replace its own. */
    hicupy_copy *own = search(by_host, &(query){address, address, kind, rate_base, NULL, 0});
    return own && apart(&own->box, &copy->box) ? own : copy;
}

hicupy_copy *hicupy_find_variable(uintptr_t address, size_t bytes)
{
    uintptr_t last = address + (bytes ? bytes - 1 : 0);
    hicupy_copy *copy = hicupy_find(address, bytes, HICUPY_ANY_COPY);
    bool through_pointer = copy && copy->section.rank && copy->section.range[0].length < 0;
    if (!through_pointer || !copy->box.run || rate_overlap(copy, address, last)) return copy;
    return search(by_host, &(query){address, last, HICUPY_ANY_COPY, rate_holder, NULL, 0});
}

void hicupy_append(hicupy_site site, hicupy_copies *list, hicupy_copy *copy)
{
    list->items = hicupy_grown(site, list->items, list->count, sizeof *list->items);
    list->items[list->count++] = copy;
}

static void list_below(hicupy_site site, const hicupy_span *node, uintptr_t first, uintptr_t last, hicupy_copies *list)
{
    for (; node && node->highest >= first; node = node->right) {
        list_below(site, node->left, first, last, list);
        if (node->begin > last) break;
        if (rate_holder(node->copy, first, last)) hicupy_append(site, list, node->copy);
    }
}

void hicupy_list_copies(hicupy_site site, uintptr_t address, size_t bytes, hicupy_copies *list)
{
    if (bytes) list_below(site, by_host, address, address + bytes - 1, list);
}

int hicupy_by_age(const void *one, const void *other)
{
    const hicupy_copy *a = *(hicupy_copy *const *)one, *b = *(hicupy_copy *const *)other;
    return a->serial < b->serial ? -1 : a->serial > b->serial;
}

hicupy_copy *hicupy_find_on_device(uintptr_t device)
{
    return search(by_device, &(query){device, device, HICUPY_ANY_COPY, rate_on_device, NULL, 0});
}

bool hicupy_has_copies(void) { return __atomic_load_n(&live_count, __ATOMIC_RELAXED) > 0; }

static int rate_forgotten(const hicupy_copy *copy, uintptr_t first, uintptr_t last)
{
    return !copy->cache.pinned && rate_overlap(copy, first, last);
}

void hicupy_forget(uintptr_t begin, size_t bytes)
{
    hicupy_copy *copy;
    if (bytes && hicupy_has_copies()) {
        hicupy_lock();
        while ((copy = search(by_host, &(query){begin, begin + bytes - 1, HICUPY_ANY_COPY, rate_forgotten, NULL, 0})))
            hicupy_destroy((hicupy_site){NULL, 0}, copy);
        hicupy_unlock();
    }
    HICUPY_TELL(HICUPY_GIVEN_UP, (hicupy_site){NULL, 0}, NULL, &(hicupy_box){.begin = begin, .end = begin + bytes, .run = bytes});
}

static size_t size_of(const hicupy_box *box) { return box->run * hicupy_run_count(box); }

/* A section's pointer offsets may be in a shared library that is unloaded before the copy ends. */
static void keep_pointers(hicupy_site site, hicupy_copy *copy)
{
    const unsigned long *given = copy->section.pointers;
    if (!given) return;
    size_t size = (given[0] + 1) * sizeof *given;
    copy->section.pointers = memcpy(hicupy_zeroed(site, 1, size), given, size);
    copy->slot_count = (copy->box.end - copy->box.begin) / copy->section.element * given[0];
    copy->slots = hicupy_zeroed(site, copy->slot_count, sizeof *copy->slots);
}

/* A reduction's result gets an implicit copy at every launch, and the device takes longer to allocate than to launch. */
#define SPARE_BYTES 512
static void *spares[16];
static size_t spare_count;

static bool takes_spare(hicupy_kind kind, const hicupy_box *box)
{
    return kind == HICUPY_IMPLICIT_COPY && box->end - box->begin <= SPARE_BYTES - DEVICE_ALIGNMENT;
}

hicupy_copy *hicupy_create(hicupy_site site, const hicupy_section *direct, hicupy_kind kind)
{
    hicupy_box box = hicupy_box_of(direct);
    if (!box.base && box.run) hicupy_fail(site, "'%s' is a null pointer", direct->name);
    /* Element 0 falls on a boundary, so rows are as well aligned as their length lets them be. */
    size_t lead = (box.base % WIDEST_ACCESS + (box.begin - box.base)) % DEVICE_ALIGNMENT;
    size_t bytes = box.end - box.begin;
    void *allocation;
    const char *problem = NULL;
    hicupy_wait();
    /* Rounded up, since a wide load may take in the last element and some bytes after it. */
    size_t room = takes_spare(kind, &box) ? SPARE_BYTES : (lead + bytes + WIDEST_ACCESS) & -WIDEST_ACCESS;
    if (takes_spare(kind, &box) && spare_count)
        allocation = spares[--spare_count];
    else
        problem = hicupy_the_device.allocate(&allocation, room);
    if (problem) hicupy_fail(site, "cannot allocate %zu bytes on the device for '%s': %s", bytes, direct->name, problem);

    hicupy_copy *copy = hicupy_zeroed(site, 1, sizeof *copy), *older;
    *copy = (hicupy_copy){*direct, box, kind, ++last_serial, .allocation = allocation, .device = (char *)allocation + lead};
    copy->site = site;
    copy->detached = direct->redirected;
    if (kind != HICUPY_IMPLICIT_COPY && (older = hicupy_find(box.base, 0, HICUPY_ANY_COPY))) {
        older->detached |= older->box.base == box.base || !apart(&older->box, &box);
        if (older->detached) hicupy_bring_up_to_date(site, older);
    }
    keep_pointers(site, copy);
    insert(&by_host, &copy->by_host, copy, box.array_begin, box.array_end);
    insert(&by_device, &copy->by_device, copy, (uintptr_t)hicupy_on_device(copy, box.array_begin),
           (uintptr_t)hicupy_on_device(copy, box.end));
    if (kind == HICUPY_CONSTANT_COPY) hicupy_constant_bytes += size_of(&box);
    __atomic_add_fetch(&live_count, 1, __ATOMIC_RELAXED);
    HICUPY_TELL(HICUPY_CREATED, site, copy, &box);
    return copy;
}

void hicupy_destroy(hicupy_site site, hicupy_copy *copy)
{
    HICUPY_TELL(HICUPY_DESTROYED, site, copy, &copy->box);
    erase(&by_host, &copy->by_host);
    erase(&by_device, &copy->by_device);
    if (copy->kind == HICUPY_CONSTANT_COPY) hicupy_constant_bytes -= size_of(&copy->box);
    __atomic_sub_fetch(&live_count, 1, __ATOMIC_RELAXED);
    hicupy_wait();
    const char *problem = NULL;
    if (takes_spare(copy->kind, &copy->box) && spare_count < sizeof spares / sizeof *spares)
        spares[spare_count++] = copy->allocation;
    else
        problem = hicupy_the_device.release(copy->allocation);
    /* A `free` in an exit handler can come after the device has closed; no directive is at fault. */
    if (site.file) hicupy_check(site, problem, "free the device copy of", copy->section.name);
    free((void *)copy->section.pointers);
    free(copy->slots);
    free(copy->cache.saved);
    free(copy);
}

void *hicupy_device_ptr(const void *host)
{
    hicupy_lock();
    hicupy_copy *copy = hicupy_find((uintptr_t)host, 0, HICUPY_ANY_COPY);
    void *device = copy ? hicupy_on_device(copy, (uintptr_t)host) : NULL;
    hicupy_unlock();
    return device;
}
