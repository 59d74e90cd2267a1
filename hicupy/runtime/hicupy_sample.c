/* Captures a few launches of each kernel for `hicupy tune`, from the program as it runs on the device.
 *
 * Launches with the same values and the same sizes of copies count as alike. For slot S of kernel K, the
 * folder HICUPY_SAMPLES gets K-S.launch (for hicupy_replay.c), then K-S.json, and K-S.count with the number
 * of launches that it stands for. K.missed tells why a launch was not captured.
 */
#include "hicupy_internal.h"

#include <errno.h>
#include <fcntl.h>
#include <unistd.h>

/* The first two keep the first launches that differ. Later launches take turns in the others. */
#define SLOTS 4
#define KEPT_SLOTS 2

typedef struct {
    uint64_t likeness;
    size_t bytes;
    long count;
    int count_file;
} slot;

typedef struct {
    slot slots[SLOTS];
    long launches, captured;
    int latest;
    size_t largest;
} sampled_kernel;

static sampled_kernel *kernels;
static size_t kernel_count, bytes_used, bytes_allowed;
static char *folder;

__attribute__((constructor(101))) static void start(void)
{
    const char *given = getenv("HICUPY_SAMPLES"), *room = getenv("HICUPY_SAMPLE_BYTES");
    if (!given || !room) return;
    folder = strdup(given);
    bytes_allowed = strtoull(room, NULL, 10);
    unsetenv("HICUPY_SAMPLES"); /* the program may run itself again */
}

static const char *path_of(int kernel, int slot, const char *kind)
{
    static char path[4096];
    if (slot < 0)
        snprintf(path, sizeof path, "%s/%d.%s", folder, kernel, kind);
    else
        snprintf(path, sizeof path, "%s/%d-%d.%s", folder, kernel, slot, kind);
    return path;
}

static void miss(int kernel, const char *reason)
{
    FILE *file = fopen(path_of(kernel, -1, "missed"), "w");
    if (!file) return;
    fputs(reason, file);
    fclose(file);
}

/* FNV-1a. */
static uint64_t hashed(uint64_t hash, const void *bytes, size_t size)
{
    for (size_t n = 0; n < size; n++) hash = (hash ^ ((const unsigned char *)bytes)[n]) * 0x100000001b3;
    return hash;
}

static slot measure(const hicupy_region *region)
{
    const hicupy_launch *launch = region->launch;
    slot found = {0xcbf29ce484222325, 0, 0, 0};
    for (int n = 0; n < region->argument_count; n++) {
        const hicupy_argument *argument = &region->arguments[n];
        if (argument->use & (HICUPY_VALUE | HICUPY_IMMEDIATE) && !argument->section.pointers)
            found.likeness = hashed(found.likeness, launch->bindings[n].value, launch->bindings[n].size);
    }
    for (size_t n = 0; n < launch->copy_count; n++) found.bytes += hicupy_span_of(launch->copies[n]).run;
    found.likeness = hashed(found.likeness, &found.bytes, sizeof found.bytes);
    return found;
}

/* As the kernel calls it, if it writes it by name. */
static const char *name_of(const hicupy_region *region, const hicupy_copy *copy)
{
    for (int n = 0; n < region->argument_count; n++)
        if (region->launch->bindings[n].copy == copy && region->arguments[n].use & HICUPY_WRITTEN)
            return region->arguments[n].section.name;
    return copy->section.name;
}

static void put_summary(FILE *file, const hicupy_region *region, long number)
{
    const hicupy_launch *launch = region->launch;
    fprintf(file, "{\"launch\": %ld, \"copies\": [", number);
    for (size_t n = 0; n < launch->copy_count; n++) {
        const hicupy_copy *copy = launch->copies[n];
        fprintf(file, "%s{\"type\": %d, \"bytes\": %zu, \"written\": %d, \"pointers\": %d, \"name\": \"", n ? ", " : "",
                copy->section.type, hicupy_span_of(copy).run, copy->written, copy->slot_count != 0);
        for (const char *c = name_of(region, copy); *c; c++) fputc(*c == '"' || *c == '\\' ? '?' : *c, file);
        fputs("\"}", file);
    }
    fputs("]}\n", file);
}

static bool write_launch(hicupy_region *region, int kernel, int number)
{
    hicupy_launch *launch = region->launch;
    if (launch->copy_count) qsort(launch->copies, launch->copy_count, sizeof *launch->copies, hicupy_by_age);
    unlink(path_of(kernel, number, "json"));
    FILE *file = fopen(path_of(kernel, number, "launch"), "wb");
    if (!file) return false;
    hicupy_record_launch(region, file, NULL);
    if (ferror(file) | fclose(file) || !(file = fopen(path_of(kernel, number, "json"), "w"))) return false;
    put_summary(file, region, kernels[kernel].launches);
    return !(ferror(file) | fclose(file));
}

static void capture(hicupy_region *region, int kernel, slot fresh)
{
    sampled_kernel *sampled = &kernels[kernel];
    int number = sampled->captured < SLOTS ? sampled->captured : KEPT_SLOTS + sampled->captured % (SLOTS - KEPT_SLOTS);
    slot *taken = &sampled->slots[number];
    /* Half the room is kept for the first launches of other kernels. */
    if (bytes_used - taken->bytes + fresh.bytes > bytes_allowed >> (sampled->captured != 0)) {
        miss(kernel, "its data do not fit in the temporary folder");
    } else if (!write_launch(region, kernel, number)) {
        miss(kernel, strerror(errno));
        unlink(path_of(kernel, number, "launch"));
    } else {
        bytes_used += fresh.bytes - taken->bytes;
        taken->likeness = fresh.likeness;
        taken->bytes = fresh.bytes;
        if (sampled->captured++ < SLOTS)
            taken->count_file = open(path_of(kernel, number, "count"), O_WRONLY | O_CREAT | O_CLOEXEC, 0600);
        if (fresh.bytes > sampled->largest) sampled->largest = fresh.bytes;
        sampled->latest = number;
    }
}

static void sample(hicupy_region *region, int kernel)
{
    while (kernel_count <= (size_t)kernel) {
        kernels = hicupy_grown(region->site, kernels, kernel_count, sizeof *kernels);
        memset(&kernels[kernel_count++], 0, sizeof *kernels);
    }
    sampled_kernel *sampled = &kernels[kernel];
    slot fresh = measure(region), *alike = NULL;
    long launch = ++sampled->launches;
    for (int n = 0; n < SLOTS && n < sampled->captured; n++)
        if (sampled->slots[n].likeness == fresh.likeness) alike = &sampled->slots[n];
    if (!alike && (sampled->captured < SLOTS || !(launch & (launch - 1)) || fresh.bytes / 2 > sampled->largest))
        capture(region, kernel, fresh);
    if (!sampled->captured) return;
    /* At each launch, since the program may be stopped at any time. */
    slot *counted = alike ? alike : &sampled->slots[sampled->latest];
    counted->count++;
    pwrite(counted->count_file, &counted->count, sizeof counted->count, 0);
}

int hicupy_begin_sampled(hicupy_region *region, int kernel)
{
    if (!hicupy_begin(region)) return 0;
    if (folder) sample(region, kernel);
    return 1;
}
