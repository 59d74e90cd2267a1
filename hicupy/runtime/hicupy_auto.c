/* The data of `auto` regions.
 *
 * A launch gets copies of just the bytes that it uses, and they stay *cached* for the next. Host code in the region
 * first touches what it uses, which brings newer values back, and the region's end brings back the rest.
 *
 * A copy that a directive made is what the whole region sees, so host code *borrows* it: the device's contents take
 * the place of the host's until the next launch.
 */
#include "hicupy_internal.h"

#include <inttypes.h>

static const hicupy_interval everything = {1, UINTPTR_MAX - 1};

static bool is_empty(hicupy_interval a) { return a.end <= a.begin; }
static hicupy_interval whole(const hicupy_copy *copy) { return (hicupy_interval){copy->box.begin, copy->box.end}; }
static bool holds(hicupy_interval a, hicupy_interval b) { return is_empty(b) || (a.begin <= b.begin && b.end <= a.end); }

static hicupy_interval common(hicupy_interval a, hicupy_interval b)
{
    return (hicupy_interval){hicupy_max(a.begin, b.begin), hicupy_min(a.end, b.end)};
}

static hicupy_interval hull(hicupy_interval a, hicupy_interval b)
{
    if (is_empty(a) || is_empty(b)) return is_empty(a) ? b : a;
    return (hicupy_interval){hicupy_min(a.begin, b.begin), hicupy_max(a.end, b.end)};
}

static bool meet(hicupy_interval a, hicupy_interval b) { return !is_empty(common(a, b)); }
static uintptr_t base_of(const hicupy_use *use) { return (uintptr_t)use->argument.section.base; }

static hicupy_interval placed(const hicupy_use *use, hicupy_reach reach)
{
    if (reach.begin >= reach.end) return (hicupy_interval){0, 0};
    return (hicupy_interval){base_of(use) + reach.begin, base_of(use) + reach.end};
}

static hicupy_interval used(const hicupy_use *use) { return placed(use, use->used); }
static hicupy_interval written(const hicupy_use *use) { return placed(use, use->written); }

static hicupy_copies copies_in(hicupy_site site, hicupy_interval range)
{
    hicupy_copies found = {NULL, 0};
    if (!is_empty(range)) hicupy_list_copies(site, range.begin, range.end - range.begin, &found);
    return found;
}

static void copy_in(hicupy_site site, hicupy_copy *copy, const hicupy_box *box, const char *span)
{
    hicupy_upload(site, copy, box, span);
    HICUPY_TELL(HICUPY_COPIED_IN, site, copy, box);
}

/* Cached copies */

static hicupy_box box_of(hicupy_interval range)
{
    return (hicupy_box){.base = range.begin, .begin = range.begin, .end = range.end, .run = range.end - range.begin};
}

static void upload(hicupy_site site, hicupy_copy *copy, hicupy_interval range)
{
    hicupy_box box = box_of(range);
    if (!is_empty(range)) copy_in(site, copy, &box, (char *)range.begin);
}

/* In the sequential run of `hicupy verify`, the host has the results already. */
static void download(hicupy_site site, hicupy_copy *copy, hicupy_interval range)
{
    hicupy_box box = box_of(range);
    if (is_empty(range)) return;
    HICUPY_TELL(HICUPY_COPIED_OUT, site, copy, &box);
    if (hicupy_is_sequential) return;
    if (!copy->cache.saved) return hicupy_download(site, copy, &box, (char *)range.begin, true);
    /* Only what a kernel has changed is known to be the program's to write. */
    char *fetched = hicupy_zeroed(site, 1, box.run), *before = copy->cache.saved + (range.begin - copy->box.begin);
    hicupy_download(site, copy, &box, fetched, false);
    for (size_t n = 0; n < box.run; n++)
        if (fetched[n] != before[n]) ((char *)range.begin)[n] = fetched[n];
    free(fetched);
}

static void refresh(hicupy_site site, hicupy_copy *copy)
{
    hicupy_interval stale = copy->cache.stale;
    if (is_empty(stale)) return;
    upload(site, copy, stale);
    if (copy->cache.saved)
        memcpy(copy->cache.saved + (stale.begin - copy->box.begin), (char *)stale.begin, stale.end - stale.begin);
    copy->cache.stale = (hicupy_interval){0, 0};
}

/* Downloads the results within `range`, around what the host has written since. */
static void fetch(hicupy_site site, hicupy_copy *copy, hicupy_interval range)
{
    hicupy_interval *newer = &copy->cache.newer, stale = copy->cache.stale, wanted = common(*newer, range);
    if (is_empty(wanted)) return;
    download(site, copy, common(wanted, (hicupy_interval){0, stale.begin}));
    download(site, copy, common(wanted, (hicupy_interval){stale.end, UINTPTR_MAX}));
    if (wanted.begin == newer->begin)
        newer->begin = wanted.end;
    else if (wanted.end == newer->end)
        newer->end = wanted.begin;
}

static void release(hicupy_site site, hicupy_copy *copy)
{
    fetch(site, copy, everything);
    hicupy_destroy(site, copy);
}

/* The host is about to write `range`. All that `stale` spans must be the host's, or be about to be. */
static void outdate(hicupy_site site, hicupy_copy *copy, hicupy_interval range)
{
    hicupy_interval both = hull(copy->cache.stale, range);
    if (is_empty(range)) return;
    if (meet(both, copy->cache.newer) && !holds(copy->cache.stale, range)) {
        refresh(site, copy);
        both = range;
    }
    copy->cache.stale = both;
}

/* Borrowed copies */

static void borrow(hicupy_site site, hicupy_copy *copy, bool writes)
{
    hicupy_cache *cache = &copy->cache;
    if (hicupy_find(copy->box.begin, 0, HICUPY_ANY_COPY) != copy || copy->kind != HICUPY_GLOBAL_COPY) return;
    if (!cache->borrowed && (!hicupy_is_sequential || copy->detached)) {
        cache->saved = hicupy_zeroed(site, hicupy_run_count(&copy->box), copy->box.run);
        hicupy_pack(&copy->box, (char *)copy->box.begin, cache->saved);
        hicupy_download(site, copy, &copy->box, (char *)copy->box.begin, true);
    }
    if (!cache->borrowed) HICUPY_TELL(HICUPY_COPIED_OUT, site, copy, &copy->box);
    cache->borrowed = true;
    if (writes) cache->stale = whole(copy);
}

static void give_back(hicupy_site site, hicupy_copy *copy)
{
    hicupy_cache *cache = &copy->cache;
    size_t bytes = hicupy_run_count(&copy->box) * copy->box.run;
    char *now = hicupy_zeroed(site, 1, bytes);
    if (!is_empty(cache->stale)) copy_in(site, copy, &copy->box, (char *)copy->box.begin);
    hicupy_pack(&copy->box, (char *)copy->box.begin, now);
    /* The host's memory may be read-only. */
    if (cache->saved && memcmp(now, cache->saved, bytes)) hicupy_unpack(&copy->box, cache->saved, (char *)copy->box.begin);
    free(now);
    free(cache->saved);
    *cache = (hicupy_cache){0};
}

static bool has_borrowed;

static void settle(hicupy_site site, bool releases)
{
    if (!has_borrowed && !releases) return;
    hicupy_copies all = copies_in(site, everything);
    for (size_t n = 0; n < all.count; n++)
        if (all.items[n]->cache.borrowed)
            give_back(site, all.items[n]);
        else if (releases && all.items[n]->cache.cached)
            release(site, all.items[n]);
    has_borrowed = false;
    free(all.items);
}

/* Host code */

/* The bytes of a variable, or of the shape behind a pointer. */
static bool extent_of(const hicupy_use *use, hicupy_interval *extent)
{
    hicupy_section section;
    if (!hicupy_whole_of(&use->argument, &section) || !section.element) return false;
    section = hicupy_resolve(use->site, &section);
    hicupy_box box = hicupy_box_of(&section);
    *extent = (hicupy_interval){box.begin, box.end};
    return true;
}

static void take_as_used(hicupy_use *use, hicupy_interval range)
{
    use->used = use->sure = (hicupy_reach){(long)(range.begin - base_of(use)), (long)(range.end - base_of(use))};
    if (use->unknown & HICUPY_WRITES) use->written = use->used;
    use->filled = (hicupy_reach){0, 0};
    use->unknown = 0;
}

static bool is_pointer(const hicupy_use *use) { return use->argument.use & HICUPY_POINTER; }

static void touch(hicupy_site site, hicupy_use *uses, int count, unsigned anywhere)
{
    hicupy_interval range = {0, 0}, extent;
    for (hicupy_use *use = uses; use < uses + count; use++) {
        if (use->unknown && !is_pointer(use) && extent_of(use, &extent)) take_as_used(use, extent);
        if (base_of(use)) anywhere |= use->unknown;
        range = hull(range, used(use));
    }
    hicupy_copies found = copies_in(site, anywhere & (HICUPY_READS | HICUPY_WRITES) ? everything : range);
    for (size_t n = 0; n < found.count; n++) {
        hicupy_copy *copy = found.items[n];
        hicupy_interval reads = {0, 0}, writes = {0, 0};
        for (hicupy_use *use = uses; use < uses + count; use++) {
            reads = hull(reads, common(used(use), whole(copy)));
            writes = hull(writes, common(written(use), whole(copy)));
        }
        if (anywhere & (HICUPY_READS | HICUPY_WRITES)) reads = whole(copy);
        if (anywhere & HICUPY_WRITES) writes = whole(copy);
        if (is_empty(reads)) continue;
        if (!copy->cache.cached) {
            borrow(site, copy, !is_empty(writes));
            has_borrowed = true;
        } else if (anywhere & HICUPY_WRITES || (anywhere & HICUPY_RELEASES && !is_empty(writes))) {
            release(site, copy);
        } else {
            fetch(site, copy, reads);
            outdate(site, copy, writes);
        }
    }
    free(found.items);
}

void hicupy_auto_touch(hicupy_site site, hicupy_use *uses, int count, unsigned anywhere)
{
    if (!hicupy_has_copies()) return;
    hicupy_lock();
    touch(site, uses, count, anywhere);
    hicupy_unlock();
}

void hicupy_auto_read(const hicupy_use *use)
{
    hicupy_use reading = *use;
    reading.written = (hicupy_reach){0, 0};
    reading.unknown = use->unknown ? HICUPY_READS : 0;
    hicupy_auto_touch(use->site, &reading, 1, 0);
}

void hicupy_auto_discard(const volatile void *array, unsigned long bytes)
{
    hicupy_interval dead = {(uintptr_t)array, (uintptr_t)array + bytes};
    hicupy_lock();
    hicupy_copy *copy = hicupy_find(dead.begin, bytes, HICUPY_ANY_COPY);
    if (copy && copy->cache.cached && holds(dead, whole(copy))) copy->cache.newer = (hicupy_interval){0, 0};
    hicupy_unlock();
}

void hicupy_auto_end(hicupy_site site)
{
    if (!hicupy_has_copies()) return;
    hicupy_lock();
    settle(site, true);
    hicupy_unlock();
}

/* Launches */

static bool is_array(const hicupy_use *use) { return use->argument.section.rank > 0; }

/* The copy that a launch would take for it. */
static hicupy_copy *copy_of(const hicupy_use *use)
{
    hicupy_interval extent;
    if (is_pointer(use) || !extent_of(use, &extent)) return hicupy_find(base_of(use), 0, HICUPY_ANY_COPY);
    return hicupy_find_variable(extent.begin, extent.end - extent.begin);
}

static hicupy_copy *directed_copy(const hicupy_use *use)
{
    hicupy_copy *copy = copy_of(use);
    return copy && !copy->cache.cached ? copy : NULL;
}

int hicupy_auto_surveys(hicupy_use *use, int writes, int costly)
{
    hicupy_interval extent;
    hicupy_lock();
    bool known = (costly || !is_pointer(use)) && (directed_copy(use) || extent_of(use, &extent));
    hicupy_unlock();
    if (known) use->unknown |= writes ? HICUPY_WRITES : HICUPY_READS;
    return !known;
}

static bool is_readable(hicupy_interval range)
{
    FILE *maps = fopen("/proc/self/maps", "re");
    hicupy_interval mapped;
    char may_read;
    while (maps && fscanf(maps, "%" SCNxPTR "-%" SCNxPTR " %c%*[^\n]", &mapped.begin, &mapped.end, &may_read) == 3)
        if (may_read == 'r' && mapped.begin <= range.begin && range.begin < mapped.end) range.begin = mapped.end;
    if (maps) fclose(maps);
    return is_empty(range);
}

static void clamp(hicupy_reach *reach, const hicupy_use *use, hicupy_interval limits)
{
    reach->begin = hicupy_max(reach->begin, (long)(limits.begin - base_of(use)));
    reach->end = hicupy_min(reach->end, (long)(limits.end - base_of(use)));
}

static void round_out(hicupy_reach *reach, long element)
{
    if (reach->begin >= reach->end) return;
    reach->begin -= (reach->begin % element + element) % element;
    reach->end += (-reach->end % element + element) % element;
}

static bool is_sure(const hicupy_use *use) { return holds(placed(use, use->sure), used(use)); }

/* Settles how far a use reaches. What is not sure may be more than the program's memory. */
static bool measure(hicupy_use *use)
{
    if (!base_of(use)) use->used = use->written = (hicupy_reach){0, 0};
    if (!base_of(use)) return true;
    hicupy_copy *directed = directed_copy(use);
    hicupy_interval limits = directed && is_array(use) ? whole(directed) : (hicupy_interval){0, 0};
    bool limited = (directed && is_array(use)) || extent_of(use, &limits);
    if (use->unknown) {
        if (!limited) return false;
        take_as_used(use, hull(limits, placed(use, use->sure)));
    }
    if (!is_array(use)) return true;
    round_out(&use->used, (long)use->argument.section.element);
    round_out(&use->sure, (long)use->argument.section.element);
    /* A parameter's declared length may be less than what it is given. */
    if (limited && !is_sure(use) && (directed || !is_pointer(use) || holds(limits, used(use)))) {
        clamp(&use->used, use, hull(limits, placed(use, use->sure)));
        clamp(&use->written, use, used(use));
        use->sure = use->used;
    }
    if (use->reduced) use->written = use->used;
    return !directed || holds(whole(directed), used(use));
}

static bool are_apart(const hicupy_use *uses, int count)
{
    for (const hicupy_use *one = uses; one < uses + count; one++)
        for (const hicupy_use *other = uses; other < uses + count; other++)
            if (one != other && meet(written(one), used(other))) return false;
    return true;
}

static bool wants_cache(const hicupy_use *use) { return base_of(use) && is_array(use) && !directed_copy(use); }

/* Arrays that overlap, or that start together, share one copy. Returns what that must hold. */
static hicupy_interval group_of(const hicupy_use *use, const hicupy_use *uses, int count, bool *sure)
{
    hicupy_interval range = used(use), before;
    *sure = true;
    do {
        before = range;
        for (const hicupy_use *other = uses; other < uses + count; other++)
            if (is_array(other) && (base_of(other) == base_of(use) || meet(range, used(other)))) {
                range = hull(range, used(other));
                *sure &= is_sure(other);
            }
    } while (!holds(before, range));
    return range;
}

/* Ends the cached copies that are in the way of a use. */
static void clear_for(hicupy_site site, const hicupy_use *use, hicupy_interval range)
{
    hicupy_copy *copy;
    while ((copy = copy_of(use)) && copy->cache.cached && !(is_array(use) && holds(whole(copy), range))) release(site, copy);
    hicupy_copies found = copies_in(site, range);
    for (size_t n = 0; n < found.count; n++)
        if (found.items[n]->cache.cached && found.items[n] != copy) release(site, found.items[n]);
    free(found.items);
}

static bool cache(hicupy_site site, const hicupy_use *use, hicupy_interval range, bool sure)
{
    hicupy_section section = use->argument.section;
    long element = (long)section.element, begin = (long)(range.begin - base_of(use)), end = (long)(range.end - base_of(use));
    if (is_empty(range)) begin = end = 0;
    hicupy_copies others = copies_in(site, range);
    free(others.items);
    if (others.count || begin % element || end % element || !(sure || is_readable(range))) return false;
    section.rank = 1;
    section.range[0] = (hicupy_range){HICUPY_UNKNOWN, begin / element, end / element - 1, 0};
    hicupy_copy *copy = hicupy_create(site, &section, HICUPY_GLOBAL_COPY);
    copy->cache.cached = true;
    copy->cache.doubtful = copy->cache.pinned = !sure;
    hicupy_interval filled = placed(use, use->filled);
    if (sure) {
        upload(site, copy, common(range, (hicupy_interval){0, filled.begin}));
        upload(site, copy, common(range, (hicupy_interval){filled.end, UINTPTR_MAX}));
    } else {
        copy->cache.saved = memcpy(hicupy_zeroed(site, 1, copy->box.run), (char *)range.begin, copy->box.run);
        copy_in(site, copy, &copy->box, copy->cache.saved);
    }
    return true;
}

static bool provide(hicupy_site site, hicupy_use *uses, int count)
{
    bool sure;
    for (hicupy_use *use = uses; use < uses + count; use++)
        if (base_of(use) && !directed_copy(use))
            clear_for(site, use, is_array(use) ? group_of(use, uses, count, &sure) : used(use));
    /* An empty copy would hide another that is made later. */
    for (int empty = 0; empty < 2; empty++)
        for (hicupy_use *use = uses; use < uses + count; use++) {
            if (!wants_cache(use)) continue;
            hicupy_interval range = group_of(use, uses, count, &sure);
            hicupy_copy *copy = copy_of(use);
            if (is_empty(range) != empty || (copy && holds(whole(copy), range))) continue;
            if (!cache(site, use, range, sure)) return false;
        }
    /* The launch looks the copies up by address, and must find these. */
    for (hicupy_use *use = uses; use < uses + count; use++) {
        hicupy_copy *copy = base_of(use) ? copy_of(use) : NULL;
        if (copy ? !holds(whole(copy), used(use)) : base_of(use) && is_array(use)) return false;
        if (copy && copy->cache.cached && !is_array(use) && !is_empty(written(use))) return false;
    }
    return true;
}

int hicupy_auto_place(hicupy_site site, hicupy_use *uses, int count, int assumed)
{
    hicupy_lock();
    settle(site, false);
    bool fits = assumed;
    for (hicupy_use *use = uses; fits && use < uses + count; use++) fits = measure(use);
    if (fits && are_apart(uses, count)) {
        hicupy_enter(site);
        hicupy_unlock();
        if (provide(site, uses, count)) {
            for (hicupy_use *use = uses; use < uses + count; use++) {
                hicupy_copy *copy = base_of(use) ? copy_of(use) : NULL;
                if (!copy || !copy->cache.cached) continue;
                refresh(site, copy);
                copy->cache.newer = hull(copy->cache.newer, written(use));
                copy->cache.pinned = copy->cache.doubtful;
            }
            return 1;
        }
        hicupy_auto_done(site, uses, count);
        hicupy_lock();
        settle(site, true);
    }
    touch(site, uses, count, 0);
    hicupy_unlock();
    return 0;
}

void hicupy_auto_done(hicupy_site site, const hicupy_use *uses, int count)
{
    for (const hicupy_use *use = uses; use < uses + count; use++) {
        hicupy_copy *copy = base_of(use) ? copy_of(use) : NULL;
        if (!copy || !copy->cache.cached) continue;
        /* A doubtful copy ends with any heap block that it reaches into, so it cannot keep results. */
        if (!copy->box.run || (copy->cache.doubtful && !is_empty(copy->cache.newer)))
            release(site, copy);
        else
            copy->cache.pinned = false;
    }
    hicupy_unlock();
}
