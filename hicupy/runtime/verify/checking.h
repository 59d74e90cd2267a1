/* What the parts of the checking process share. It runs one launch on the cpu back end, and ends at the first fault. */
#ifndef HICUPY_CHECKING_H
#define HICUPY_CHECKING_H

#include "kernel.h"
#include "verify.h"

typedef struct {
    uint32_t time; /* 0 for no access */
    uint32_t context;
    uint32_t site : 24, use : 4;
    /* For a write: its thread has read the value back, or had written another before. */
    uint32_t reread : 1, varied : 1;
} hicupy_access;

/* threads.c: who is running, and what may have run at the same time.
 *
 * Blocks, threads and iterations run one after another, and the time moves on with each. An earlier access is
 * concurrent if it lies in an earlier member of a group that is still running: the launch's blocks, a block's
 * threads between two barriers, or, without a geometry, the iterations of a partitioned loop. */

#define HICUPY_DEEPEST_LOOP 16

extern struct hicupy_clock {
    uint32_t now;
    int depth;
    struct {
        uint32_t begin, member;
    } groups[HICUPY_DEEPEST_LOOP];
} hicupy_clock;

static inline bool hicupy_is_concurrent(hicupy_access earlier)
{
    for (int n = hicupy_clock.depth; n--;)
        if (earlier.time >= hicupy_clock.groups[n].begin) return earlier.time < hicupy_clock.groups[n].member;
    return false;
}

extern bool hicupy_has_geometry;
extern uint32_t hicupy_context; /* 0 until it is asked for */
uint32_t hicupy_new_context(void);

static inline hicupy_access hicupy_access_now(int site, hicupy_action use)
{
    /* In whole words, since the processor stalls on loading one that was just stored in pieces. */
    uint64_t when = hicupy_clock.now | (uint64_t)(hicupy_context ? hicupy_context : hicupy_new_context()) << 32;
    uint32_t what = site | use << 24;
    hicupy_access access;
    memcpy(&access, &when, sizeof when);
    memcpy((char *)&access + sizeof when, &what, sizeof what);
    return access;
}

/* Whether two threads made them for the same iterations. */
bool hicupy_is_repeated(hicupy_access one, hicupy_access other);
void hicupy_put_access(const char *key, hicupy_access access);

/* areas.c: the memory that threads share */

typedef struct {
    hicupy_access write, read;
} hicupy_cell;

/* Where a tile's cell was loaded from. The load counts as a read only if the cell is used. */
typedef struct {
    char *from;
    hicupy_access load, rival;
} hicupy_source;

typedef struct {
    enum { HICUPY_COPY_AREA, HICUPY_TILE_AREA, HICUPY_LOCAL_AREA } kind;
    int number;
    char *begin;
    size_t bytes;
    int shift;      /* a cell stands for 1 << shift bytes */
    uint32_t since; /* what is older belongs to an earlier life of the memory */
    hicupy_copy *copy;
    hicupy_cell **pages; /* made as they are needed */
    size_t page_count;
    hicupy_source *sources;
} hicupy_area;

void hicupy_start_areas(const hicupy_region *region);
void hicupy_make_areas(int locals, int grain);
/* Gives an area whose elements have this size its cells. */
void hicupy_divide_area(hicupy_area *area, size_t element);
/* NULL for memory that threads do not share. It ends the check if the access is out of bounds. */
hicupy_area *hicupy_area_of(int site, hicupy_action use, int where, char *address, size_t bytes);
void hicupy_note_access(hicupy_area *area, int site, hicupy_action use, char *address, size_t bytes);
void hicupy_put_place(const hicupy_area *area, const char *address);
hicupy_area *hicupy_copy_area_at(const char *address);
/* NULL where the area is not watched. */
hicupy_cell *hicupy_cell_at(hicupy_area *area, const char *address);
/* From here on, only bounds are checked. */
void hicupy_stop_watching(void);
void hicupy_say_partial(void);

/* tiles.c */

extern bool hicupy_checks_tiles;
extern long hicupy_tile_accesses;
void hicupy_make_tiles(int count);
hicupy_area *hicupy_tile_at(const char *address);

/* races.c */

/* Whether the cell already has all that an access could add to it. */
static inline bool hicupy_tells_nothing(const hicupy_cell *cell, hicupy_action use)
{
    const hicupy_access *write = &cell->write, *read = &cell->read;
    if (use == HICUPY_ATOMIC) return write->use == HICUPY_ATOMIC && !read->time && hicupy_is_concurrent(*write);
    if (write->time == hicupy_clock.now) return write->use == HICUPY_UPDATE && write->varied && write->reread;
    if (use > HICUPY_PEEK || read->use != HICUPY_READ || read->time <= write->time) return false;
    return (read->time == hicupy_clock.now || hicupy_is_concurrent(*read)) && !hicupy_is_concurrent(*write);
}

extern size_t hicupy_doubt_count;
void hicupy_note_read(hicupy_area *area, hicupy_cell *cell, char *address, hicupy_access read);
void hicupy_note_write(hicupy_area *area, hicupy_cell *cell, char *address, hicupy_access write);
/* Judges the last write by its value, which is in memory by now. */
void hicupy_settle_write(void);
/* Reports a read of a tile that nothing had written, if no other thread's write has explained it. */
void hicupy_settle_read(void);
__attribute__((noreturn)) void hicupy_end_with_event(void);

#endif
