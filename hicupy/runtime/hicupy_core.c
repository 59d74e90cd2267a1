/* The lock, the device, and errors. */
#include "hicupy_internal.h"

#include <pthread.h>
#include <stdarg.h>
#include <unistd.h>

bool hicupy_is_sequential;
const char *hicupy_device_name;
int hicupy_processors = 132; /* an H100's, unless the device says otherwise */
int hicupy_resident_blocks = 1;
int hicupy_most_threads = 1024;

static pthread_mutex_t lock = PTHREAD_RECURSIVE_MUTEX_INITIALIZER_NP;
static bool exiting;

static struct {
    hicupy_site site;
    const char *name;
    long count;
    bool follows_pointers;
} running;

static __thread int depth; /* how many times this thread holds the lock */

void hicupy_lock(void)
{
    pthread_mutex_lock(&lock);
    depth++;
}

void hicupy_unlock(void)
{
    depth--;
    pthread_mutex_unlock(&lock);
}

bool hicupy_holds_lock(void) { return depth > 0; }

void hicupy_reset_lock(void)
{
    lock = (pthread_mutex_t)PTHREAD_RECURSIVE_MUTEX_INITIALIZER_NP;
    depth = 0;
}

static void finish(void)
{
    hicupy_lock();
    exiting = true;
    hicupy_wait();
    hicupy_unlock();
}

void hicupy_enter(hicupy_site site)
{
    hicupy_lock();
    if (hicupy_device_name) return;
    const char *problem = hicupy_the_device.open(&hicupy_device_name);
    if (problem) hicupy_fail(site, "cannot use the GPU: %s; without one, build with --backend cpu", problem);
    atexit(finish);
}

void hicupy_fail(hicupy_site site, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    fflush(stdout);
    fprintf(stderr, "%s:%d: error: ", site.file, site.line);
    vfprintf(stderr, format, arguments);
    fputc('\n', stderr);
    va_end(arguments);
    running.count = 0;
    if (!exiting) exit(1);
    fflush(NULL);
    _exit(1);
}

void hicupy_check(hicupy_site site, const char *problem, const char *action, const char *name)
{
    if (problem) hicupy_fail(site, "cannot %s '%s': %s", action, name, problem);
}

void *hicupy_zeroed(hicupy_site site, size_t count, size_t size)
{
    void *memory = calloc(count ? count : 1, size ? size : 1);
    if (!memory) hicupy_fail(site, "the host is out of memory");
    return memory;
}

void *hicupy_grown(hicupy_site site, void *items, size_t count, size_t size)
{
    if (count & (count - 1)) return items;
    items = realloc(items, (count ? 2 * count : 1) * size);
    if (!items) hicupy_fail(site, "the host is out of memory");
    return items;
}

void hicupy_note_running(const hicupy_region *region)
{
    if (running.count && region->launch->started) return;
    running.site = region->site;
    running.name = region->name;
    running.follows_pointers = region->launch->follows_pointers || (running.count && running.follows_pointers);
    running.count++;
}

void hicupy_wait(void)
{
    if (!running.count) return;
    const char *problem = hicupy_the_device.wait();
    if (problem)
        hicupy_fail(running.site, "kernel '%s'%s failed: %s%s", running.name,
                    running.count > 1 ? ", or a 'nowait' kernel before it," : "", problem,
                    running.follows_pointers ? HICUPY_POINTER_HINT : "");
    running.count = 0;
}

void hicupy_wait_for_all(void)
{
    hicupy_lock();
    hicupy_wait();
    hicupy_unlock();
}
