/* The regions run on the host, and some of their launches are checked and recorded.
 *
 * The directives keep device copies as usual, and those are a launch's inputs. Results are the host's,
 * as in plain C, except that a detached copy takes the host's place for the length of a region.
 *
 * For recording N, the folder HICUPY_CAPTURES gets N.launch (for hicupy_replay.c), N.json, and for each copy C that is
 * written N.C.expected, and N.C.before if the host's differed from it. The file `counts` holds the tallies.
 */
#include "verify.h"

#include <errno.h>
#include <fcntl.h>
#include <fenv.h>
#include <sys/mman.h>
#include <sys/statvfs.h>
#include <unistd.h>

/* Past these, a kernel's launches are sampled at each power of two. */
#define FIRST_LAUNCHES 4
/* The threads of other launches are checked too, until a kernel's iterations add up to this. A fork counts as many. */
#define CHECKED_STEPS (1L << 21)
#define FORK_STEPS (1L << 16)
/* A kernel's first launch is recorded if the disk has room, and later ones until they add up to this. */
#define KERNEL_BYTES ((size_t)1 << 30)
/* With this much on the disk, the program waits for it to be replayed and removed. */
#define WAITING_BYTES ((size_t)256 << 20)
/* A larger copy takes the host's results only when it is needed, since a launch may change little of it. */
#define EAGER_BYTES ((size_t)256 << 10)

long hicupy_steps;
const char *hicupy_folder;
int hicupy_kernel_number;
long hicupy_launch_number;
__thread bool hicupy_in_region;

static hicupy_region *region;
static hicupy_region open_region;
/* For each kernel, as in verify/session.py. */
static struct tally {
    long launches, checked, steps, recorded_bytes;
} *tallies;
static long recorded;
static size_t waiting_bytes;
static bool recording, empty;
static FILE *summary;
static char **displaced; /* the host's own contents, for each detached copy */

static FILE *create(hicupy_site site, long launch, long copy, const char *kind)
{
    char path[4096];
    if (copy < 0)
        snprintf(path, sizeof path, "%s/%ld.%s", hicupy_folder, launch, kind);
    else
        snprintf(path, sizeof path, "%s/%ld.%ld.%s", hicupy_folder, launch, copy, kind);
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

/* Names an array for the report: as the kernel does, where that is as exact as the directive. */
static void describe(size_t n, long offset)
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
    fprintf(summary, "{\"copy\": %zu, \"type\": %d, \"first\": %ld, \"offset\": %ld, \"name\": \"", n, named.type,
            (long)(copy->box.begin - (uintptr_t)named.base) / (long)named.element, offset);
    for (const char *c = named.name; *c; c++) fputc(*c == '"' || *c == '\\' ? '?' : *c, summary);
    fputs("\", \"lengths\": [", summary);
    for (int d = 0; d < named.rank; d++) fprintf(summary, "%s%ld", d ? ", " : "", named.range[d].length);
    fprintf(summary, copy->parent ? "], \"row\": %ld}, " : "]}, ", copy->row);
}

static bool is_empty(const long *sizes, int rank)
{
    while (rank--)
        if (sizes[rank] <= 0) return true;
    return false;
}

/* The tallies are a mapped file, so that they show the progress and outlast a crash. */
__attribute__((constructor(102))) static void start(void)
{
    char path[4096];
    const char *given = getenv("HICUPY_CAPTURES"), *rounding = getenv("HICUPY_ROUNDING");
    hicupy_is_sequential = true;
    hicupy_sums_wide = rounding && !strcmp(rounding, "wide");
    if (rounding && !hicupy_sums_wide) fesetround(strcmp(rounding, "up") ? FE_DOWNWARD : FE_UPWARD);
    if (!given) return;
    hicupy_folder = strdup(given);
    unsetenv("HICUPY_CAPTURES"); /* the program may run itself again */
    snprintf(path, sizeof path, "%s/counts", hicupy_folder);
    int file = open(path, O_RDWR);
    size_t bytes = lseek(file, 0, SEEK_END);
    tallies = mmap(NULL, bytes, PROT_READ | PROT_WRITE, MAP_SHARED, file, 0);
    if (tallies == MAP_FAILED) hicupy_fail(HICUPY_NOWHERE, "cannot open %s: %s", path, strerror(errno));
    close(file);
    if (*getenv("HICUPY_WATCH")) hicupy_watch_transfers();
}

/* What the replay adds counts too. */
static bool make_room(const hicupy_launch *launch)
{
    size_t bytes = 0;
    long *so_far = &tallies[hicupy_kernel_number].recorded_bytes;
    struct statvfs disk;
    for (size_t n = 0; n < launch->copy_count; n++)
        bytes += span_of(launch->copies[n]) * (launch->copies[n]->written ? 4 : 1);
    if (*so_far && *so_far + bytes > KERNEL_BYTES) return false;
    if (bytes > EAGER_BYTES && !statvfs(hicupy_folder, &disk) && bytes > disk.f_bavail * disk.f_frsize / 2) {
        hicupy_event_begin("unrecorded");
        hicupy_put(", \"bytes\": %zu", bytes);
        hicupy_event_end();
        return false;
    }
    *so_far += bytes;
    waiting_bytes += bytes;
    return true;
}

static void record_inputs(const hicupy_launch *launch)
{
    long *offsets = hicupy_zeroed(region->site, launch->copy_count, sizeof *offsets);
    for (size_t n = 0; n < launch->copy_count; n++) hicupy_bring_up_to_date(region->site, launch->copies[n]);
    FILE *file = create(region->site, ++recorded, -1, "launch");
    hicupy_record_launch(region, file, offsets);
    finish(region->site, file);
    summary = create(region->site, recorded, -1, "json");
    fprintf(summary, "{\"kernel\": %d, \"launch\": %ld, \"arrays\": [", hicupy_kernel_number, hicupy_launch_number);
    for (size_t n = 0; n < launch->copy_count; n++) {
        const hicupy_copy *copy = launch->copies[n];
        if (!copy->written) continue;
        describe(n, offsets[n]);
        if (memcmp((char *)copy->box.begin, copy->device, span_of(copy))) record_bytes(n, "before", (char *)copy->box.begin);
    }
    free(offsets);
}

static void displace_detached(const hicupy_launch *launch)
{
    displaced = hicupy_zeroed(region->site, launch->copy_count, sizeof *displaced);
    for (size_t n = 0; n < launch->copy_count; n++) {
        hicupy_copy *copy = launch->copies[n];
        char *host = (char *)copy->box.begin;
        if (!copy->detached || (!copy->written && !memcmp(host, copy->device, span_of(copy)))) continue;
        hicupy_pack(&copy->box, host, displaced[n] = hicupy_zeroed(region->site, 1, span_of(copy)));
        hicupy_download(region->site, copy, &copy->box, host, true);
    }
}

void hicupy_sequential_begin(hicupy_region *given, int kernel, void (*checking)(hicupy_region *))
{
    hicupy_enter(given->site);
    open_region = *given;
    region = &open_region;
    hicupy_in_region = true;
    /* A launch of nothing needs no device copies, and is checked by the program's output. */
    if ((empty = is_empty(region->grid, region->grid_rank) || is_empty(region->block, region->block_rank))) return;
    hicupy_kernel_number = kernel;
    long count = hicupy_launch_number = hicupy_folder ? ++tallies[kernel].launches : 0;
    bool sampled = count && (count <= FIRST_LAUNCHES || !(count & (count - 1)));
    if (sampled || (count && tallies[kernel].steps < CHECKED_STEPS)) {
        tallies[kernel].checked++;
        hicupy_check_begin(given, checking);
    }
    hicupy_bind(region);
    hicupy_launch *launch = region->launch;
    if (launch->copy_count) qsort(launch->copies, launch->copy_count, sizeof *launch->copies, hicupy_by_age);
    /* The arguments live in the caller's block, which ends before the region does. */
    size_t size = region->argument_count * sizeof *region->arguments;
    region->arguments = hicupy_zeroed(region->site, 1, size);
    if (size) memcpy(region->arguments, given->arguments, size);
    if (hicupy_observer) hicupy_watch_launch(region);
    displace_detached(launch);
    if ((recording = sampled && make_room(launch))) record_inputs(launch);
    if (hicupy_observer) hicupy_watch_region();
    hicupy_steps = 0;
}

bool hicupy_is_recording(void) { return hicupy_in_region && recording && !empty; }

static void wait_for_replays(void)
{
    char path[4096];
    snprintf(path, sizeof path, "%s/0.full", hicupy_folder);
    finish(region->site, create(region->site, 0, -1, "full"));
    while (!access(path, F_OK)) usleep(10000);
    waiting_bytes = 0;
}

void hicupy_sequential_end(long steps)
{
    hicupy_end_tiles();
    hicupy_in_region = false;
    if (empty) {
        hicupy_unlock();
        return;
    }
    for (size_t n = 0; n < region->launch->copy_count; n++) {
        hicupy_copy *copy = region->launch->copies[n];
        char *host = (char *)copy->box.begin;
        if (recording && copy->written) record_bytes(n, "expected", host);
        copy->behind |= copy->written;
        if (copy->detached || copy->slot_count || span_of(copy) <= EAGER_BYTES || region->launch->members.count)
            hicupy_bring_up_to_date(region->site, copy);
        if (displaced[n]) hicupy_unpack(&copy->box, displaced[n], host);
        free(displaced[n]);
    }
    if (hicupy_observer) hicupy_watch_region_end();
    if (hicupy_folder) tallies[hicupy_kernel_number].steps += hicupy_steps + steps + FORK_STEPS;
    if (recording) {
        fputs("null], ", summary);
        hicupy_report_sums(summary, region->launch);
        fprintf(summary, "\"steps\": %ld}\n", hicupy_steps + steps);
        finish(region->site, summary);
    }
    free(displaced);
    hicupy_unbind(region);
    free(region->arguments);
    hicupy_check_end();
    if (waiting_bytes > WAITING_BYTES) wait_for_replays();
    hicupy_unlock();
}
