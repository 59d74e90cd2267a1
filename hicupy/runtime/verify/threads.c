/* Follows the running thread through its iterations and barriers. */
#include "checking.h"
#include "hicupy_cpu.h"

#define MOST_THREADS 1024
#define MOST_RECORDS (1 << 22)
/* Blocks use their tiles alike. Past this many accesses, only the last block's are checked. */
#define MOST_TILE_ACCESSES (1 << 22)

/* A context is an iteration within its parent. At the root, `value` numbers the block.
   A record stands for the contexts from `first` on, whose values are `step` apart. */
typedef struct {
    uint32_t first, parent;
    int loop, thread;
    long value, step;
    unsigned run; /* with a geometry: how many loops the thread had begun within the parent */
} context;

typedef struct {
    int depth;
    bool arrived;
    struct {
        int loop;
        long index;
    } iterations[HICUPY_DEEPEST_LOOP];
    unsigned runs[HICUPY_DEEPEST_LOOP + 1];
    uint32_t contexts[HICUPY_DEEPEST_LOOP + 1];
} thread;

struct hicupy_clock hicupy_clock = {1};
bool hicupy_has_geometry;
uint32_t hicupy_context;

static thread threads[MOST_THREADS], *running = threads;
static context *records;
static size_t record_count;
static uint32_t last_context;
static long block = -1;
static struct {
    int site, depth;
    thread *first;
} barrier;

static unsigned thread_count(void) { return hicupy_cpu.threads.x * hicupy_cpu.threads.y * hicupy_cpu.threads.z; }

static uint32_t context_of(thread *self, int depth)
{
    if (self->contexts[depth]) return self->contexts[depth];
    context made = {0, 0, -1, self - threads, block};
    if (depth)
        made = (context){0, context_of(self, depth - 1), self->iterations[depth - 1].loop, made.thread,
                         self->iterations[depth - 1].index, .run = self->runs[depth - 1]};
    made.first = self->contexts[depth] = ++last_context;
    context *last = depth ? &records[record_count - 1] : NULL;
    if (last && last->parent == made.parent && last->loop == made.loop && last->run == made.run) {
        if (made.first == last->first + 1) last->step = made.value - last->value;
        if (made.value == last->value + (made.first - last->first) * last->step) return made.first;
    }
    records = hicupy_grown(HICUPY_NOWHERE, records, record_count, sizeof *records);
    records[record_count++] = made;
    if (record_count == MOST_RECORDS - 1) hicupy_stop_watching();
    return made.first;
}

static context look_up(uint32_t number)
{
    size_t low = 0, high = record_count;
    while (high - low > 1) *(records[(low + high) / 2].first <= number ? &low : &high) = (low + high) / 2;
    context found = records[low];
    found.value += (number - found.first) * found.step;
    return found;
}

uint32_t hicupy_new_context(void) { return hicupy_context = context_of(running, running->depth); }

bool hicupy_is_repeated(hicupy_access one, hicupy_access other)
{
    if (!hicupy_has_geometry) return false;
    context a = look_up(one.context), b = look_up(other.context);
    for (; a.parent && b.parent; a = look_up(a.parent), b = look_up(b.parent))
        if (a.loop != b.loop || a.value != b.value) return false;
    return !a.parent && !b.parent;
}

void hicupy_put_access(const char *key, hicupy_access access)
{
    context at = look_up(access.context);
    hicupy_put(", \"%s\": {\"site\": %d, \"use\": %d, \"iterations\": [", key, access.site, access.use);
    for (const char *comma = ""; at.parent; at = look_up(at.parent), comma = ", ")
        hicupy_put("%s[%d, %ld, %u]", comma, at.loop, at.value, at.run);
    hicupy_put("], \"block\": %ld, \"thread\": %d}", at.value, at.thread);
}

static void tick(int group, bool begins)
{
    if (++hicupy_clock.now == UINT32_MAX) hicupy_stop_watching();
    hicupy_clock.groups[group].member = hicupy_clock.now;
    if (begins) hicupy_clock.groups[group].begin = hicupy_clock.now;
    hicupy_clock.depth = group + 1;
}

/* A thread with no iteration of a loop goes through its barriers all the same, and need not say so. */
static void check_arrivals(void)
{
    for (thread *other = threads; barrier.first && other < threads + thread_count(); other++) {
        if (!other->arrived && other->depth >= barrier.depth) {
            hicupy_event_begin("divergence");
            hicupy_put_access("first", (hicupy_access){0, context_of(barrier.first, barrier.depth), barrier.site});
            hicupy_put_access("second", (hicupy_access){0, context_of(other, barrier.depth), barrier.site});
            hicupy_end_with_event();
        }
        other->arrived = false;
    }
    barrier.first = NULL;
}

static void take_turn(int new_round)
{
    hicupy_dim own = hicupy_cpu.thread, size = hicupy_cpu.threads;
    hicupy_settle_write();
    if (new_round) check_arrivals(), hicupy_settle_read();
    running = &threads[(own.z * size.y + own.y) * size.x + own.x];
    hicupy_context = 0;
    tick(1, new_round);
}

void hicupy_check_thread(int tiles, int locals, int grain)
{
    hicupy_dim own = hicupy_cpu.block, all = hicupy_cpu.blocks;
    if (block < 0) hicupy_make_tiles(tiles), hicupy_make_areas(locals, grain);
    if (!hicupy_has_geometry) return;
    hicupy_cpu.on_turn = take_turn;
    bool new_block = !(hicupy_cpu.thread.x | hicupy_cpu.thread.y | hicupy_cpu.thread.z);
    if (new_block) {
        hicupy_settle_read();
        tick(0, !++block);
        hicupy_checks_tiles = hicupy_tile_accesses < MOST_TILE_ACCESSES ||
                              (own.x + 1 == all.x && own.y + 1 == all.y && own.z + 1 == all.z);
        for (thread *each = threads; each < threads + thread_count(); each++)
            each->depth = each->contexts[0] = each->runs[0] = 0;
    }
    take_turn(new_block);
}

void hicupy_check_loop(int depth)
{
    if (hicupy_has_geometry) {
        running->runs[depth]++;
        return;
    }
    tick(depth, true);
    hicupy_clock.depth = depth;
}

void hicupy_check_iteration(int depth, int loop, long index)
{
    running->iterations[depth].loop = loop;
    running->iterations[depth].index = index;
    running->depth = depth + 1;
    hicupy_context = running->contexts[depth + 1] = running->runs[depth + 1] = 0;
    if (!hicupy_has_geometry) tick(depth, false);
}

void hicupy_check_leave(int depth)
{
    running->depth = depth;
    hicupy_context = 0;
    if (!hicupy_has_geometry) hicupy_clock.depth = depth;
}

void hicupy_check_barrier(int site, int depth)
{
    if (!barrier.first) barrier = (__typeof__(barrier)){site, depth, running};
    running->arrived = true;
}
