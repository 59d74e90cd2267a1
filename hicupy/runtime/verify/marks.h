/* For each byte of an array with a device copy: whether the host's and the device's are up to date, and if not, why.
 *
 * In the sequential run there is only the host's memory, which always has the right values. The marks say what
 * each side would hold in the parallel program. */
#ifndef HICUPY_MARKS_H
#define HICUPY_MARKS_H

#include "verify.h"

typedef enum {
    PLAIN,   /* on the host: up to date. On the device: there is no copy */
    GONE,    /* there is no copy, and nothing has changed since there was one */
    WRITTEN, /* by a kernel, or by `clear` */
    MOVED,   /* by a transfer */
    /* Using any of the rest is a fault. */
    OUTSIDE,        /* its array has a copy that leaves it out */
    UNWRITTEN,      /* allocated, and no more */
    NOT_COPIED_OUT, /* a kernel has changed it since */
    NOT_COPIED_IN,  /* the host has changed it since */
    LOST            /* a kernel has changed it in a tile alone */
} hicupy_state;

typedef uint16_t hicupy_cause_id;

/* A state, with what brought it about. */
typedef struct {
    hicupy_state state;
    int kernel;
    hicupy_site site, via; /* `via` is the transfer that carried a bad value across */
    void *code;            /* the host's write; NULL for one that was found by its effect */
    const char *name;
    bool to_device;
    bool unchanged; /* an UNWRITTEN whose last copy had the host's present value */
    bool differs;   /* a NOT_COPIED_IN that a cleared copy did not hold already */
    /* The rest is no part of its identity. */
    bool taken, used, overwritten;
    struct hicupy_traffic *traffic;
} hicupy_cause;

typedef struct {
    hicupy_cause_id host, device;
} hicupy_mark;

typedef struct hicupy_page {
    hicupy_mark marks[HICUPY_PAGE];
    char seen[HICUPY_PAGE]; /* the contents when it was last looked at, which show up a library's writes */
    uintptr_t address;
    unsigned long launch; /* the last that used it */
    unsigned waited, patience;
    struct hicupy_page *next, *used_before;
} hicupy_page;

#define HICUPY_CAUSES 65536
#define HICUPY_PAGE_BITS 18
#define HICUPY_QUIET_PAGES 1024

/* The ids of PLAIN, GONE and WRITTEN are those numbers. */
extern hicupy_cause hicupy_causes[HICUPY_CAUSES];
extern hicupy_page **hicupy_pages[1 << HICUPY_PAGE_BITS];
/* The numbers of some pages in which no read can tell anything, and of some in which no write can. */
extern struct hicupy_quiet {
    uintptr_t reads[HICUPY_QUIET_PAGES], writes[HICUPY_QUIET_PAGES];
} hicupy_quiet;
/* While a region runs: the marks that its writes leave, for the widest access. */
extern hicupy_mark hicupy_as_written[16];
extern bool hicupy_region_runs;

/* Pages are found without it. A region holds the runtime's lock, so its OpenMP threads must not take that,
   as `free` and `realloc` do. */
void hicupy_marks_lock(void);
void hicupy_marks_unlock(void);

static inline bool hicupy_is_same_site(hicupy_site a, hicupy_site b) { return a.file == b.file && a.line == b.line; }
hicupy_cause_id hicupy_cause_of(hicupy_cause cause);
static inline hicupy_state hicupy_state_of(hicupy_cause_id id) { return hicupy_causes[id].state; }
static inline bool hicupy_is_bad(hicupy_cause_id id) { return hicupy_state_of(id) >= OUTSIDE; }
static inline bool hicupy_is_held(hicupy_mark mark) { return mark.device > GONE && hicupy_state_of(mark.device) != OUTSIDE; }

static inline hicupy_page *hicupy_page_at(uintptr_t address)
{
    uintptr_t number = address / HICUPY_PAGE, mask = (1 << HICUPY_PAGE_BITS) - 1;
    hicupy_page **table = hicupy_pages[number >> HICUPY_PAGE_BITS & mask];
    return table ? table[number & mask] : NULL;
}

static inline void hicupy_forget_quiet(void) { memset(&hicupy_quiet, 0, sizeof hicupy_quiet); }

/* Gives the new mark for some bytes that all have the same old one. */
typedef hicupy_mark hicupy_change(hicupy_mark old, uintptr_t address, size_t bytes, void *context);
/* These pass over what is not watched. */
void hicupy_change_range(uintptr_t begin, uintptr_t end, hicupy_change *change, void *context);
void hicupy_change_box(const hicupy_box *box, hicupy_change *change, void *context);
/* Where the marks that equal the one at `from` end. */
size_t hicupy_stretch(const hicupy_page *page, size_t from, size_t to);

/* Marks what code that is not instrumented has written since the bytes were last looked at. */
void hicupy_catch_up(uintptr_t begin, uintptr_t end);
void hicupy_look_at(uintptr_t begin, uintptr_t end);
hicupy_mark hicupy_after_host_write(hicupy_mark old, void *code);

hicupy_array *hicupy_watch_array(hicupy_copy *copy);
void hicupy_retire_array(hicupy_array *array, bool remember);
/* The newest that holds the address, among the copies that there are and some that have ended. */
hicupy_array *hicupy_array_at(uintptr_t address);
void hicupy_unwatch(uintptr_t begin, uintptr_t end);

#endif
