/* Device memory with addresses, which OpenCL 1.2 lacks. Allocations are parts of a few large buffers, the segments,
 * and a kernel tells where each of those lies. So one launch can be given all the memory that pointers may lead to. */
#include "hicupy_opencl_internal.h"

#include <search.h>

#define ALIGNMENT ((size_t)256)
#define LEAST_SEGMENT ((size_t)4 << 20)

hicupy_cl_segment hicupy_cl_segments[HICUPY_CL_SEGMENTS];
#define EACH_SEGMENT(name) \
    for (hicupy_cl_segment *name = hicupy_cl_segments; name < hicupy_cl_segments + HICUPY_CL_SEGMENTS; name++)

static const hicupy_site here = {"hicupy", 0};
static void *allocations; /* a tree of intervals */
static hicupy_interval *holes; /* in order of address */
static size_t hole_count;

static size_t distance(const hicupy_cl_segment *segment, uintptr_t address)
{
    uintptr_t last = segment->begin + segment->bytes - 1;
    return !segment->buffer ? SIZE_MAX : address < segment->begin ? segment->begin - address : address > last ? address - last : 0;
}

const hicupy_cl_segment *hicupy_cl_nearest(const void *device)
{
    const hicupy_cl_segment *best = hicupy_cl_segments;
    EACH_SEGMENT(segment)
        if (distance(segment, (uintptr_t)device) < distance(best, (uintptr_t)device)) best = segment;
    return best;
}

const char *hicupy_cl_buffer(void **buffer, size_t bytes, const void *contents)
{
    int error;
    *buffer = hicupy_cl.CreateBuffer(hicupy_cl.context, CL_MEM_READ_WRITE | (contents ? CL_MEM_COPY_HOST_PTR : 0), bytes,
                                     (void *)contents, &error);
    return hicupy_cl_problem(error);
}

/* Drivers allocate at the first use, so this is also where memory runs out. */
static const char *open_segment(hicupy_cl_segment *segment, size_t bytes)
{
    static const char source[] = "__kernel void locate(__global ulong *segment) { *segment = (ulong)segment; }";
    static void *locate;
    const size_t one[] = {1, 1, 1};
    void *buffer = NULL;
    const char *problem = locate ? NULL : hicupy_cl.build(source, "", "locate", &locate);
    if (!problem) problem = hicupy_cl_buffer(&buffer, bytes, NULL);
    if (!problem) problem = hicupy_cl.run(locate, 1, &(hicupy_parameter){&buffer, sizeof buffer}, one, one, NULL);
    if (!problem)
        problem = hicupy_cl_problem(
            hicupy_cl.EnqueueReadBuffer(hicupy_cl.queue, buffer, true, 0, sizeof segment->begin, &segment->begin, 0, NULL, NULL));
    if (problem && buffer) hicupy_cl.ReleaseMemObject(buffer);
    *segment = problem ? (hicupy_cl_segment){0} : (hicupy_cl_segment){buffer, segment->begin, bytes};
    return problem;
}

/* It stops short of the end, so that the holes of two segments never meet. */
static hicupy_interval room_of(const hicupy_cl_segment *segment)
{
    uintptr_t begin = (segment->begin + ALIGNMENT - 1) & -ALIGNMENT;
    return (hicupy_interval){begin, begin + segment->bytes - 2 * ALIGNMENT};
}

static size_t first_hole_from(uintptr_t address)
{
    size_t low = 0;
    for (size_t high = hole_count; low < high;) {
        size_t middle = (low + high) / 2;
        if (holes[middle].begin < address) low = middle + 1;
        else high = middle;
    }
    return low;
}

static void drop_hole(size_t n) { memmove(holes + n, holes + n + 1, (--hole_count - n) * sizeof *holes); }

static void add_hole(hicupy_interval hole)
{
    size_t n = first_hole_from(hole.begin);
    if (n < hole_count && holes[n].begin == hole.end) {
        hole.end = holes[n].end;
        drop_hole(n);
    }
    if (n && holes[n - 1].end == hole.begin) {
        holes[n - 1].end = hole.end;
        return;
    }
    holes = hicupy_grown(here, holes, hole_count, sizeof *holes);
    memmove(holes + n + 1, holes + n, (hole_count++ - n) * sizeof *holes);
    holes[n] = hole;
}

/* Gives up the empty segments. The new one is half as large as all the rest, which keeps them few. */
static const char *grow(size_t bytes)
{
    const hicupy_cl_device *device = &hicupy_cl.device;
    hicupy_cl_segment *unused = NULL;
    size_t held = 0;
    EACH_SEGMENT(segment) {
        hicupy_interval room = room_of(segment);
        size_t n = first_hole_from(room.begin);
        if (segment->buffer && n < hole_count && holes[n].begin == room.begin && holes[n].end == room.end) {
            drop_hole(n);
            hicupy_cl.ReleaseMemObject(segment->buffer);
            *segment = (hicupy_cl_segment){0};
        }
        held += segment->bytes;
        if (!segment->buffer && !unused) unused = segment;
    }
    size_t least = bytes + 2 * ALIGNMENT;
    if (!unused || held + least > device->memory) return "out of memory";
    size_t ample = hicupy_max(LEAST_SEGMENT, hicupy_min(held / 2, hicupy_min(device->most_allocated, (device->memory - held) / 2))) & -ALIGNMENT;
    const char *problem = ample > least && !open_segment(unused, ample) ? NULL : open_segment(unused, least);
    if (problem && least > device->most_allocated) return hicupy_cl_say("%s allocates %lu bytes at most at a time", device->name, device->most_allocated);
    if (!problem) add_hole(room_of(unused));
    return problem;
}

static int by_begin(const void *one, const void *other)
{
    const hicupy_interval *a = one, *b = other;
    return a->begin < b->begin ? -1 : a->begin > b->begin;
}

const char *hicupy_cl_allocate(void **device, size_t bytes)
{
    if (bytes > hicupy_cl.device.memory) return "out of memory";
    bytes = (bytes + ALIGNMENT - 1) & -ALIGNMENT;
    size_t n = 0;
    while (n < hole_count && holes[n].end - holes[n].begin < bytes) n++;
    if (n == hole_count) {
        const char *problem = grow(bytes);
        return problem ? problem : hicupy_cl_allocate(device, bytes);
    }
    hicupy_interval *taken = hicupy_zeroed(here, 1, sizeof *taken);
    *taken = (hicupy_interval){holes[n].begin, holes[n].begin + bytes};
    if ((holes[n].begin += bytes) == holes[n].end) drop_hole(n);
    *device = (void *)taken->begin;
    return tsearch(taken, &allocations, by_begin) ? NULL : "the host is out of memory";
}

const char *hicupy_cl_release(void *device)
{
    hicupy_interval *taken = *(hicupy_interval **)tfind(&(hicupy_interval){(uintptr_t)device, 0}, &allocations, by_begin);
    tdelete(taken, &allocations, by_begin);
    add_hole(*taken);
    free(taken);
    return NULL;
}

/* The last row goes alone, since some drivers want a whole pitch of the buffer for each row of a rectangle. */
static const char *copy(char *host, const char *device, size_t width, size_t height, size_t pitch, bool to_device)
{
    if (!width || !height) return NULL;
    const hicupy_cl_segment *segment = hicupy_cl_nearest(device);
    const size_t offset = (uintptr_t)device - segment->begin, last = (height - 1) * pitch;
    const size_t origin[] = {offset, 0, 0}, start[] = {0, 0, 0}, rows[] = {width, height - 1, 1};
    int error = 0;
    if (height > 1)
        error = (to_device ? hicupy_cl.EnqueueWriteBufferRect : hicupy_cl.EnqueueReadBufferRect)(
            hicupy_cl.queue, segment->buffer, true, origin, start, rows, pitch, 0, pitch, 0, host, 0, NULL, NULL);
    if (!error)
        error = (to_device ? hicupy_cl.EnqueueWriteBuffer : hicupy_cl.EnqueueReadBuffer)(
            hicupy_cl.queue, segment->buffer, true, offset + last, width, host + last, 0, NULL, NULL);
    return hicupy_cl_problem(error);
}

const char *hicupy_cl_upload(void *device, const void *host, size_t width, size_t height, size_t pitch)
{
    return copy((char *)host, device, width, height, pitch, true);
}

const char *hicupy_cl_download(void *host, const void *device, size_t width, size_t height, size_t pitch)
{
    return copy(host, device, width, height, pitch, false);
}

const char *hicupy_cl_clear(void *device, size_t bytes)
{
    static const char zeros[16];
    const hicupy_cl_segment *segment = hicupy_cl_nearest(device);
    const size_t offset = (uintptr_t)device - segment->begin, bits = offset | bytes | sizeof zeros;
    if (!bytes) return NULL;
    return hicupy_cl_problem(hicupy_cl.EnqueueFillBuffer(hicupy_cl.queue, segment->buffer, zeros, bits & -bits, offset, bytes, 0, NULL, NULL));
}
