/* The sequential run of `hicupy verify`: what its parts share. No other program links them. */
#ifndef HICUPY_VERIFY_H
#define HICUPY_VERIFY_H

#include "hicupy_internal.h"

#define HICUPY_PAGE 4096
#define HICUPY_NOWHERE ((hicupy_site){"hicupy", 0})

/* Of `count` pages, about `most` are watched: those at both ends, and others evenly spread. */
static inline bool hicupy_is_sampled(size_t page, size_t count, size_t most)
{
    return count <= most || page < most / 4 || count - page <= most / 4 || page % (2 * count / most + 1) == 0;
}

/* capture.c */

extern const char *hicupy_folder; /* NULL if the program is only to run */
extern int hicupy_kernel_number;  /* of the latest launch */
extern long hicupy_launch_number; /* among that kernel's */
extern __thread bool hicupy_in_region;
bool hicupy_is_recording(void);

/* redirected_tiles.c */

void hicupy_end_tiles(void);

/* sums.c */

extern bool hicupy_sums_wide; /* the run goes on with the more exact of each sum */
void hicupy_report_sums(FILE *summary, const hicupy_launch *launch);

/* drifts.c */

void hicupy_report_drift(FILE *summary);

/* events.c: one JSON object a line, which verify/events.py reads */

/* What is known of an array that has, or had, a device copy. */
typedef struct hicupy_array {
    hicupy_section section;
    hicupy_box box;
    hicupy_site site;
    hicupy_kind kind;
    unsigned long serial;
    const char *aliases[2]; /* what the latest kernels called it */
    bool is_row; /* with `row`, kept from the copy */
    long row;
    bool sampled;
    bool written;     /* by this launch or an earlier one */
    size_t refreshed; /* the bytes in which this launch has replaced a value that only the host had */
    bool cleared;
    bool apart; /* it was cleared, and the host's was not zero */
    bool excusable;
    double cancelled; /* the largest of its atomic sums that has shrunk in this launch */
    hicupy_copy *copy; /* NULL once it has ended */
    struct hicupy_array *older, *newer;
} hicupy_array;

void hicupy_event_begin(const char *event);
__attribute__((format(printf, 1, 2))) void hicupy_put(const char *format, ...);
void hicupy_put_text(const char *key, const char *text);
void hicupy_put_site(const char *key, hicupy_site site);
/* `address` is on the host. */
void hicupy_put_array(const hicupy_array *array, uintptr_t address);
void hicupy_event_end(void);

/* watched_accesses.c */

extern unsigned long hicupy_watched_launches;
/* The first comes before detached copies take the host's place, and the last after they have left it. */
void hicupy_watch_launch(const hicupy_region *region);
void hicupy_watch_region(void);
void hicupy_watch_region_end(void);
void hicupy_watch_read(uintptr_t address, size_t bytes, void *code);
void hicupy_watch_write(uintptr_t address, size_t bytes, void *code);
/* Copies a struct, of which only the bytes with a '1' in the mask count as read if they are stale. */
void hicupy_copy_members(void *to, const volatile void *from, const char *mask);
/* The runtime is about to change these within the region, which must not pass for the host's doing. */
void hicupy_watch_unseen(const hicupy_box *box);
/* The region's writes to these have been undone. */
void hicupy_watch_undone(const hicupy_box *box);

/* blocks.c */

void hicupy_forget_size(uintptr_t address);
void hicupy_check_size(hicupy_site site, const hicupy_section *section, const hicupy_box *box);

/* watched_transfers.c */

/* Before a cleared copy is used: compares what the host has written since with what the copy holds.
   Returns whether it is such a copy, whose marks have then caught up. */
bool hicupy_settle_cleared(hicupy_copy *copy, const hicupy_box *box);
void hicupy_watch_transfers(void);

/* child.c */

/* Starts a process in which `launcher` runs the checking kernel on a snapshot of the program. */
void hicupy_check_begin(hicupy_region *region, void (*launcher)(hicupy_region *));
void hicupy_check_end(void);

#endif
