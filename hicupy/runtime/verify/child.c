/* A launch is checked in a fork, so that a faulty kernel can harm nothing, while the sequential region runs. */
#include "checking.h"

#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

/* A kernel is taken to hang when it has had this many times the region's time, and some seconds more. */
#define PATIENCE 2000
#define LEAST_PATIENCE_MS 20000

static pid_t child;
static double started;
static sigset_t mask_before;
static const hicupy_region *checked;
static const char *(*prepare)(const hicupy_kernel *, long *);

/* The program's own exit handlers must not run here. A kernel that crashes is reported by its replay. */
static void leave(void)
{
    hicupy_settle_read();
    _exit(0);
}

/* Missing transfers are reported by the marks. Here they would only lead the kernel astray. */
static const char *prepare_with_right_data(const hicupy_kernel *kernel, long *most_shared)
{
    for (size_t n = 0; n < checked->launch->copy_count; n++) {
        hicupy_copy *copy = checked->launch->copies[n];
        size_t bytes = copy->detached || copy->slot_count ? 0 : copy->box.end - copy->box.begin;
        /* A page that is written has to be copied from the parent's. */
        for (size_t at = 0; at < bytes; at += HICUPY_PAGE) {
            size_t part = hicupy_min(bytes - at, (size_t)HICUPY_PAGE);
            if (memcmp(copy->device + at, (char *)copy->box.begin + at, part))
                memcpy(copy->device + at, (char *)copy->box.begin + at, part);
        }
    }
    hicupy_start_areas(checked);
    return prepare(kernel, most_shared);
}

static void run(hicupy_region *region, void (*launcher)(hicupy_region *))
{
    int nowhere = open("/dev/null", O_WRONLY);
    dup2(nowhere, STDOUT_FILENO);
    dup2(nowhere, STDERR_FILENO);
    prctl(PR_SET_PDEATHSIG, SIGKILL);
    atexit(leave);
    hicupy_reset_lock();
    hicupy_observer = NULL;
    hicupy_is_sequential = false;
    for (hicupy_argument *given = region->arguments; given < region->arguments + region->argument_count; given++) {
        if (!(given->use & HICUPY_FINDABLE)) continue;
        hicupy_copy *copy = hicupy_find_variable((uintptr_t)given->section.base, given->section.element);
        if (!copy || !copy->detached) given->use &= ~HICUPY_FINDABLE;
    }
    checked = region;
    prepare = hicupy_the_device.prepare;
    hicupy_the_device.prepare = prepare_with_right_data;
    region->options &= ~(HICUPY_NOWAIT | HICUPY_PRINTS);
    hicupy_has_geometry = region->grid_rank;
    launcher(region);
    hicupy_settle_write();
    leave();
}

void hicupy_check_begin(hicupy_region *region, void (*launcher)(hicupy_region *))
{
    sigset_t ended;
    sigemptyset(&ended);
    sigaddset(&ended, SIGCHLD);
    pthread_sigmask(SIG_BLOCK, &ended, &mask_before);
    started = hicupy_now_ms();
    if (!(child = fork())) run(region, launcher);
    if (child > 0) return;
    hicupy_event_begin("unchecked");
    hicupy_put_text("reason", strerror(errno));
    hicupy_event_end();
    pthread_sigmask(SIG_SETMASK, &mask_before, NULL);
}

void hicupy_check_end(void)
{
    if (child <= 0) return;
    double limit = started + (hicupy_now_ms() - started) * PATIENCE + LEAST_PATIENCE_MS;
    sigset_t ended;
    sigemptyset(&ended);
    sigaddset(&ended, SIGCHLD);
    while (!waitpid(child, NULL, WNOHANG)) {
        /* The signal may go to another of the program's threads, so the wait is short. */
        sigtimedwait(&ended, NULL, &(struct timespec){0, 5000000});
        if (hicupy_now_ms() < limit) continue;
        kill(child, SIGKILL);
        waitpid(child, NULL, 0);
        hicupy_event_begin("hang");
        hicupy_event_end();
    }
    child = 0;
    pthread_sigmask(SIG_SETMASK, &mask_before, NULL);
}
