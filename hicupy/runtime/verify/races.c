/* Compares each access with the last write of its cell, and with one earlier read. */
#include "checking.h"

#include <unistd.h>

typedef struct {
    hicupy_area *area;
    char *address;
    hicupy_access first, second;
} conflict;

/* Writes that are harmless if they leave the same value, and the bytes from before them. */
static struct doubt {
    conflict conflict;
    char before[16];
} *doubts;
size_t hicupy_doubt_count;
static size_t doubt_room;
static conflict unwritten;

void hicupy_end_with_event(void)
{
    hicupy_event_end();
    _exit(0);
}

__attribute__((noreturn)) static void report(const char *event, conflict found)
{
    hicupy_event_begin(event);
    hicupy_put_place(found.area, found.address);
    if (found.first.time) hicupy_put_access("first", found.first);
    hicupy_put_access("second", found.second);
    hicupy_end_with_event();
}

void hicupy_settle_write(void)
{
    for (; hicupy_doubt_count; hicupy_doubt_count--) {
        const struct doubt *last = &doubts[hicupy_doubt_count - 1];
        if (memcmp(last->before, last->conflict.address, (size_t)1 << last->conflict.area->shift))
            report("race", last->conflict);
    }
}

void hicupy_settle_read(void)
{
    if (unwritten.area) report("unwritten_tile", unwritten);
}

static void doubt(conflict found)
{
    if (hicupy_doubt_count == doubt_room) doubts = hicupy_grown(HICUPY_NOWHERE, doubts, doubt_room++, sizeof *doubts);
    doubts[hicupy_doubt_count].conflict = found;
    memcpy(doubts[hicupy_doubt_count++].before, found.address, (size_t)1 << found.area->shift);
}

/* One reader will do: if it is concurrent with this one, it is so with all that this one is. */
static void keep_read(hicupy_cell *cell, hicupy_access read)
{
    if (!hicupy_is_concurrent(cell->read) || (cell->read.use == HICUPY_PEEK && read.use != HICUPY_PEEK)) cell->read = read;
}

static void use_tile(hicupy_area *tile, hicupy_cell *cell, char *address, hicupy_access read)
{
    if (!cell->write.time) {
        if (!unwritten.area) unwritten = (conflict){tile, address, .second = read};
        return;
    }
    if (cell->write.use == HICUPY_SKIP) report("skipped", (conflict){tile, address, cell->write, read});
    hicupy_source *source = &tile->sources[(address - tile->begin) >> tile->shift];
    if (cell->write.use != HICUPY_LOAD || !source->from) return;
    hicupy_area *area = hicupy_copy_area_at(source->from);
    hicupy_cell *original = hicupy_cell_at(area, source->from);
    if (source->rival.time) report("race", (conflict){area, source->from, source->rival, source->load});
    if (original) keep_read(original, source->load);
    source->from = NULL;
}

void hicupy_note_read(hicupy_area *area, hicupy_cell *cell, char *address, hicupy_access read)
{
    if (hicupy_is_concurrent(cell->write) && !(read.use == HICUPY_PEEK && cell->write.use == HICUPY_ATOMIC))
        report("race", (conflict){area, address, cell->write, read});
    if (area->kind == HICUPY_TILE_AREA) use_tile(area, cell, address, read);
    if (cell->write.time == read.time && cell->write.use != HICUPY_ATOMIC)
        cell->write.reread = true;
    else
        keep_read(cell, read);
}

static bool is_load(hicupy_access access) { return access.use == HICUPY_LOAD || access.use == HICUPY_SKIP; }

/* Returns whether the write only repeats the earlier one, so that it cannot disturb a reader either. */
static bool check_writes(conflict found)
{
    hicupy_access earlier = found.first, write = found.second;
    if (is_load(earlier) && is_load(write)) return true;
    bool plain = earlier.use != HICUPY_ATOMIC && write.use != HICUPY_ATOMIC && !is_load(earlier) && !is_load(write);
    bool repeats =
        plain && (hicupy_is_repeated(earlier, write) || (earlier.use == HICUPY_STORE && write.use == HICUPY_STORE));
    if (repeats && earlier.varied && !earlier.reread) return true;
    if (!(repeats && !earlier.varied) && !(earlier.use == HICUPY_FLAG && write.use == HICUPY_FLAG && !earlier.varied))
        report("race", found);
    doubt(found);
    return repeats;
}

void hicupy_note_write(hicupy_area *area, hicupy_cell *cell, char *address, hicupy_access write)
{
    /* Each iteration may have its own of a local, so only a value that passes between them matters. */
    if (area->kind == HICUPY_LOCAL_AREA) {
        cell->write = write;
        return;
    }
    bool is_atomic = write.use == HICUPY_ATOMIC, concurrent = hicupy_is_concurrent(cell->write);
    bool both_atomic = is_atomic && cell->write.use == HICUPY_ATOMIC, repeats = false;
    if (is_atomic && area->kind == HICUPY_TILE_AREA) use_tile(area, cell, address, write);
    if (concurrent && !both_atomic) repeats = check_writes((conflict){area, address, cell->write, write});
    if (!repeats && hicupy_is_concurrent(cell->read) && !(is_atomic && cell->read.use == HICUPY_PEEK))
        report("race", (conflict){area, address, cell->read, write});
    if (concurrent && both_atomic) return;
    if (cell->write.time == write.time) write.varied = true, write.reread = cell->write.reread;
    cell->write = write;
}
