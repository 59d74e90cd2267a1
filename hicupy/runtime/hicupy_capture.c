/* The sequential run of `hicupy verify`. The regions run on the host, and some are recorded.
 *
 * The directives keep device copies as usual, and those are a launch's inputs. Results are the host's,
 * as in plain C, except that a detached copy takes the host's place for the length of a region.
 *
 * For launch N, the folder HICUPY_CAPTURES gets N.launch (for hicupy_replay.c), N.json, and for each
 * copy C that is written N.C.input, N.C.before and N.C.expected.
 */
#include "hicupy_internal.h"

#include <errno.h>

/* Past these, a kernel's launches are recorded at each power of two. */
#define FIRST_LAUNCHES 4

long hicupy_steps;

static hicupy_region *region;
static hicupy_region open_region;
static long *launch_counts, recorded;
static size_t kernel_count;
static bool recording, empty;
static FILE *summary;
static char **displaced; /* the host's own contents, for each detached copy */
static const char *folder;

typedef struct {
    hicupy_box box;
    char *saved;
} tile;

static tile *tiles;
static size_t tile_count;
static __thread bool inside;

static FILE *create(hicupy_site site, long launch, long copy, const char *kind)
{
    char path[4096];
    if (copy < 0)
        snprintf(path, sizeof path, "%s/%ld.%s", folder, launch, kind);
    else
        snprintf(path, sizeof path, "%s/%ld.%ld.%s", folder, launch, copy, kind);
    FILE *file = fopen(path, "wb");
    if (!file) hicupy_fail(site, "cannot record the kernel's data: %s", strerror(errno));
    return file;
}

static void finish(hicupy_site site, FILE *file)
{
    if (ferror(file) | fclose(file)) hicupy_fail(site, "cannot record the kernel's data: %s", strerror(errno));
}

static size_t span_of(const hicupy_copy *copy) { return copy->box.end - copy->box.begin; }

static void record_bytes(size_t n, const char *kind, const void *bytes)
{
    FILE *file = create(region->site, recorded, (long)n, kind);
    fwrite(bytes, 1, span_of(region->launch->copies[n]), file);
    finish(region->site, file);
}

static void record_launch(void)
{
    FILE *file = create(region->site, recorded, -1, "launch");
    hicupy_record_launch(region, file);
    finish(region->site, file);
}

/* Names an array for the report: as the kernel does, where that is as exact as the directive. */
static void describe(size_t n)
{
    const hicupy_copy *copy = region->launch->copies[n];
    hicupy_section named = copy->section;
    for (int a = region->argument_count; a--;) {
        const hicupy_section *section = &region->arguments[a].section;
        bool same = section->element == named.element && section->type == copy->section.type;
        if (region->launch->bindings[a].copy == copy && region->arguments[a].use & HICUPY_WRITTEN && same) {
            named = *section;
            if (named.rank == 1 && named.base == copy->section.base) named = copy->section;
            named.name = section->name;
        }
    }
    fprintf(summary, "{\"copy\": %zu, \"type\": %d, \"first\": %ld, \"row\": %d, \"name\": \"", n, named.type,
            (long)(copy->box.begin - (uintptr_t)named.base) / (long)named.element, copy->parent != 0);
    for (const char *c = named.name; *c; c++) fputc(*c == '"' || *c == '\\' ? '?' : *c, summary);
    fputs("\", \"lengths\": [", summary);
    for (int d = 0; d < named.rank; d++) fprintf(summary, "%s%ld", d ? ", " : "", named.range[d].length);
    fputs("]}, ", summary);
}

static bool is_empty(const long *sizes, int rank)
{
    while (rank--)
        if (sizes[rank] <= 0) return true;
    return false;
}

static void report_counts(void)
{
    hicupy_site site = {"hicupy", 0};
    FILE *file = create(site, 0, -1, "counts");
    for (size_t n = 0; n < kernel_count; n++) fprintf(file, "%ld\n", launch_counts[n]);
    finish(site, file);
}

__attribute__((constructor(101))) static void start(void)
{
    hicupy_is_sequential = true;
    if ((folder = getenv("HICUPY_CAPTURES"))) atexit(report_counts);
}

void hicupy_sequential_begin(hicupy_region *given, int kernel)
{
    hicupy_enter(given->site);
    open_region = *given;
    region = &open_region;
    inside = true;
    /* A launch of nothing needs no device copies, and is checked by the program's output. */
    if ((empty = is_empty(region->grid, region->grid_rank) || is_empty(region->block, region->block_rank))) return;
    while (kernel_count <= (size_t)kernel) {
        launch_counts = hicupy_grown(region->site, launch_counts, kernel_count, sizeof *launch_counts);
        launch_counts[kernel_count++] = 0;
    }
    long count = ++launch_counts[kernel];
    recording = folder && (count <= FIRST_LAUNCHES || !(count & (count - 1)));
    hicupy_bind(region);
    hicupy_launch *launch = region->launch;
    if (launch->copy_count) qsort(launch->copies, launch->copy_count, sizeof *launch->copies, hicupy_by_age);
    if (recording) {
        recorded++;
        record_launch();
        summary = create(region->site, recorded, -1, "json");
        fprintf(summary, "{\"kernel\": %d, \"launch\": %ld, \"arrays\": [", kernel, count);
    }
    displaced = hicupy_zeroed(region->site, launch->copy_count, sizeof *displaced);
    for (size_t n = 0; n < launch->copy_count; n++) {
        hicupy_copy *copy = launch->copies[n];
        char *host = (char *)copy->box.begin;
        bool differs = copy->detached && memcmp(host, copy->device, span_of(copy));
        if (differs || (copy->detached && copy->written)) {
            hicupy_pack(&copy->box, host, displaced[n] = hicupy_zeroed(region->site, 1, span_of(copy)));
            hicupy_download(region->site, copy, &copy->box, host, true);
        }
        if (!recording || !copy->written) continue;
        describe(n);
        record_bytes(n, "input", copy->device);
        record_bytes(n, "before", host);
    }
    /* The arguments live in the caller's block, which ends before the region does. */
    size_t size = region->argument_count * sizeof *region->arguments;
    region->arguments = hicupy_zeroed(region->site, 1, size);
    if (size) memcpy(region->arguments, given->arguments, size);
    hicupy_steps = 0;
}

bool hicupy_is_recording(void) { return inside && recording && !empty; }

void hicupy_sequential_end(void)
{
    while (tile_count) hicupy_sequential_tile_end((void *)tiles[tile_count - 1].box.base);
    inside = false;
    if (empty) {
        hicupy_unlock();
        return;
    }
    for (size_t n = 0; n < region->launch->copy_count; n++) {
        hicupy_copy *copy = region->launch->copies[n];
        char *host = (char *)copy->box.begin;
        if (recording && copy->written) record_bytes(n, "expected", host);
        if (copy->written) hicupy_upload(region->site, copy, &copy->box, host);
        if (displaced[n]) hicupy_unpack(&copy->box, displaced[n], host);
        free(displaced[n]);
    }
    if (recording) {
        fputs("null], ", summary);
        hicupy_report_sums(summary, region->launch);
        fprintf(summary, "\"steps\": %ld}\n", hicupy_steps);
        finish(region->site, summary);
    }
    free(displaced);
    hicupy_unbind(region);
    free(region->arguments);
    hicupy_unlock();
}

/* A tile that is copied out `to` another array is only a scratch copy of its own. */

void hicupy_sequential_tile(hicupy_site site, const hicupy_section *section)
{
    if (!inside) return;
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
    if (!inside) return;
    hicupy_section from = hicupy_resolve(site, section), to = hicupy_resolve(site, target);
    hicupy_box source = hicupy_box_of(&from), destination = hicupy_box_of(&to);
    size_t bytes = source.run * hicupy_run_count(&source), wanted = destination.run * hicupy_run_count(&destination);
    char *packed = hicupy_zeroed(site, 1, bytes > wanted ? bytes : wanted);
    hicupy_pack(&source, (char *)source.begin, packed);
    hicupy_unpack(&destination, packed, (char *)destination.begin);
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
    for (size_t n = inside ? tile_count : 0; n--;) {
        if (tiles[n].box.base != (uintptr_t)base) continue;
        hicupy_unpack(&tiles[n].box, tiles[n].saved, (char *)tiles[n].box.begin);
        free(tiles[n].saved);
        tiles[n] = tiles[--tile_count];
    }
}
