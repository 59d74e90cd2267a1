/* Writes a launch's arguments and device copies to a file, with the host's addresses in all pointers. */
#include "hicupy_internal.h"

hicupy_box hicupy_span_of(const hicupy_copy *copy)
{
    return (hicupy_box){.begin = copy->box.begin, .end = copy->box.end, .run = copy->box.end - copy->box.begin};
}

static void put_section(FILE *file, const hicupy_section *section)
{
    size_t length = strlen(section->name) + 1;
    fwrite(section, sizeof *section, 1, file);
    fwrite(&length, sizeof length, 1, file);
    fwrite(section->name, 1, length, file);
    if (section->pointers) fwrite(section->pointers, sizeof *section->pointers, section->pointers[0] + 1, file);
}

static void put_value(FILE *file, hicupy_site site, const hicupy_section *section, const void *bound)
{
    char *value = memcpy(hicupy_zeroed(site, 1, section->element), bound, section->element);
    if (!hicupy_is_sequential) hicupy_restore_value(section, value);
    fwrite(value, 1, section->element, file);
    free(value);
}

static void put_contents(FILE *file, hicupy_site site, hicupy_copy *copy)
{
    hicupy_box span = hicupy_span_of(copy);
    if (hicupy_is_sequential) {
        fwrite(copy->device, 1, span.run, file);
        return;
    }
    char *bytes = hicupy_zeroed(site, 1, span.run);
    hicupy_download(site, copy, &span, bytes, false);
    fwrite(bytes, 1, span.run, file);
    free(bytes);
}

void hicupy_record_launch(const hicupy_region *region, FILE *file, long *offsets)
{
    hicupy_launch *launch = region->launch;
    fwrite(region, sizeof *region, 1, file);
    if (region->grid_rank) fwrite(region->grid, sizeof(long), region->grid_rank, file);
    if (region->block_rank) fwrite(region->block, sizeof(long), region->block_rank, file);
    for (int n = 0; n < region->argument_count; n++) {
        const hicupy_argument *argument = &region->arguments[n];
        fwrite(&argument->use, sizeof argument->use, 1, file);
        put_section(file, &argument->section);
        if (argument->use & HICUPY_VALUE) put_value(file, region->site, &argument->section, launch->bindings[n].value);
    }
    fwrite(&launch->copy_count, sizeof launch->copy_count, 1, file);
    for (size_t n = 0; n < launch->copy_count; n++) {
        hicupy_copy *copy = launch->copies[n];
        fwrite(&copy->written, sizeof copy->written, 1, file);
        put_section(file, &copy->section);
        if (offsets) offsets[n] = ftell(file);
        put_contents(file, region->site, copy);
    }
}
