/* Runs a launch that hicupy_capture.c recorded, through the kernel's own launcher.
 * The copies keep the addresses that they had in the sequential run; nothing is read at those. */
#include "hicupy_internal.h"

static hicupy_site site;
static FILE *input;
static void **taken;
static size_t taken_count;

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

/* The whole span, so that what a kernel writes between a section's rows is seen too. */
static hicupy_box span_of(const hicupy_copy *copy)
{
    return (hicupy_box){.begin = copy->box.begin, .end = copy->box.end, .run = copy->box.end - copy->box.begin};
}

static void save_result(const char *stem, size_t number, hicupy_copy *copy, char *bytes)
{
    char suffix[64];
    hicupy_box span = span_of(copy);
    hicupy_download(site, copy, &span, bytes, true);
    snprintf(suffix, sizeof suffix, "%zu.actual", number);
    FILE *output = open_file(stem, suffix, "wb");
    if ((fwrite(bytes, 1, span.run, output) != span.run) | fclose(output)) hicupy_fail(site, "cannot save the kernel's results");
}

void hicupy_replay(void (*launcher)(hicupy_region *), const char *stem, const char *name, const char *file, int line)
{
    site = (hicupy_site){file, line};
    input = open_file(stem, "launch", "rb");
    hicupy_region region = *(hicupy_region *)take(sizeof region);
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
    size_t count = *(size_t *)take(sizeof count);
    hicupy_copy **copies = kept(hicupy_zeroed(site, count, sizeof *copies));
    char **results = kept(hicupy_zeroed(site, count, sizeof *results));
    for (size_t n = 0; n < count; n++) {
        bool written = *(bool *)take(sizeof written);
        hicupy_section section = take_section();
        copies[n] = hicupy_create(site, &section, HICUPY_GLOBAL_COPY);
        hicupy_box span = span_of(copies[n]);
        char *bytes = take(span.run);
        hicupy_upload(site, copies[n], &span, bytes);
        results[n] = written ? bytes : NULL;
    }
    fclose(input);

    launcher(&region);
    for (size_t n = 0; n < count; n++)
        if (results[n]) save_result(stem, n, copies[n], results[n]);
    for (size_t n = 0; n < count; n++) hicupy_destroy(site, copies[n]);
    while (taken_count) free(taken[--taken_count]);
    hicupy_unlock();
}
