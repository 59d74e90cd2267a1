/* HICUPY_PROFILE: a table on stderr, or a JSON file, when the program exits. */
#include "hicupy_internal.h"

#include <errno.h>
#include <time.h>
#include <unistd.h>

#define MOST_SAMPLED 65536

typedef struct {
    char *name;
    long launches;
} version;

typedef struct {
    hicupy_site site;
    char *name;
    long launches;
    double ms;
    version *versions;
    size_t version_count;
    double *sample; /* the times of the first MOST_SAMPLED launches */
} kernel_row;

static char *destination;
static pid_t owner;
static kernel_row *kernels;
static size_t kernel_count;
static struct {
    long count;
    size_t bytes;
    double ms;
} transfers[2]; /* to the host, to the device */

bool hicupy_is_profiling(void) { return destination && !hicupy_is_sequential; }

double hicupy_now_ms(void)
{
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return now.tv_sec * 1e3 + now.tv_nsec / 1e6;
}

static kernel_row *row_of(const hicupy_region *region)
{
    size_t n = 0;
    while (n < kernel_count && (kernels[n].site.file != region->site.file || strcmp(kernels[n].name, region->name))) n++;
    if (n == kernel_count) {
        kernels = hicupy_grown(region->site, kernels, kernel_count, sizeof *kernels);
        kernels[kernel_count++] = (kernel_row){region->site, strdup(region->name), 0, 0, NULL, 0, NULL};
    }
    return &kernels[n];
}

void hicupy_count_version(const hicupy_region *region, const char *name)
{
    if (!hicupy_is_profiling()) return;
    kernel_row *row = row_of(region);
    size_t n = 0;
    while (n < row->version_count && strcmp(row->versions[n].name, name)) n++;
    if (n == row->version_count) {
        row->versions = hicupy_grown(region->site, row->versions, n, sizeof *row->versions);
        row->versions[row->version_count++] = (version){strdup(name), 0};
    }
    row->versions[n].launches++;
}

void hicupy_count_launch(const hicupy_region *region, double ms)
{
    kernel_row *row = row_of(region);
    if (row->launches < MOST_SAMPLED) {
        row->sample = hicupy_grown(region->site, row->sample, row->launches, sizeof ms);
        row->sample[row->launches] = ms;
    }
    row->launches++;
    row->ms += ms;
}

static int by_time(const void *one, const void *other)
{
    return (*(const double *)one > *(const double *)other) - (*(const double *)one < *(const double *)other);
}

static double median_ms(kernel_row *row)
{
    long count = row->launches < MOST_SAMPLED ? row->launches : MOST_SAMPLED;
    if (!count) return 0;
    qsort(row->sample, count, sizeof *row->sample, by_time);
    return (row->sample[(count - 1) / 2] + row->sample[count / 2]) / 2;
}

void hicupy_count_transfer(bool to_device, size_t bytes, double ms)
{
    transfers[to_device].count++;
    transfers[to_device].bytes += bytes;
    transfers[to_device].ms += ms;
}

static void print_table(const char *device)
{
    fprintf(stderr, "hicupy profile: %s back end, %s\n", hicupy_the_device.backend, device);
    fprintf(stderr, "%-28s %10s %12s %14s\n", "kernel or transfer", "count", "ms", "bytes");
    for (const kernel_row *row = kernels; row < kernels + kernel_count; row++) {
        fprintf(stderr, "%-28s %10ld %12.3f\n", row->name, row->launches, row->ms);
        for (size_t n = 0; n < row->version_count; n++)
            fprintf(stderr, "  %-26s %10ld\n", row->versions[n].name, row->versions[n].launches);
    }
    for (int up = 1; up >= 0; up--)
        fprintf(stderr, "%-28s %10ld %12.3f %14zu\n", up ? "(to device)" : "(to host)", transfers[up].count,
                transfers[up].ms, transfers[up].bytes);
}

/* Whole nanoseconds, since the program's locale may print a decimal comma. */
static long ns(double ms) { return (long)(ms * 1e6); }

static void print_json(FILE *out, const char *device)
{
    fprintf(out, "{\"backend\": \"%s\", \"device\": \"%s\", \"kernels\": [", hicupy_the_device.backend, device);
    for (kernel_row *row = kernels; row < kernels + kernel_count; row++) {
        fprintf(out, "%s{\"name\": \"%s\", \"launches\": %ld, \"ms\": %lde-6, \"median_ms\": %lde-6, \"versions\": {",
                row > kernels ? ", " : "", row->name, row->launches, ns(row->ms), ns(median_ms(row)));
        for (size_t n = 0; n < row->version_count; n++)
            fprintf(out, "%s\"%s\": %ld", n ? ", " : "", row->versions[n].name, row->versions[n].launches);
        fputs("}}", out);
    }
    fprintf(out, "], \"bytes_to_device\": %zu, \"bytes_to_host\": %zu, \"ms_to_device\": %lde-6, \"ms_to_host\": %lde-6}\n",
            transfers[1].bytes, transfers[0].bytes, ns(transfers[1].ms), ns(transfers[0].ms));
}

static void report(void)
{
    const char *device = hicupy_device_name ? hicupy_device_name : "none";
    char *partial;
    if (!hicupy_is_profiling() || getpid() != owner) return;
    if (!strcmp(destination, "1")) {
        print_table(device);
    } else if (asprintf(&partial, "%s.%d", destination, (int)owner) > 0) {
        FILE *out = fopen(partial, "w");
        if (out) print_json(out, device);
        if (!out || fclose(out) || rename(partial, destination)) {
            fprintf(stderr, "hicupy: warning: cannot write the profile %s: %s\n", destination, strerror(errno));
            remove(partial);
        }
        free(partial);
    }
}

__attribute__((constructor(101))) static void start(void)
{
    const char *asked = getenv("HICUPY_PROFILE");
    if (!asked || !*asked || !strcmp(asked, "0")) return;
    /* The program may change its directory before it ends. */
    char *here = asked[0] == '/' || !strcmp(asked, "1") ? NULL : getcwd(NULL, 0);
    if (asprintf(&destination, "%s%s%s", here ? here : "", here ? "/" : "", asked) < 0) destination = NULL;
    free(here);
    owner = getpid();
    atexit(report);
}
