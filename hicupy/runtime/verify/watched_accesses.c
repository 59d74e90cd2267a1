/* Checks each read of the sequential program against the marks, and marks what it writes.
 * An access within a region stands for the device's, and any other is the host's. */
#include "marks.h"

#include <link.h>

#define FIRST_PATIENCE 64
#define MOST_REPORTS 256

/* A copy that the running region can reach. */
typedef struct {
    hicupy_copy *copy;
    uintptr_t begin, end;
} reached;

unsigned long hicupy_watched_launches;
hicupy_mark hicupy_as_written[16];
bool hicupy_region_runs;

static const hicupy_region *region;
static __thread bool in_region;
static reached *copies;
static size_t copy_count;
static hicupy_cause_id not_copied_out, lost;
static hicupy_page *used_pages;
static const hicupy_copy *last_written;
/* While a struct is copied: where it is, and a '1' for each byte that the copy is for. */
static __thread uintptr_t copied;
static __thread const char *wanted;

static bool is_same(hicupy_mark a, hicupy_mark b) { return a.host == b.host && a.device == b.device; }

static int by_address(const void *one, const void *other)
{
    const reached *a = one, *b = other;
    return a->begin < b->begin ? -1 : a->begin > b->begin;
}

/* Two pointers that are swapped each name both arrays in turn. */
static void note_alias(hicupy_array *array, const char *name)
{
    if (array->aliases[0] && strcmp(array->aliases[0], name)) array->aliases[1] = array->aliases[0];
    array->aliases[0] = name;
}

void hicupy_watch_launch(const hicupy_region *given)
{
    const hicupy_launch *launch = given->launch;
    region = given;
    last_written = NULL;
    copy_count = launch->copy_count;
    copies = hicupy_zeroed(region->site, copy_count, sizeof *copies);
    for (size_t n = 0; n < copy_count; n++) {
        hicupy_copy *copy = launch->copies[n];
        hicupy_array *array = copy->observed;
        array->written |= copy->written;
        array->refreshed = 0;
        copies[n] = (reached){copy, copy->box.begin, copy->box.end};
        if (copy->detached && !hicupy_settle_cleared(copy, &copy->box)) hicupy_catch_up(copy->box.begin, copy->box.end);
    }
    qsort(copies, copy_count, sizeof *copies, by_address);
    for (size_t n = 1; n < copy_count; n++) copies[n].end = hicupy_max(copies[n].end, copies[n - 1].end);
    for (int n = region->argument_count; n--;)
        if (launch->bindings[n].copy) note_alias(launch->bindings[n].copy->observed, region->arguments[n].section.name);
    not_copied_out = hicupy_cause_of((hicupy_cause){NOT_COPIED_OUT, hicupy_kernel_number});
    lost = hicupy_cause_of((hicupy_cause){LOST, hicupy_kernel_number});
    for (int n = 0; n < 16; n++) hicupy_as_written[n] = (hicupy_mark){not_copied_out, WRITTEN};
    hicupy_watched_launches++;
}

static void look_at_detached(void)
{
    for (size_t n = 0; n < copy_count; n++)
        if (copies[n].copy->detached) hicupy_look_at(copies[n].copy->box.begin, copies[n].copy->box.end);
}

void hicupy_watch_region(void)
{
    look_at_detached();
    hicupy_forget_quiet();
    in_region = hicupy_region_runs = true;
}

void hicupy_watch_region_end(void)
{
    in_region = hicupy_region_runs = false;
    look_at_detached();
    for (; used_pages; used_pages = used_pages->used_before)
        hicupy_look_at(used_pages->address, used_pages->address + HICUPY_PAGE);
    free(copies);
    hicupy_forget_quiet();
}

/* Of overlapping copies, one that the kernel writes. */
static hicupy_copy *copy_at(uintptr_t address)
{
    size_t low = 0, high = copy_count;
    while (low < high) {
        size_t middle = (low + high) / 2;
        if (copies[middle].begin <= address) low = middle + 1;
        else high = middle;
    }
    hicupy_copy *found = NULL;
    while (low-- && address < copies[low].end && !(found && found->written)) {
        const hicupy_box *box = &copies[low].copy->box;
        if (box->rank ? hicupy_box_holds(box, address, 1) : address < box->end) found = copies[low].copy;
    }
    return found;
}

/* Another thread may be one that OpenMP has started within the region. */
static bool is_on_device(uintptr_t address) { return in_region || (hicupy_region_runs && copy_at(address)); }

static void use_in_region(hicupy_page *page)
{
    hicupy_marks_lock();
    if (page->launch != hicupy_watched_launches) {
        hicupy_catch_up(page->address, page->address + HICUPY_PAGE);
        page->used_before = used_pages;
        used_pages = page;
        page->patience = page->waited = 0;
        page->launch = hicupy_watched_launches;
        bool as_left = is_same(page->marks[0], (hicupy_mark){not_copied_out, WRITTEN}) &&
                       hicupy_stretch(page, 0, HICUPY_PAGE) == HICUPY_PAGE;
        if (as_left) hicupy_quiet.writes[page->address / HICUPY_PAGE % HICUPY_QUIET_PAGES] = page->address / HICUPY_PAGE;
    }
    hicupy_marks_unlock();
}

static struct told {
    const hicupy_cause *cause;
    const char *name;
    int kernel;
} told[MOST_REPORTS];
static size_t told_count;

static bool is_told(const hicupy_cause *cause, const hicupy_array *array, bool on_device)
{
    for (const struct told *one = told; one < told + told_count; one++)
        if (one->cause == cause && one->name == array->section.name &&
            one->kernel == (on_device ? hicupy_kernel_number : -1))
            return true;
    return told_count == MOST_REPORTS;
}

static int note_first(struct dl_phdr_info *module, size_t size, void *shift)
{
    *(uintptr_t *)shift = module->dlpi_addr;
    return 1;
}

/* The address that the program's file gives to some code. */
static long in_file(void *code)
{
    uintptr_t shift;
    dl_iterate_phdr(note_first, &shift);
    return code ? (uintptr_t)code - shift : 0;
}

static hicupy_mark count_kept(hicupy_mark old, uintptr_t address, size_t bytes, void *count)
{
    if (hicupy_state_of(old.device) != NOT_COPIED_IN) *(size_t *)count += bytes;
    return old;
}

/* Whether the host had changed all of the array before this launch. */
static bool is_replaced(const hicupy_array *array)
{
    size_t kept = 0;
    hicupy_change_box(&array->box, count_kept, &kept);
    return kept <= array->refreshed;
}

static void report(const hicupy_cause *cause, hicupy_array *array, uintptr_t address, bool on_device, bool writing,
                   void *code)
{
    static const char *const names[] = {[OUTSIDE] = "outside", "unwritten", "not_copied_out", "not_copied_in", "lost"};
    if (is_told(cause, array, on_device)) return;
    told[told_count++] = (struct told){cause, array->section.name, on_device ? hicupy_kernel_number : -1};
    /* A cleared copy may be meant to differ from the host's, if a copyout follows. */
    bool excusable = !on_device && array->apart && array->copy && cause->state == NOT_COPIED_OUT;
    array->excusable |= excusable;
    hicupy_event_begin("data");
    hicupy_put(", \"problem\": \"%s\", \"on_device\": %d, \"writing\": %d, \"excusable\": %d, \"writer\": %d",
               names[cause->state], on_device, writing, excusable, cause->kernel);
    hicupy_put(", \"written\": %d, \"replaced\": %d", array->written, is_replaced(array));
    hicupy_put(", \"code\": %ld, \"cause_code\": %ld", in_file(code), in_file(cause->code));
    hicupy_put_site("site", cause->site);
    hicupy_put_site("via", cause->via);
    hicupy_put_array(array, address);
    hicupy_event_end();
}

/* A kernel with tiles may rightly use, in a tile, elements that its copy lacks. */
static void check_outside(const hicupy_cause *cause, uintptr_t address, bool writing, void *code)
{
    if (region->options & HICUPY_HAS_TILES || copy_at(address)) return;
    for (size_t n = 0; n < copy_count; n++)
        if (copies[n].copy->box.array_begin <= address && address < copies[n].copy->box.array_end)
            return report(cause, copies[n].copy->observed, address, true, writing, code);
}

/* A pointer member that the kernel names is taken from the host, even if its struct has a copy. */
static bool is_given_pointer(const hicupy_copy *copy, uintptr_t address)
{
    if (!copy->slot_count || !hicupy_box_holds(&copy->box, address & -sizeof(void *), sizeof(void *))) return false;
    for (const hicupy_argument *given = region->arguments; given < region->arguments + region->argument_count; given++)
        if (given->use & HICUPY_POINTER && given->section.base == *(void **)(address & -sizeof(void *))) return true;
    return false;
}

/* `bytes` at `address` have a bad mark, and are all that is read if `whole`. */
static void check_read(hicupy_cause_id id, uintptr_t address, size_t bytes, bool whole, bool on_device, void *code)
{
    const hicupy_cause *cause = &hicupy_causes[id];
    if (cause->state == OUTSIDE) return check_outside(cause, address, false, code);
    if (wanted && cause->state != UNWRITTEN) {
        const char *first = memchr(wanted + (address - copied), '1', bytes);
        if (!first) return;
        address = copied + (first - wanted);
    }
    hicupy_copy *copy = on_device ? copy_at(address) : NULL;
    hicupy_array *array = copy ? copy->observed : on_device ? NULL : hicupy_array_at(address);
    /* Copying a struct that is partly filled is no use of the rest. */
    if (!array || (cause->state == UNWRITTEN && !whole && bytes < array->section.element)) return;
    bool meant = copy && copy->detached && cause->state == NOT_COPIED_IN && !cause->differs;
    if (meant || (copy && is_given_pointer(copy, address))) return;
    if (is_told(cause, array, on_device)) return;
    if (!on_device && !array->sampled) hicupy_catch_up(array->box.begin, array->box.end);
    if (!on_device) hicupy_catch_up(address & -HICUPY_PAGE, (address & -HICUPY_PAGE) + HICUPY_PAGE);
    hicupy_mark now = hicupy_page_at(address)->marks[address % HICUPY_PAGE];
    if ((on_device ? now.device : now.host) == id) report(cause, array, address, on_device, false, code);
}

static bool is_news(hicupy_cause_id id, bool on_device)
{
    const hicupy_cause *cause = &hicupy_causes[id];
    return cause->state == MOVED ? !cause->used : cause->state >= OUTSIDE && !(on_device && id == lost);
}

/* A page is looked through now and then, so that doing so costs less than the reads that it saves. */
static void try_to_quieten(hicupy_page *page, bool on_device)
{
    page->waited = 0;
    page->patience = hicupy_min(2 * page->patience + FIRST_PATIENCE, 1u << 16);
    for (size_t at = 0; at < HICUPY_PAGE; at = hicupy_stretch(page, at, HICUPY_PAGE))
        if (is_news(on_device ? page->marks[at].device : page->marks[at].host, on_device)) return;
    page->patience = 0;
    hicupy_quiet.reads[page->address / HICUPY_PAGE % HICUPY_QUIET_PAGES] = page->address / HICUPY_PAGE;
}

static void read_page(hicupy_page *page, size_t from, size_t to, bool whole, void *code)
{
    bool on_device = is_on_device(page->address + from);
    if (on_device && page->launch != hicupy_watched_launches) use_in_region(page);
    for (size_t at = from, stop; at < to; at = stop) {
        hicupy_cause_id id = on_device ? page->marks[at].device : page->marks[at].host;
        stop = hicupy_stretch(page, at, to);
        if (!is_news(id, on_device)) continue;
        hicupy_causes[id].used = true;
        if (!hicupy_is_bad(id)) continue;
        hicupy_marks_lock();
        check_read(id, page->address + at, stop - at, whole && stop - at == to - from, on_device, code);
        hicupy_marks_unlock();
    }
    if (++page->waited > page->patience) try_to_quieten(page, on_device);
}

static void overwrite(hicupy_mark old, const hicupy_copy *copy, size_t bytes)
{
    hicupy_causes[old.device].overwritten = true;
    if (copy && hicupy_state_of(old.device) == NOT_COPIED_IN) ((hicupy_array *)copy->observed)->refreshed += bytes;
}

static void write_page(hicupy_page *page, size_t from, size_t to, void *code)
{
    bool on_device = is_on_device(page->address + from);
    if (on_device && page->launch != hicupy_watched_launches) use_in_region(page);
    for (size_t at = from, stop; at < to; at = stop) {
        hicupy_mark mark = page->marks[at];
        stop = hicupy_stretch(page, at, to);
        if (!on_device) {
            mark = hicupy_after_host_write(mark, code);
        } else if (is_same(mark, (hicupy_mark){not_copied_out, WRITTEN})) {
            continue;
        } else if (hicupy_is_held(mark)) {
            hicupy_copy *copy = copy_at(page->address + at);
            overwrite(mark, copy, stop - at);
            if (copy && copy->written && !copy->section.redirected) last_written = copy;
            mark = !copy || !copy->written ? (hicupy_mark){lost, lost}
                                           : (hicupy_mark){copy->section.redirected ? mark.host : not_copied_out, WRITTEN};
        } else if (mark.device == GONE) {
            mark.device = PLAIN;
        } else if (mark.device && region->options & HICUPY_HAS_TILES) {
            mark.host = lost;
        } else if (mark.device) {
            hicupy_marks_lock();
            check_outside(&hicupy_causes[mark.device], page->address + at, true, code);
            hicupy_marks_unlock();
        }
        for (size_t n = at; n < stop; n++) page->marks[n] = mark;
    }
}

/* Whether an access lies in one page, and it is plain which side makes it. */
static inline bool is_ready(const hicupy_page *page, size_t from, size_t bytes)
{
    return from + bytes <= HICUPY_PAGE && (in_region ? page->launch == hicupy_watched_launches : !hicupy_region_runs);
}

/* A number that is read has one mark at both ends, and that is seldom news. */
static bool read_as_before(hicupy_page *page, size_t from, size_t bytes)
{
    if (!is_ready(page, from, bytes) || !is_same(page->marks[from], page->marks[from + bytes - 1])) return false;
    if (is_news(in_region ? page->marks[from].device : page->marks[from].host, in_region)) return false;
    if (++page->waited > page->patience) try_to_quieten(page, in_region);
    return true;
}

void hicupy_watch_read(uintptr_t address, size_t bytes, void *code)
{
    hicupy_page *first = bytes - 1 < 8 ? hicupy_page_at(address) : NULL;
    if (first && read_as_before(first, address % HICUPY_PAGE, bytes)) return;
    for (uintptr_t at = address, end = address + bytes; at < end; at = (at | (HICUPY_PAGE - 1)) + 1) {
        hicupy_page *page = hicupy_page_at(at);
        size_t from = at % HICUPY_PAGE, to = hicupy_min(from + (end - at), (size_t)HICUPY_PAGE);
        if (page) read_page(page, from, to, to - from == bytes, code);
        else hicupy_quiet.reads[at / HICUPY_PAGE % HICUPY_QUIET_PAGES] = at / HICUPY_PAGE;
    }
}

void hicupy_copy_members(void *to, const volatile void *from, const char *mask)
{
    uintptr_t page = (copied = (uintptr_t)from) / HICUPY_PAGE;
    size_t bytes = strlen(wanted = mask);
    if (hicupy_quiet.reads[page % HICUPY_QUIET_PAGES] != page || copied % HICUPY_PAGE + bytes > HICUPY_PAGE)
        hicupy_watch_read(copied, bytes, __builtin_return_address(0));
    wanted = NULL;
    memcpy(to, (const void *)from, bytes);
}

/* Most writes find the same mark as the one before, or the one that it left. */
static bool write_as_before(hicupy_page *page, size_t from, size_t bytes, void *code)
{
    hicupy_mark *marks = page->marks + from, old = marks[0];
    if (!is_ready(page, from, bytes)) return false;
    for (size_t n = 1; n < bytes; n++)
        if (!is_same(marks[n], old)) return false;
    if (is_same(old, in_region ? (hicupy_mark){not_copied_out, WRITTEN} : (hicupy_mark){PLAIN, PLAIN})) return true;
    if (!in_region) return !old.host && hicupy_causes[old.device].code == code;
    if (!old.device) return true;
    if (!last_written || !hicupy_is_held(old) ||
        page->address + from - last_written->box.begin >= last_written->box.run)
        return false;
    overwrite(old, last_written, bytes);
    for (size_t n = 0; n < bytes; n++) marks[n] = (hicupy_mark){not_copied_out, WRITTEN};
    return true;
}

void hicupy_watch_write(uintptr_t address, size_t bytes, void *code)
{
    hicupy_page *first = bytes - 1 < 16 ? hicupy_page_at(address) : NULL;
    if (first && write_as_before(first, address % HICUPY_PAGE, bytes, code)) return;
    for (uintptr_t at = address, end = address + bytes; at < end; at = (at | (HICUPY_PAGE - 1)) + 1) {
        hicupy_page *page = hicupy_page_at(at);
        if (page) write_page(page, at % HICUPY_PAGE, hicupy_min(at % HICUPY_PAGE + (end - at), (size_t)HICUPY_PAGE), code);
    }
}

void hicupy_watch_unseen(const hicupy_box *box)
{
    for (uintptr_t at = box->begin & -HICUPY_PAGE; at < box->end; at += HICUPY_PAGE)
        if (hicupy_page_at(at)) use_in_region(hicupy_page_at(at));
}

static hicupy_mark found_again(hicupy_mark old, uintptr_t address, size_t bytes, void *context)
{
    return old.host == lost ? (hicupy_mark){PLAIN, WRITTEN} : old;
}

void hicupy_watch_undone(const hicupy_box *box) { hicupy_change_box(box, found_again, NULL); }
