/* The tables of marks, of their causes, and of the arrays that they belong to. */
#include "marks.h"

#include <pthread.h>

/* A watched page takes five times its size. */
#define MOST_PAGES_OF_ARRAY ((16 << 20) / HICUPY_PAGE)
#define MOST_PAGES ((128 << 20) / HICUPY_PAGE)
#define MOST_RETIRED 4096

hicupy_cause hicupy_causes[HICUPY_CAUSES];
hicupy_page **hicupy_pages[1 << HICUPY_PAGE_BITS];
struct hicupy_quiet hicupy_quiet;

static pthread_mutex_t lock = PTHREAD_RECURSIVE_MUTEX_INITIALIZER_NP;
static hicupy_page *spare_pages;
static size_t page_count, cause_count, retired_count;
static hicupy_array *newest, *retired[MOST_RETIRED], *last_found;

void hicupy_marks_lock(void) { pthread_mutex_lock(&lock); }
void hicupy_marks_unlock(void) { pthread_mutex_unlock(&lock); }

__attribute__((constructor(101))) static void start(void)
{
    for (hicupy_state state = PLAIN; state <= WRITTEN; state++) hicupy_causes[state] = (hicupy_cause){state, .taken = true};
}

static bool is_same_cause(const hicupy_cause *a, const hicupy_cause *b)
{
    return a->state == b->state && a->kernel == b->kernel && hicupy_is_same_site(a->site, b->site) &&
           hicupy_is_same_site(a->via, b->via) && a->code == b->code && a->name == b->name && a->to_device == b->to_device &&
           a->unchanged == b->unchanged && a->differs == b->differs;
}

/* When the table is full, a new cause counts as harmless. */
hicupy_cause_id hicupy_cause_of(hicupy_cause cause)
{
    uintptr_t mixed = (uintptr_t)cause.code + (uintptr_t)cause.name + cause.state * 31 + cause.site.line * 977 +
                      cause.via.line * 7919;
    hicupy_cause_id id = mixed * 0x9e3779b97f4a7c15UL >> 48;
    hicupy_marks_lock();
    while (hicupy_causes[id].taken && !is_same_cause(&hicupy_causes[id], &cause)) id++;
    if (!hicupy_causes[id].taken && cause_count++ >= HICUPY_CAUSES / 2) id = WRITTEN;
    if (!hicupy_causes[id].taken) {
        cause.taken = true;
        cause.used = cause.overwritten = false;
        cause.traffic = NULL;
        hicupy_causes[id] = cause;
    }
    hicupy_marks_unlock();
    return id;
}

size_t hicupy_stretch(const hicupy_page *page, size_t from, size_t to)
{
    const hicupy_mark *marks = page->marks;
    size_t end = from + 1;
    if (to - from > 64 && !memcmp(marks + from, marks + end, (to - end) * sizeof *marks)) return to;
    while (end + 64 <= to && !memcmp(marks + end - 1, marks + end, 64 * sizeof *marks)) end += 64;
    while (end < to && !memcmp(marks + from, marks + end, sizeof *marks)) end++;
    return end;
}

/* Steps `*at` to the next watched part of a range, and gives that part's page and offsets. */
static hicupy_page *next_part(uintptr_t *at, uintptr_t end, size_t *from, size_t *to)
{
    while (*at < end) {
        hicupy_page *page = hicupy_page_at(*at);
        *from = *at % HICUPY_PAGE;
        *to = hicupy_min(*from + (end - *at), (size_t)HICUPY_PAGE);
        *at += *to - *from;
        if (page) return page;
    }
    return NULL;
}

void hicupy_change_range(uintptr_t begin, uintptr_t end, hicupy_change *change, void *context)
{
    size_t from, to;
    for (hicupy_page *page; (page = next_part(&begin, end, &from, &to));)
        for (size_t stop; from < to; from = stop) {
            hicupy_mark old = page->marks[from];
            stop = hicupy_stretch(page, from, to);
            hicupy_mark new = change(old, page->address + from, stop - from, context);
            if (new.host != old.host || new.device != old.device)
                for (size_t n = from; n < stop; n++) page->marks[n] = new;
        }
}

void hicupy_change_box(const hicupy_box *box, hicupy_change *change, void *context)
{
    for (size_t run = 0, runs = hicupy_run_count(box); run < runs; run++)
        hicupy_change_range(hicupy_run_at(box, run), hicupy_run_at(box, run) + box->run, change, context);
}

hicupy_mark hicupy_after_host_write(hicupy_mark old, void *code)
{
    static __thread struct {
        void *code;
        hicupy_cause_id id;
    } known[16];
    hicupy_cause *device = &hicupy_causes[old.device];
    if (old.device <= GONE) return (hicupy_mark){PLAIN, PLAIN};
    if (device->unchanged) return (hicupy_mark){PLAIN, hicupy_cause_of((hicupy_cause){UNWRITTEN, .site = device->site})};
    if (device->state == OUTSIDE || device->state == UNWRITTEN) return (hicupy_mark){PLAIN, old.device};
    __auto_type entry = &known[(uintptr_t)code % 16];
    if (!entry->id || entry->code != code) {
        entry->code = code;
        entry->id = hicupy_cause_of((hicupy_cause){NOT_COPIED_IN, .code = code});
    }
    return (hicupy_mark){PLAIN, entry->id};
}

static hicupy_mark host_is_current(hicupy_mark old, uintptr_t address, size_t bytes, void *context)
{
    return (hicupy_mark){hicupy_is_bad(old.host) ? PLAIN : old.host, old.device};
}

void hicupy_catch_up(uintptr_t begin, uintptr_t end)
{
    size_t from, to;
    for (hicupy_page *page; (page = next_part(&begin, end, &from, &to));)
        for (size_t stop; from < to; from = stop) {
            const char *now = (const char *)page->address;
            hicupy_mark old = page->marks[from];
            stop = hicupy_stretch(page, from, to);
            bool matters = hicupy_is_bad(old.host) || old.device == GONE || hicupy_causes[old.device].unchanged ||
                           (hicupy_is_held(old) && !hicupy_is_bad(old.device));
            if (!matters || !memcmp(page->seen + from, now + from, stop - from)) continue;
            hicupy_mark new = hicupy_after_host_write(old, NULL);
            for (size_t n = from; n < stop; n++)
                if (page->seen[n] != now[n]) page->marks[n] = new;
            memcpy(page->seen + from, now + from, stop - from);
            /* What it wrote with the values that were there leaves no trace, so it may have written all. */
            hicupy_array *array = hicupy_is_bad(old.host) ? hicupy_array_at(page->address + from) : NULL;
            if (array) hicupy_change_box(&array->box, host_is_current, NULL);
        }
}

void hicupy_look_at(uintptr_t begin, uintptr_t end)
{
    size_t from, to;
    for (hicupy_page *page; (page = next_part(&begin, end, &from, &to));)
        memcpy(page->seen + from, (const char *)page->address + from, to - from);
}

static hicupy_page **slot_of(uintptr_t number)
{
    uintptr_t mask = (1 << HICUPY_PAGE_BITS) - 1;
    hicupy_page ***table = &hicupy_pages[number >> HICUPY_PAGE_BITS & mask];
    if (!*table) *table = hicupy_zeroed(HICUPY_NOWHERE, mask + 1, sizeof **table);
    return &(*table)[number & mask];
}

/* Returns whether there was room. */
static bool watch_page(uintptr_t number)
{
    hicupy_page **slot = slot_of(number), *page = spare_pages;
    if (*slot || page_count == MOST_PAGES) return *slot;
    if (page) {
        spare_pages = page->next;
        memset(page, 0, sizeof *page);
    } else {
        page = hicupy_zeroed(HICUPY_NOWHERE, 1, sizeof *page);
    }
    page->address = number * HICUPY_PAGE;
    page_count++;
    __atomic_store_n(slot, page, __ATOMIC_RELEASE);
    return true;
}

hicupy_array *hicupy_watch_array(hicupy_copy *copy)
{
    const hicupy_box *box = &copy->box;
    hicupy_array *array = hicupy_zeroed(copy->site, 1, sizeof *array);
    *array = (hicupy_array){copy->section, *box, copy->site, copy->kind, copy->serial, .copy = copy, .older = newest};
    size_t first = box->begin / HICUPY_PAGE, count = box->run ? (box->end - 1) / HICUPY_PAGE - first + 1 : 0;
    for (size_t n = 0; n < count; n++)
        array->sampled |= !hicupy_is_sampled(n, count, MOST_PAGES_OF_ARRAY) || !watch_page(first + n);
    if (newest) newest->newer = array;
    last_found = NULL;
    return newest = array;
}

static void drop_array(hicupy_array *array)
{
    if (array->older) array->older->newer = array->newer;
    *(array->newer ? &array->newer->older : &newest) = array->older;
    last_found = NULL;
    free(array);
}

/* The host may read an array long after its copy has ended, and the report must still name it. */
void hicupy_retire_array(hicupy_array *array, bool remember)
{
    hicupy_array **slot = &retired[retired_count % MOST_RETIRED];
    array->is_row = array->copy->parent;
    array->row = array->copy->row;
    array->copy = NULL;
    if (!remember || *slot) drop_array(remember ? *slot : array);
    if (remember) *slot = array, retired_count++;
}

hicupy_array *hicupy_array_at(uintptr_t address)
{
    hicupy_array *array = last_found;
    if (!array || !hicupy_box_holds(&array->box, address, 1))
        for (array = newest; array && !hicupy_box_holds(&array->box, address, 1);) array = array->older;
    for (hicupy_array *other = newest; !array && other; other = other->older)
        if (other->box.array_begin <= address && address < other->box.array_end) array = other;
    return last_found = array;
}

static hicupy_mark erased(hicupy_mark old, uintptr_t address, size_t bytes, void *context)
{
    hicupy_page *page = hicupy_page_at(address);
    if (bytes == HICUPY_PAGE) {
        hicupy_marks_lock();
        *slot_of(address / HICUPY_PAGE) = NULL;
        page->next = spare_pages;
        spare_pages = page;
        page_count--;
        hicupy_marks_unlock();
        return old;
    }
    return (hicupy_mark){PLAIN, PLAIN};
}

void hicupy_unwatch(uintptr_t begin, uintptr_t end)
{
    /* The first pass leaves each page alike throughout, so that the second can let it go. */
    for (int pass = 0; pass < 2; pass++) hicupy_change_range(begin, end, erased, NULL);
}
