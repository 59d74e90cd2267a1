/* What the directives, and the copies made for one launch, do to the marks; and which transfers were not needed. */
#include "marks.h"

/* The transfers of one variable at one place. A round is all of them between two launches. */
typedef struct hicupy_traffic {
    hicupy_array array;
    hicupy_cause *cause;
    unsigned long launches, rounds, unchanged_rounds, unused_rounds;
    size_t bytes;
    uintptr_t first;
    bool changed;
    struct hicupy_traffic *next;
} traffic;

typedef struct {
    hicupy_site site;
    hicupy_array *array;
    hicupy_cause_id id;
    bool changed, any_bad, again;
    uintptr_t unwritten;
} transfer;

static traffic *all_traffic;

static hicupy_cause_id carried(hicupy_cause_id id, hicupy_site via)
{
    hicupy_cause cause = hicupy_causes[id];
    cause.via = cause.via.file ? cause.via : via;
    cause.unchanged = false;
    return hicupy_cause_of(cause);
}

static hicupy_mark left_out(hicupy_mark old, uintptr_t address, size_t bytes, void *context)
{
    return (hicupy_mark){old.host, hicupy_is_held(old) ? old.device : ((transfer *)context)->id};
}

static hicupy_mark allocated(hicupy_mark old, uintptr_t address, size_t bytes, void *context)
{
    transfer *made = context;
    hicupy_cause_id id = hicupy_cause_of((hicupy_cause){UNWRITTEN, .site = made->site, .unchanged = old.device == GONE});
    /* A copy that hides another is meant to differ from it, unless one directive made both. */
    return (hicupy_mark){hicupy_is_held(old) && !made->again ? PLAIN : old.host, id};
}

static hicupy_mark cleared(hicupy_mark old, uintptr_t address, size_t bytes, void *context)
{
    const char *host = (const char *)address;
    ((transfer *)context)->array->cleared = true;
    ((transfer *)context)->array->apart |= host[0] || memcmp(host, host + 1, bytes - 1);
    return (hicupy_mark){old.host, WRITTEN};
}

/* Zeroing the host's as well, for the sequential program's sake, is no fault. Any other value stays marked, and
   goes into the copy so that the run keeps its sequential meaning. */
static hicupy_mark settled(hicupy_mark old, uintptr_t address, size_t bytes, void *context)
{
    hicupy_cause cause = hicupy_causes[old.device];
    char *device = hicupy_on_device(context, address);
    if (cause.state != NOT_COPIED_IN || cause.differs) return old;
    if (!memcmp(device, (char *)address, bytes)) return (hicupy_mark){old.host, WRITTEN};
    memcpy(device, (char *)address, bytes);
    cause.differs = true;
    return (hicupy_mark){old.host, hicupy_cause_of(cause)};
}

bool hicupy_settle_cleared(hicupy_copy *copy, const hicupy_box *box)
{
    if (!((hicupy_array *)copy->observed)->cleared || copy->section.redirected || copy->slot_count) return false;
    hicupy_catch_up(box->begin, box->end);
    hicupy_change_box(box, settled, copy);
    return true;
}

static hicupy_mark copied_in(hicupy_mark old, uintptr_t address, size_t bytes, void *context)
{
    transfer *made = context;
    bool current = !hicupy_is_bad(old.device) && !made->array->copy->detached;
    hicupy_causes[old.host].used |= !current;
    made->changed |= !current && !hicupy_causes[old.device].unchanged;
    return (hicupy_mark){old.host, hicupy_is_bad(old.host) ? carried(old.host, made->site) : made->id};
}

static hicupy_mark taken_out(hicupy_mark old, uintptr_t address, size_t bytes, void *context)
{
    transfer *made = context;
    size_t size = made->array->section.element, skipped = (size - (address - made->array->box.begin) % size) % size;
    hicupy_causes[old.device].used = true;
    /* Padding is never written, so only a whole element counts. */
    if (hicupy_state_of(old.device) == UNWRITTEN && !made->unwritten && bytes >= skipped + size)
        made->unwritten = address + skipped;
    return old;
}

static hicupy_mark copied_out(hicupy_mark old, uintptr_t address, size_t bytes, void *context)
{
    transfer *made = context;
    const hicupy_cause *device = &hicupy_causes[old.device];
    bool detached = made->array->copy->detached;
    taken_out(old, address, bytes, context);
    made->changed |= detached || hicupy_is_bad(old.host) || hicupy_is_bad(old.device);
    if (device->state == NOT_COPIED_IN && !device->differs && (detached || !device->code))
        return (hicupy_mark){made->id, WRITTEN};
    return (hicupy_mark){hicupy_is_bad(old.device) ? carried(old.device, made->site) : made->id, old.device};
}

static hicupy_mark freed(hicupy_mark old, uintptr_t address, size_t bytes, void *context)
{
    transfer *made = context;
    bool current = !hicupy_is_bad(old.host) && !hicupy_is_bad(old.device) && !made->array->copy->detached;
    made->any_bad |= hicupy_is_bad(old.host);
    return (hicupy_mark){old.host, current ? GONE : PLAIN};
}

static hicupy_mark let_in(hicupy_mark old, uintptr_t address, size_t bytes, void *context)
{
    ((transfer *)context)->any_bad |= hicupy_is_bad(old.host);
    return (hicupy_mark){old.host, hicupy_state_of(old.device) == OUTSIDE ? PLAIN : old.device};
}

static hicupy_mark unchanged(hicupy_mark old, uintptr_t address, size_t bytes, void *context) { return old; }

/* What a copy held while it was hidden is not known. */
static hicupy_mark uncovered(hicupy_mark old, uintptr_t address, size_t bytes, void *context)
{
    return (hicupy_mark){hicupy_is_bad(old.host) ? PLAIN : old.host, WRITTEN};
}

/* Applies `own` to the bytes that no other copy holds, and `shared` to the rest. */
static void change_apart(const hicupy_box *box, transfer *made, hicupy_change *own, hicupy_change *shared)
{
    hicupy_copies found = {NULL, 0};
    hicupy_list_copies(made->site, box->begin, box->end - box->begin, &found);
    if (found.count <= 1) hicupy_change_box(box, own, made);
    for (size_t run = 0; found.count > 1 && run < hicupy_run_count(box); run++)
        for (uintptr_t at = hicupy_run_at(box, run), end = at + box->run, stop; at < end; at = stop) {
            bool held = false;
            stop = end;
            for (size_t n = 0; n < found.count; n++) {
                const hicupy_box *other = &found.items[n]->box;
                if (found.items[n] == made->array->copy || other->end <= at) continue;
                held |= hicupy_box_holds(other, at, 1);
                stop = hicupy_min(stop, at < other->begin ? other->begin : other->rank ? at + 1 : other->end);
            }
            hicupy_change_range(at, stop, held ? shared : own, made);
        }
    free(found.items);
}

/* A struct's copy for one launch leaves its members' own copies as they are. */
static void change(const hicupy_box *box, transfer *made, hicupy_change *how)
{
    if (made->array->kind == HICUPY_IMPLICIT_COPY)
        change_apart(box, made, how, unchanged);
    else
        hicupy_change_box(box, how, made);
}

static void end_round(traffic *counted, bool replaced)
{
    counted->unchanged_rounds += !counted->changed;
    counted->unused_rounds += replaced && !counted->cause->used;
    counted->changed = counted->cause->used = false;
}

static void move(const hicupy_box *box, transfer *made, bool to_device)
{
    made->id = hicupy_cause_of(
        (hicupy_cause){MOVED, .site = made->site, .name = made->array->section.name, .to_device = to_device});
    hicupy_cause *cause = &hicupy_causes[made->id];
    hicupy_catch_up(box->begin, box->end);
    change(box, made, to_device ? copied_in : copied_out);
    hicupy_look_at(box->begin, box->end);

    traffic *counted = cause->traffic;
    if (!counted) {
        counted = cause->traffic = hicupy_zeroed(made->site, 1, sizeof *counted);
        *counted = (traffic){*made->array, cause, .next = all_traffic};
        counted->array.copy = NULL;
        all_traffic = counted;
    }
    if (!counted->rounds || counted->launches != hicupy_watched_launches) {
        if (counted->rounds++) end_round(counted, counted->first == box->begin);
        counted->launches = hicupy_watched_launches;
        counted->first = box->begin;
    }
    counted->array.sampled |= made->array->sampled;
    counted->changed |= made->changed || !hicupy_page_at(box->begin);
    counted->bytes += box->run * hicupy_run_count(box);
}

static void report_traffic(void)
{
    for (traffic *counted = all_traffic; counted; counted = counted->next) {
        end_round(counted, true);
        /* Reads of what is constant are not instrumented, so an upload is needless only if a kernel replaces it. */
        if (counted->array.sampled || (counted->cause->to_device && !counted->cause->overwritten))
            counted->unused_rounds = 0;
        if (!counted->unchanged_rounds && !counted->unused_rounds) continue;
        hicupy_event_begin("traffic");
        hicupy_put(", \"to_device\": %d, \"rounds\": %lu, \"unchanged\": %lu, \"unused\": %lu, \"bytes\": %zu",
                   counted->cause->to_device, counted->rounds, counted->unchanged_rounds, counted->unused_rounds,
                   counted->bytes);
        hicupy_put_site("site", counted->cause->site);
        hicupy_put_array(&counted->array, counted->first);
        hicupy_event_end();
    }
}

/* Says each thing once for each place and name. */
static void tell_once(const char *event, const transfer *made, uintptr_t address)
{
    hicupy_cause key = {PLAIN, .site = made->site, .code = (void *)event, .name = made->array->section.name};
    hicupy_cause *told = &hicupy_causes[hicupy_cause_of(key)];
    if (told->used) return;
    told->used = true;
    hicupy_event_begin(event);
    hicupy_put_site("site", made->site);
    hicupy_put_array(made->array, address);
    hicupy_event_end();
}

/* The parts of the array that lie between the section's rows, or on the pages at its ends. */
static void change_around(const hicupy_box *box, transfer *made, hicupy_change *how)
{
    uintptr_t begin = hicupy_max(box->array_begin, box->begin & -HICUPY_PAGE);
    uintptr_t end = hicupy_min(box->array_end, (box->end + HICUPY_PAGE - 1) & -HICUPY_PAGE);
    if (box->run && (box->rank || begin < box->begin || box->end < end)) hicupy_change_range(begin, end, how, made);
}

/* The runtime's tree is asked first, since the search among arrays goes through all of them. */
static bool is_made_again(const hicupy_copy *copy, hicupy_site site)
{
    hicupy_copies found = {NULL, 0};
    hicupy_list_copies(site, copy->box.begin, copy->box.end - copy->box.begin, &found);
    free(found.items);
    const hicupy_array *older = found.count > 1 ? hicupy_array_at(copy->box.begin) : NULL;
    return older && older->copy && hicupy_is_same_site(older->site, site);
}

static void create(hicupy_copy *copy, transfer *made)
{
    made->again = is_made_again(copy, made->site);
    copy->observed = made->array = hicupy_watch_array(copy);
    if (made->array->sampled) tell_once("sampled", made, copy->box.begin);
    change(&copy->box, made, allocated);
    made->id = hicupy_cause_of((hicupy_cause){OUTSIDE});
    change_around(&copy->box, made, left_out);
}

static void copy_out(hicupy_copy *copy, const hicupy_box *box, transfer *made)
{
    move(box, made, false);
    if (!made->array->excusable) return;
    made->array->excusable = false;
    hicupy_event_begin("excuse");
    hicupy_put_array(made->array, box->begin);
    hicupy_event_end();
}

static void destroy(hicupy_copy *copy, transfer *made)
{
    if (copy->kind == HICUPY_IMPLICIT_COPY && copy->written) move(&copy->box, made, false);
    change_apart(&copy->box, made, freed, copy->kind == HICUPY_IMPLICIT_COPY ? unchanged : uncovered);
    change_around(&copy->box, made, let_in);
    hicupy_retire_array(made->array, made->any_bad);
}

static void observe(hicupy_event event, hicupy_site site, hicupy_copy *copy, const hicupy_box *box)
{
    if (event == HICUPY_GIVEN_UP) return hicupy_forget_size(box->begin), hicupy_unwatch(box->begin, box->end);
    if (event == HICUPY_SIZED) return hicupy_check_size(site, &copy->section, box);
    transfer made = {site.file ? site : HICUPY_NOWHERE, copy->observed};
    hicupy_marks_lock();
    if (event == HICUPY_CREATED) create(copy, &made);
    if (event == HICUPY_CLEARED) hicupy_change_box(box, cleared, &made), hicupy_look_at(box->begin, box->end);
    if (event == HICUPY_COPIED_IN) move(box, &made, true);
    if (event == HICUPY_FETCHING) hicupy_settle_cleared(copy, box);
    if (event == HICUPY_COPIED_OUT) copy_out(copy, box, &made);
    if (event == HICUPY_COPIED_TO) hicupy_change_box(box, taken_out, &made);
    if (made.unwritten) tell_once("copied_unwritten", &made, made.unwritten);
    if (event == HICUPY_DESTROYED) destroy(copy, &made);
    hicupy_forget_quiet();
    hicupy_marks_unlock();
}

void hicupy_watch_transfers(void)
{
    hicupy_observer = observe;
    atexit(report_traffic);
}
