/* In the sequential run, a tile that is copied out `to` another array is only a scratch copy of its own. */
#include "verify.h"

typedef struct {
    hicupy_box box;
    char *saved;
} tile;

static tile *tiles;
static size_t tile_count;

void hicupy_sequential_tile(hicupy_site site, const hicupy_section *section)
{
    if (!hicupy_in_region) return;
    hicupy_section resolved = hicupy_resolve(site, section);
    tile made = {hicupy_box_of(&resolved), NULL};
    hicupy_sequential_tile_end(section->base);
    made.saved = hicupy_zeroed(site, hicupy_run_count(&made.box), made.box.run);
    hicupy_pack(&made.box, (char *)made.box.begin, made.saved);
    tiles = hicupy_grown(site, tiles, tile_count, sizeof *tiles);
    tiles[tile_count++] = made;
}

void hicupy_sequential_tile_to(hicupy_site site, const hicupy_section *section, const hicupy_section *target)
{
    if (!hicupy_in_region) return;
    hicupy_section from = hicupy_resolve(site, section), to = hicupy_resolve(site, target);
    hicupy_box source = hicupy_box_of(&from), destination = hicupy_box_of(&to);
    size_t bytes = source.run * hicupy_run_count(&source), wanted = destination.run * hicupy_run_count(&destination);
    char *packed = hicupy_zeroed(site, 1, bytes > wanted ? bytes : wanted);
    hicupy_pack(&source, (char *)source.begin, packed);
    hicupy_watch_unseen(&destination);
    hicupy_unpack(&destination, packed, (char *)destination.begin);
    for (size_t run = 0; run < hicupy_run_count(&destination); run++)
        hicupy_watch_write(hicupy_run_at(&destination, run), destination.run, NULL);
    /* What is stored to the tile's own array must outlast the tile. */
    for (tile *open = tiles; open < tiles + tile_count; open++)
        for (size_t run = 0; open->box.base == destination.base && run < hicupy_run_count(&open->box); run++)
            for (size_t offset = 0; offset < open->box.run; offset++) {
                uintptr_t address = hicupy_run_at(&open->box, run) + offset;
                if (hicupy_box_holds(&destination, address, 1)) open->saved[run * open->box.run + offset] = *(char *)address;
            }
    free(packed);
}

void hicupy_sequential_tile_end(const volatile void *base)
{
    for (size_t n = hicupy_in_region ? tile_count : 0; n--;) {
        if (tiles[n].box.base != (uintptr_t)base) continue;
        hicupy_unpack(&tiles[n].box, tiles[n].saved, (char *)tiles[n].box.begin);
        hicupy_watch_undone(&tiles[n].box);
        free(tiles[n].saved);
        tiles[n] = tiles[--tile_count];
    }
}

void hicupy_end_tiles(void)
{
    while (tile_count) hicupy_sequential_tile_end((void *)tiles[tile_count - 1].box.base);
}
