/* Runs a launch that hicupy_record.c recorded, through the kernel's own launcher.
 * The copies keep the addresses that they had in the recorded program; nothing is read at those. */
#include "hicupy_internal.h"

static hicupy_site site;
static FILE *input;
static void **taken;
static size_t taken_count;

static hicupy_region region;
static hicupy_copy **copies;
static char **results; /* for each copy that is written, at first what it held before the launch */
static size_t copy_count;

static void *kept(void *memory)
{
    taken = hicupy_grown(site, taken, taken_count, sizeof *taken);
    return taken[taken_count++] = memory;
}

static void *take(size_t bytes)
{
    void *memory = kept(hicupy_zeroed(site, 1, bytes));
    if (fread(memory, 1, bytes, input) != bytes) hicupy_fail(site, "the recorded launch is cut short");
    return memory;
}

static hicupy_section take_section(void)
{
    hicupy_section section = *(hicupy_section *)take(sizeof section);
    section.name = take(*(size_t *)take(sizeof(size_t)));
    if (section.pointers) {
        unsigned long count = *(unsigned long *)take(sizeof count);
        unsigned long *pointers = kept(hicupy_zeroed(site, count + 1, sizeof count));
        memcpy(pointers + 1, take(count * sizeof count), count * sizeof count);
        pointers[0] = count;
        section.pointers = pointers;
    }
    return section;
}

static FILE *open_file(const char *stem, const char *suffix, const char *mode)
{
    char path[4096];
    snprintf(path, sizeof path, "%s.%s", stem, suffix);
    FILE *file = fopen(path, mode);
    if (!file) hicupy_fail(site, "cannot open %s", path);
    return file;
}

static void save_result(const char *stem, size_t number, hicupy_copy *copy, char *bytes)
{
    char suffix[64];
    hicupy_box span = hicupy_span_of(copy);
    hicupy_download(site, copy, &span, bytes, true);
    snprintf(suffix, sizeof suffix, "%zu.actual", number);
    FILE *output = open_file(stem, suffix, "wb");
    if ((fwrite(bytes, 1, span.run, output) != span.run) | fclose(output)) hicupy_fail(site, "cannot save the kernel's results");
}

void hicupy_replay_load(const char *stem, const char *name, const char *file, int line)
{
    site = (hicupy_site){file, line};
    input = open_file(stem, "launch", "rb");
    region = *(hicupy_region *)take(sizeof region);
    region.site = site;
    region.name = name;
    region.options &= ~HICUPY_NOWAIT;
    region.grid = take(region.grid_rank * sizeof(long));
    region.block = take(region.block_rank * sizeof(long));
    region.arguments = kept(hicupy_zeroed(site, region.argument_count, sizeof *region.arguments));
    for (hicupy_argument *argument = region.arguments; argument < region.arguments + region.argument_count; argument++) {
        argument->use = *(unsigned *)take(sizeof argument->use) & ~HICUPY_FINDABLE;
        argument->section = take_section();
        if (argument->use & HICUPY_VALUE) argument->section.base = take(argument->section.element);
    }

    hicupy_enter(site);
    copy_count = *(size_t *)take(sizeof copy_count);
    copies = kept(hicupy_zeroed(site, copy_count, sizeof *copies));
    results = kept(hicupy_zeroed(site, copy_count, sizeof *results));
    for (size_t n = 0; n < copy_count; n++) {
        bool written = *(bool *)take(sizeof written);
        hicupy_section section = take_section();
        copies[n] = hicupy_create(site, &section, HICUPY_GLOBAL_COPY);
        hicupy_box span = hicupy_span_of(copies[n]);
        char *bytes = take(span.run);
        hicupy_upload(site, copies[n], &span, bytes);
        results[n] = written ? bytes : NULL;
    }
    fclose(input);
}

void hicupy_replay(void (*launcher)(hicupy_region *), const char *stem, const char *name, const char *file, int line)
{
    hicupy_replay_load(stem, name, file, line);
    launcher(&region);
    for (size_t n = 0; n < copy_count; n++)
        if (results[n]) save_result(stem, n, copies[n], results[n]);
    for (size_t n = 0; n < copy_count; n++) hicupy_destroy(site, copies[n]);
    while (taken_count) free(taken[--taken_count]);
    hicupy_unlock();
}

/* `hicupy tune` loads one launch, and runs it many times. */

void hicupy_replay_run(void (*launcher)(hicupy_region *)) { launcher(&region); }
const char *hicupy_replay_input(size_t n) { return results[n]; }
const char *hicupy_replay_on_device(size_t n) { return copies[n]->device; }

void hicupy_replay_restore(size_t n)
{
    hicupy_box span = hicupy_span_of(copies[n]);
    hicupy_upload(site, copies[n], &span, results[n]);
}

void hicupy_replay_fetch(size_t n, char *bytes)
{
    hicupy_box span = hicupy_span_of(copies[n]);
    hicupy_download(site, copies[n], &span, bytes, false);
}

/* The launchers of `hicupy tune` start their kernels through this, which notes the versions that they use. */

const char *hicupy_replay_started[1024];
int hicupy_replay_started_count;

void hicupy_replay_start(hicupy_region *running, const hicupy_plan *plan)
{
    int n = 0, room = sizeof hicupy_replay_started / sizeof *hicupy_replay_started;
    while (n < hicupy_replay_started_count && hicupy_replay_started[n] != plan->kernel->name) n++;
    if (n == hicupy_replay_started_count && n < room) hicupy_replay_started[hicupy_replay_started_count++] = plan->kernel->name;
    hicupy_start(running, plan);
}
