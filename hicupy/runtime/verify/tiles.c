/* Follows shared-memory tiles: their lives, their bounds, and the copies into and out of them. */
#include "checking.h"

hicupy_tile *hicupy_tiles;
bool hicupy_checks_tiles = true;
long hicupy_tile_accesses;

static hicupy_area *tiles;
static int tile_count;

void hicupy_make_tiles(int count)
{
    tile_count = count;
    tiles = hicupy_zeroed(HICUPY_NOWHERE, count, sizeof *tiles);
    hicupy_tiles = hicupy_zeroed(HICUPY_NOWHERE, count, sizeof *hicupy_tiles);
}

hicupy_area *hicupy_tile_at(const char *address)
{
    for (hicupy_area *area = tiles; area < tiles + tile_count; area++)
        if ((size_t)(address - area->begin) < area->bytes) return area;
    return NULL;
}

/* Every thread opens it, and a barrier lies between one life of the memory and the next. */
void hicupy_check_tile(int number, const hicupy_tile *tile)
{
    static bool checked = true;
    hicupy_area *area = &tiles[number];
    uint32_t round = hicupy_clock.groups[1].begin;
    hicupy_tiles[number] = *tile;
    if (area->since == round && area->begin == tile->storage) return;
    if (hicupy_checks_tiles != checked) memset(hicupy_unchecked, 0, sizeof hicupy_unchecked);
    if (!(checked = hicupy_checks_tiles)) hicupy_say_partial();
    area->kind = HICUPY_TILE_AREA;
    area->number = number;
    area->begin = tile->storage;
    area->bytes = tile->element;
    area->since = round;
    for (int d = 0; d < tile->rank; d++) area->bytes *= tile->capacity[d];
    for (hicupy_area *other = tiles; other < tiles + tile_count; other++)
        if (other != area && other->begin < area->begin + area->bytes && area->begin < other->begin + other->bytes)
            other->bytes = 0;
    hicupy_divide_area(area, tile->element);
}

void hicupy_check_outside_tile(int site, int number, const long *subscripts)
{
    const hicupy_tile *tile = &hicupy_tiles[number];
    hicupy_settle_read();
    hicupy_event_begin("outside_tile");
    hicupy_put_access("second", hicupy_access_now(site, HICUPY_READ));
    hicupy_put(", \"tile\": %d, \"offset\": 0, \"subscripts\": [", number);
    for (int d = 0; d < tile->rank; d++) hicupy_put("%s%ld", d ? ", " : "", subscripts[d]);
    hicupy_put("], \"ranges\": [");
    for (int d = 0; d < tile->rank; d++)
        hicupy_put("%s[%ld, %ld]", d ? ", " : "", tile->origin[d], tile->origin[d] + tile->extent[d] - 1);
    hicupy_put("]");
    hicupy_end_with_event();
}

static void note_sources(hicupy_area *tile, char *in_tile, hicupy_area *area, char *in_array, size_t bytes, int site)
{
    for (size_t offset = 0; offset < bytes; offset += (size_t)1 << tile->shift) {
        hicupy_cell *cell = area ? hicupy_cell_at(area, in_array + offset) : NULL;
        hicupy_source *source = &tile->sources[(in_tile + offset - tile->begin) >> tile->shift];
        *source = (hicupy_source){cell && area->shift == tile->shift ? in_array + offset : NULL, hicupy_access_now(site, HICUPY_LOAD)};
        if (cell && hicupy_is_concurrent(cell->write)) source->rival = cell->write;
    }
}

void hicupy_check_move(int site, hicupy_action use, int where, int checked, void *in_tile, volatile void *given,
                       unsigned long bytes)
{
    char *in_array = (char *)given;
    hicupy_settle_write();
    hicupy_area *tile = hicupy_checks_tiles ? hicupy_tile_at(in_tile) : NULL;
    /* The kernel's own test lets through what lies between a section's rows. */
    hicupy_area *area = use == HICUPY_SKIP ? NULL : hicupy_area_of(site, use, checked ? HICUPY_ANYWHERE : where, in_array, bytes);
    bool missing = use == HICUPY_SKIP || (!area && where != HICUPY_ANYWHERE);
    if (use == HICUPY_STORE) {
        if (missing) return;
        /* Putting back what was loaded disturbs no reader, but would undo another's write. */
        const hicupy_cell *cell = tile ? hicupy_cell_at(tile, in_tile) : NULL;
        bool as_loaded = (!cell || cell->write.use == HICUPY_LOAD) && !memcmp(in_tile, in_array, bytes);
        if (tile) hicupy_note_access(tile, site, HICUPY_READ, in_tile, bytes);
        if (area) hicupy_note_access(area, site, as_loaded ? HICUPY_READ : use, in_array, bytes);
        memcpy(in_array, in_tile, bytes);
        return;
    }
    if (tile) hicupy_note_access(tile, site, missing ? HICUPY_SKIP : use, in_tile, bytes);
    if (tile) note_sources(tile, in_tile, area, in_array, bytes, site);
    missing ? memset(in_tile, 0, bytes) : memcpy(in_tile, in_array, bytes);
}
