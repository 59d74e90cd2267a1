/* Finds the device copy, tile or local variable that an access falls in, and checks its bounds. */
#include "checking.h"

#include <sys/mman.h>

/* A watched page takes 6 to 24 times its size. */
#define MOST_CELLS_OF_AREA (1 << 21)
#define MOST_CELLS (1 << 23)
#define MOST_ACCESSES (1L << 26)

struct hicupy_unchecked hicupy_unchecked[HICUPY_CACHED_SITES];

static const hicupy_region *region;
static hicupy_area *copies, *locals, **of_argument;
static size_t copy_count, cells_made;
static int finest;
static long accesses;
static bool stopped, partial;

/* The area of each site's last access, unless it has gaps. */
static struct recent {
    hicupy_area *area;
    int site;
} recents[HICUPY_CACHED_SITES];

static int by_address(const void *one, const void *other)
{
    const hicupy_area *a = one, *b = other;
    return a->begin < b->begin ? -1 : a->begin > b->begin;
}

void hicupy_start_areas(const hicupy_region *given)
{
    region = given;
    copy_count = region->launch->copy_count;
    copies = hicupy_zeroed(region->site, copy_count, sizeof *copies);
    for (size_t n = 0; n < copy_count; n++) {
        hicupy_copy *copy = region->launch->copies[n];
        copies[n] = (hicupy_area){HICUPY_COPY_AREA, 0, copy->device, copy->box.end - copy->box.begin, .copy = copy};
    }
    qsort(copies, copy_count, sizeof *copies, by_address);
    of_argument = hicupy_zeroed(region->site, region->argument_count, sizeof *of_argument);
    for (int n = 0; n < region->argument_count; n++) {
        hicupy_copy *copy = region->launch->bindings[n].copy;
        if (copy)
            of_argument[n] =
                bsearch(&(hicupy_area){.begin = copy->device}, copies, copy_count, sizeof *copies, by_address);
    }
}

void hicupy_divide_area(hicupy_area *area, size_t element)
{
    area->shift = __builtin_ctzl(element | finest);
    size_t page_count = area->bytes / HICUPY_PAGE + 1;
    if (page_count <= area->page_count) return;
    area->page_count = page_count;
    area->pages = hicupy_zeroed(region->site, page_count, sizeof *area->pages);
    if (area->kind == HICUPY_TILE_AREA)
        area->sources = hicupy_zeroed(region->site, page_count * HICUPY_PAGE >> area->shift, sizeof *area->sources);
}

void hicupy_make_areas(int local_count, int grain)
{
    finest = grain;
    locals = hicupy_zeroed(region->site, local_count, sizeof *locals);
    for (hicupy_area *area = copies; area < copies + copy_count; area++)
        if (area->copy->written) hicupy_divide_area(area, area->copy->section.element);
}

void hicupy_say_partial(void)
{
    if (partial) return;
    partial = true;
    hicupy_event_begin("partial");
    hicupy_event_end();
}

void hicupy_stop_watching(void)
{
    stopped = true;
    hicupy_say_partial();
}

/* One call for many pages costs less than a fault for each. */
static hicupy_cell *new_cells(size_t count)
{
    static hicupy_cell *next;
    static size_t left;
    if (left < count) {
        left = hicupy_max(count, hicupy_min(cells_made, (size_t)1 << 16));
        next = mmap(NULL, left * sizeof *next, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_POPULATE, -1, 0);
        if (next == MAP_FAILED) return hicupy_stop_watching(), NULL;
    }
    left -= count;
    return (next += count) - count;
}

static inline hicupy_cell *current(const hicupy_area *area, hicupy_cell *cell)
{
    if (cell->write.time < area->since) cell->write.time = 0;
    if (cell->read.time < area->since) cell->read.time = 0;
    return cell;
}

hicupy_cell *hicupy_cell_at(hicupy_area *area, const char *address)
{
    size_t offset = address - area->begin, page = offset / HICUPY_PAGE, each = HICUPY_PAGE >> area->shift;
    if (stopped || !area->pages) return NULL;
    if (!area->pages[page]) {
        if (!hicupy_is_sampled(page, area->page_count, MOST_CELLS_OF_AREA / each)) return hicupy_say_partial(), NULL;
        if ((cells_made += each) > MOST_CELLS) return hicupy_stop_watching(), NULL;
        if (!(area->pages[page] = new_cells(each))) return NULL;
    }
    return current(area, &area->pages[page][offset % HICUPY_PAGE >> area->shift]);
}

static uintptr_t on_host(const hicupy_area *area, const char *address)
{
    return area->copy->box.begin + (address - area->begin);
}

void hicupy_put_place(const hicupy_area *area, const char *address)
{
    if (area->kind == HICUPY_LOCAL_AREA) {
        hicupy_put(", \"local\": %d, \"offset\": %ld", area->number, (long)(address - area->begin));
    } else if (area->kind == HICUPY_TILE_AREA) {
        const hicupy_tile *tile = &hicupy_tiles[area->number];
        long rest = (address - area->begin) / tile->element, subscripts[HICUPY_MAX_RANK];
        for (int d = tile->rank; d--; rest /= tile->capacity[d]) subscripts[d] = tile->origin[d] + rest % tile->capacity[d];
        hicupy_put(", \"tile\": %d, \"offset\": %ld, \"subscripts\": [", area->number,
                   (long)(address - area->begin) % tile->element);
        for (int d = 0; d < tile->rank; d++) hicupy_put("%s%ld", d ? ", " : "", subscripts[d]);
        hicupy_put("]");
    } else {
        const hicupy_copy *copy = area->copy;
        hicupy_array array = {copy->section, copy->box, copy->site, copy->kind, copy->serial, .copy = area->copy};
        hicupy_put_array(&array, on_host(area, address));
    }
}

static bool holds(const hicupy_area *area, const char *address, size_t bytes)
{
    size_t offset = address - area->begin;
    if (offset >= area->bytes || bytes > area->bytes - offset) return false;
    return !area->copy || !area->copy->box.rank || hicupy_box_holds(&area->copy->box, on_host(area, address), bytes);
}

/* The copy that holds the address, or else the nearest. */
hicupy_area *hicupy_copy_area_at(const char *address)
{
    size_t low = 0, high = copy_count;
    while (high - low > 1) {
        size_t middle = (low + high) / 2;
        *(copies[middle].begin <= address ? &low : &high) = middle;
    }
    bool next_is_nearer =
        high < copy_count && copies[high].begin - address < address - copies[low].begin - (long)copies[low].bytes;
    return copy_count ? &copies[low + next_is_nearer] : NULL;
}

hicupy_area *hicupy_area_of(int site, hicupy_action use, int where, char *address, size_t bytes)
{
    extern char __executable_start, _end;
    if (where <= HICUPY_FIRST_LOCAL) {
        hicupy_area *local = &locals[HICUPY_FIRST_LOCAL - where];
        return holds(local, address, bytes) ? local : NULL;
    }
    hicupy_area *area = where >= 0 ? of_argument[where] : NULL, *tile;
    if (area && holds(area, address, bytes)) return area;
    if ((tile = hicupy_tile_at(address))) return holds(tile, address, bytes) ? tile : NULL;
    if (!area && (area = hicupy_copy_area_at(address)) && holds(area, address, bytes)) return area;
    /* Strings and static tables are in the program itself. */
    if (where == HICUPY_ANYWHERE || (&__executable_start <= address && address < &_end)) return NULL;
    hicupy_settle_read();
    hicupy_event_begin("outside");
    hicupy_put_access("second", hicupy_access_now(site, use));
    bool near = area && labs(address - area->begin) < (long)area->bytes + HICUPY_PAGE / 4;
    if (near || (where >= 0 && of_argument[where]))
        hicupy_put_place(area, holds(area, address, 1) ? address + bytes - 1 : address);
    hicupy_end_with_event();
}

static inline void count_access(const hicupy_area *area)
{
    if (area->kind == HICUPY_TILE_AREA) hicupy_tile_accesses++;
    else if (++accesses == MOST_ACCESSES) hicupy_stop_watching();
}

void hicupy_note_access(hicupy_area *area, int site, hicupy_action use, char *address, size_t bytes)
{
    size_t grain = (size_t)1 << area->shift, before = (address - area->begin) % grain;
    bool is_read = use <= HICUPY_PEEK, is_whole = !before && !(bytes % grain);
    for (char *at = address - before; at < address + bytes; at += grain) {
        hicupy_cell *cell = hicupy_cell_at(area, at);
        if (!cell) continue;
        hicupy_access access = hicupy_access_now(site, use);
        /* Threads may rightly have different parts of one cell. */
        if (!is_whole && !is_read && !cell->write.time) cell->write = access;
        if (!is_whole) continue;
        /* A struct's padding is never written. */
        bool is_spare = at > address && !cell->write.time && area->kind == HICUPY_TILE_AREA;
        if ((is_read || use == HICUPY_UPDATE) && !is_spare) hicupy_note_read(area, cell, at, access);
        if (!is_read) hicupy_note_write(area, cell, at, access);
    }
    count_access(area);
}

static void leave_unchecked(int site, const hicupy_area *area, const char *begin, size_t length, size_t bytes)
{
    if (area->copy && area->copy->box.rank) return;
    length = hicupy_min(length, (size_t)(area->begin + area->bytes - begin));
    hicupy_unchecked[site % HICUPY_CACHED_SITES] =
        (struct hicupy_unchecked){(uintptr_t)begin, length < bytes ? 0 : length - bytes + 1};
}

__attribute__((noinline)) static void check_anew(int site, hicupy_action use, int where, char *address, size_t bytes)
{
    hicupy_area *area = hicupy_area_of(site, use, where, address, bytes);
    if (!area) return;
    bool is_tile = area->kind == HICUPY_TILE_AREA;
    if (stopped || !area->pages || (is_tile && !hicupy_checks_tiles) || use == HICUPY_REDUCE)
        leave_unchecked(site, area, area->begin, area->bytes, bytes);
    else if (bytes <= HICUPY_PAGE && !hicupy_cell_at(area, address))
        leave_unchecked(site, area, address - (address - area->begin) % HICUPY_PAGE, HICUPY_PAGE, bytes);
    else
        hicupy_note_access(area, site, use, address, bytes);
    if (area->pages && use != HICUPY_REDUCE && !(area->copy && area->copy->box.rank))
        recents[site % HICUPY_CACHED_SITES] = (struct recent){area, site};
}

/* For an access that takes up just one cell, in a page that is watched already. */
static inline hicupy_cell *only_cell(const hicupy_area *area, char *address, size_t bytes)
{
    size_t offset = address - area->begin;
    if (offset >= area->bytes || bytes != (size_t)1 << area->shift || offset & (bytes - 1)) return NULL;
    hicupy_cell *cells = area->pages[offset / HICUPY_PAGE];
    if (!cells || stopped || (area->kind == HICUPY_TILE_AREA && !hicupy_checks_tiles)) return NULL;
    return current(area, cells + (offset % HICUPY_PAGE >> area->shift));
}

void hicupy_check_access(int site, hicupy_action use, int where, const volatile void *given, unsigned long bytes)
{
    char *address = (char *)given;
    const struct recent *recent = &recents[site % HICUPY_CACHED_SITES];
    hicupy_area *area = recent->area;
    if (hicupy_doubt_count) hicupy_settle_write();
    hicupy_cell *cell = area && recent->site == site ? only_cell(area, address, bytes) : NULL;
    if (!cell) return check_anew(site, use, where, address, bytes);
    if (!hicupy_tells_nothing(cell, use)) {
        hicupy_access access = hicupy_access_now(site, use);
        if (use <= HICUPY_PEEK || use == HICUPY_UPDATE) hicupy_note_read(area, cell, address, access);
        if (use > HICUPY_PEEK) hicupy_note_write(area, cell, address, access);
    }
    count_access(area);
}

void hicupy_check_local(int number, const volatile void *address, unsigned long bytes)
{
    hicupy_area *area = &locals[number];
    *area = (hicupy_area){HICUPY_LOCAL_AREA, number, (char *)address, bytes, .since = hicupy_clock.now + 1, .pages = area->pages,
                          .page_count = area->page_count};
    hicupy_divide_area(area, bytes);
}
