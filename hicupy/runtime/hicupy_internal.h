/* What the parts of the runtime share. Everything but hicupy_local_* runs under one recursive lock. */
#ifndef HICUPY_INTERNAL_H
#define HICUPY_INTERNAL_H

#ifndef _GNU_SOURCE
#define _GNU_SOURCE
#endif
#include <stdbool.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "hicupy_runtime.h"

/* The device. An operation returns NULL, or what went wrong. */

typedef struct {
    const char *backend;
    const char *(*open)(const char **name);
    const char *(*allocate)(void **device, size_t bytes);
    const char *(*release)(void *device);
    /* `height` runs of `width` bytes, which are `pitch` apart at both ends. */
    const char *(*upload)(void *device, const void *host, size_t width, size_t height, size_t pitch);
    const char *(*download)(void *host, const void *device, size_t width, size_t height, size_t pitch);
    const char *(*clear)(void *device, size_t bytes);
    const char *(*prepare)(const hicupy_kernel *kernel, long *most_shared);
    const char *(*set_constant)(const hicupy_kernel *kernel, long offset, const void *device, long bytes);
    const char *(*launch)(const hicupy_kernel *kernel, hicupy_dim grid, hicupy_dim block, long shared,
                          int count, const hicupy_parameter *parameters);
    const char *(*wait)(void);
    const char *(*start_clock)(void);
    const char *(*stop_clock)(double *ms);
    /* NULL for a device on which every kernel does. */
    bool (*fits)(const hicupy_kernel *kernel, long threads);
} hicupy_device;

extern hicupy_device hicupy_the_device;

/* hicupy_core.c */

extern bool hicupy_is_sequential;
extern const char *hicupy_device_name;

void hicupy_lock(void);
void hicupy_unlock(void);
bool hicupy_holds_lock(void);
/* In a fork, which cannot release what its parent took. */
void hicupy_reset_lock(void);
/* Takes the lock and opens the device. */
void hicupy_enter(hicupy_site site);
__attribute__((noreturn, format(printf, 2, 3))) void hicupy_fail(hicupy_site site, const char *format, ...);
void hicupy_check(hicupy_site site, const char *problem, const char *action, const char *name);
void *hicupy_zeroed(hicupy_site site, size_t count, size_t size);
/* Makes room for one more item in an array that grows by doubling. */
void *hicupy_grown(hicupy_site site, void *items, size_t count, size_t size);
void hicupy_note_running(const hicupy_region *region);
/* Waits for the kernels in flight, so that a fault is blamed on its kernel. */
void hicupy_wait(void);
#define HICUPY_POINTER_HINT " (a pointer in its data may lead to memory with no device copy)"

/* hicupy_profile.c */

bool hicupy_is_profiling(void);
double hicupy_now_ms(void);
void hicupy_count_launch(const hicupy_region *region, double ms);
void hicupy_count_transfer(bool to_device, size_t bytes, double ms);

/* hicupy_boxes.c: a section as runs of bytes */

typedef struct {
    uintptr_t base, begin, end;        /* the array's address, and the span of the section */
    uintptr_t array_begin, array_end;  /* the whole array, as far as that is known */
    size_t run;                        /* contiguous bytes; 0 for an empty section */
    int rank;
    size_t count[HICUPY_MAX_RANK], stride[HICUPY_MAX_RANK]; /* innermost first */
} hicupy_box;

/* Fills in every length and bound, and cuts off what lies outside the array. */
hicupy_section hicupy_resolve(hicupy_site site, const hicupy_section *section);
/* The dimensions before the first indirect one. If there are more, the elements are pointers. */
hicupy_section hicupy_top(const hicupy_section *resolved);
/* Calls `visit` for the rest of the section behind each of the top's pointers, which `hicupy_row` numbers. */
extern long hicupy_row;
void hicupy_each_row(hicupy_site site, const hicupy_section *resolved,
                     void (*visit)(hicupy_site, const hicupy_section *, void *), void *context);
hicupy_box hicupy_box_of(const hicupy_section *direct);
size_t hicupy_run_count(const hicupy_box *box);
uintptr_t hicupy_run_at(const hicupy_box *box, size_t number);
bool hicupy_box_holds(const hicupy_box *box, uintptr_t begin, size_t bytes);
void hicupy_pack(const hicupy_box *box, const char *span, char *packed);
void hicupy_unpack(const hicupy_box *box, const char *packed, char *span);
const char *hicupy_spell(const hicupy_section *resolved, char *text, size_t size);

/* hicupy_copies.c: the device copies, by host address */

typedef enum { HICUPY_ANY_COPY, HICUPY_GLOBAL_COPY, HICUPY_CONSTANT_COPY, HICUPY_IMPLICIT_COPY } hicupy_kind;

typedef struct {
    uintptr_t host, device; /* what the host gave, and what the device was last known to hold */
    bool defined;
    bool moved; /* by a kernel */
} hicupy_slot;

typedef struct hicupy_span {
    uintptr_t begin, end, highest;
    struct hicupy_span *left, *right;
    struct hicupy_copy *copy;
} hicupy_span;

typedef struct {
    uintptr_t begin, end;
} hicupy_interval;

/* What hicupy_auto.c keeps about a copy. */
typedef struct {
    bool cached, borrowed;
    bool doubtful; /* it may reach past the program's array */
    bool pinned;   /* so `free` of a neighbour does not end it */
    hicupy_interval newer, stale; /* where the device, or the host, has written since they agreed */
    char *saved;   /* what the host had before */
} hicupy_cache;

typedef struct hicupy_copy {
    hicupy_section section; /* resolved and direct */
    hicupy_box box;
    hicupy_kind kind;
    unsigned long serial, parent; /* a row's parent is the copy that points to it */
    long row;                     /* the number of that pointer */
    void *allocation;
    char *device; /* stands for box.begin */
    hicupy_span by_host, by_device;
    hicupy_slot *slots; /* the pointers that it holds */
    size_t slot_count;
    unsigned long seen_in;
    bool written; /* by the launch `seen_in` */
    bool detached; /* in a sequential run: its contents are not the host's */
    bool lent;     /* to a copy of its whole struct, for one launch; lookups pass it over */
    bool behind;   /* in a sequential run: it has yet to take the host's results */
    hicupy_site site;
    void *observed; /* the observer's own */
    hicupy_cache cache;
} hicupy_copy;

/* `hicupy verify` follows what happens to copies. A block that the host gives up has no copy. */
typedef enum {
    HICUPY_CREATED, HICUPY_CLEARED, HICUPY_COPIED_IN, HICUPY_COPIED_OUT, HICUPY_COPIED_TO, HICUPY_DESTROYED, HICUPY_GIVEN_UP,
    HICUPY_SIZED,   /* by the user, and not yet filled */
    HICUPY_FETCHING /* a `copyout` is about to begin */
} hicupy_event;
extern void (*hicupy_observer)(hicupy_event event, hicupy_site site, hicupy_copy *copy, const hicupy_box *box);
#define HICUPY_TELL(...) (hicupy_observer ? hicupy_observer(__VA_ARGS__) : (void)0)

typedef struct {
    hicupy_copy **items;
    size_t count;
} hicupy_copies;

extern size_t hicupy_constant_bytes;

hicupy_copy *hicupy_create(hicupy_site site, const hicupy_section *direct, hicupy_kind kind);
void hicupy_destroy(hicupy_site site, hicupy_copy *copy);
/* The newest copy of the array at `address`; failing that, of anything in the `bytes` from there. */
hicupy_copy *hicupy_find(uintptr_t address, size_t bytes, hicupy_kind kind);
/* The same for a variable, which cannot be the target of a pointer that was moved off its own array. */
hicupy_copy *hicupy_find_variable(uintptr_t address, size_t bytes);
/* Appends the copies that hold any of the `bytes` at `address` to a list that grows. */
void hicupy_list_copies(hicupy_site site, uintptr_t address, size_t bytes, hicupy_copies *list);
void hicupy_append(hicupy_site site, hicupy_copies *list, hicupy_copy *copy);
/* Oldest first, for qsort. */
int hicupy_by_age(const void *one, const void *other);
hicupy_copy *hicupy_find_on_device(uintptr_t device);
/* Ends the copies of memory that the host is giving up. */
void hicupy_forget(uintptr_t begin, size_t bytes);
bool hicupy_has_copies(void);

static inline char *hicupy_on_device(const hicupy_copy *copy, uintptr_t host)
{
    return (char *)((uintptr_t)copy->device + (host - copy->box.begin));
}

/* hicupy_transfers.c */

/* Creates copies for a resolved section and its rows. `made` is told of each. */
hicupy_copy *hicupy_create_all(hicupy_site site, const hicupy_section *resolved, hicupy_kind kind, bool upload,
                               void (*made)(hicupy_copy *, void *), void *context);
/* `span` stands for box->begin. */
void hicupy_upload(hicupy_site site, hicupy_copy *copy, const hicupy_box *box, const char *span);
void hicupy_bring_up_to_date(hicupy_site site, hicupy_copy *copy);
/* With `keep`, pointers that no kernel changed stay as they are in `span`. */
void hicupy_download(hicupy_site site, hicupy_copy *copy, const hicupy_box *box, char *span, bool keep);

/* hicupy_pointers.c: pointers inside device copies */

uintptr_t hicupy_slot_address(const hicupy_copy *copy, size_t slot);
void hicupy_note_pointers(hicupy_copy *copy, const hicupy_box *box, const char *span);
void hicupy_restore_pointers(hicupy_copy *copy, const hicupy_box *box, char *fetched, const char *kept);
/* These give each pointer its device value. The copies that the pointers lead to join the launch. */
void hicupy_patch_value(hicupy_region *region, const hicupy_section *section, char *value);
void hicupy_patch(hicupy_region *region, hicupy_copy *copy);
/* Undoes hicupy_patch_value. */
void hicupy_restore_value(const hicupy_section *section, char *value);

/* hicupy_scopes.c */

/* Fills in the unknown lengths from a shape of the section's base, if there is one. */
bool hicupy_apply_shape(hicupy_section *section);
/* The whole of a shaped block of plain data that holds `address`. */
bool hicupy_shape_at(uintptr_t address, hicupy_section *section);
void hicupy_forget_block(void *block);

/* hicupy_arguments.c */

typedef struct {
    hicupy_copy *copy;
    void *value; /* what the kernel is passed */
    size_t size;
    char *pointer;
    struct { const char *begin; size_t bytes; } bounds;
    int constant_offset;
    bool constant;
    bool assembled; /* from the host's struct and the copies of its members */
} hicupy_binding;

typedef struct hicupy_launch {
    unsigned long number;
    hicupy_binding *bindings;
    hicupy_copy **copies; /* all that the kernel can reach */
    size_t copy_count;
    hicupy_copies members; /* those that are lent */
    bool follows_pointers, started;
    unsigned long first_block[3];
} hicupy_launch;

/* The whole of what an argument stands for, if a declaration or a shape tells. */
bool hicupy_whole_of(const hicupy_argument *argument, hicupy_section *whole);
void hicupy_bind(hicupy_region *region);
void hicupy_join(hicupy_region *region, hicupy_copy *copy, bool written);
hicupy_copy *hicupy_copy_implicitly(hicupy_region *region, const hicupy_section *section, bool written);
void hicupy_unbind(hicupy_region *region);

/* hicupy_record.c */

/* Writes a bound launch, whose copies are in order of age, as hicupy_replay.c reads it.
   `offsets`, if given, is told where the contents of each copy start. */
void hicupy_record_launch(const hicupy_region *region, FILE *file, long *offsets);
/* The whole span, so that what a kernel writes between a section's rows is seen too. */
hicupy_box hicupy_span_of(const hicupy_copy *copy);

#endif
