/* Measures how far the sequential run's atomic floating sums drift from the exact ones.
 *
 * The optimiser may turn them into reductions, which hardly drift. A slot follows one place, and gives way to
 * another only while it has shown nothing.
 */
#include "marks.h"

#include <float.h>

enum { SLOTS = 65521, HARMLESS = 16 /* roundings */ };

static struct slot {
    uintptr_t place;
    double value, peak, drift;
} slots[SLOTS];
static double largest; /* as a share of the largest partial sum */

static double absolute(double x) { return x < 0 ? -x : x; }

void hicupy_sum_drift(const volatile void *place, int bytes, double before, double after, double term)
{
    if (!hicupy_is_recording() || !(absolute(after) <= DBL_MAX)) return;
    double harmless = HARMLESS * (bytes == sizeof(float) ? FLT_EPSILON : DBL_EPSILON);
    struct slot *slot = &slots[(uintptr_t)place / sizeof(float) % SLOTS];
    hicupy_marks_lock();
    if (slot->place == (uintptr_t)place ? slot->value != before : absolute(slot->drift) <= harmless * slot->peak)
        *slot = (struct slot){(uintptr_t)place, before, absolute(before), 0};
    if (slot->place == (uintptr_t)place) {
        slot->value = after;
        slot->drift += (long double)after - before - term;
        if (absolute(after) > slot->peak) slot->peak = absolute(after);
        double share = slot->peak ? absolute(slot->drift) / slot->peak : 0;
        if (share > harmless && share > largest) largest = share;
    }
    hicupy_marks_unlock();
}

/* As a sum that may reach any array, since a later loop of the region may use it. */
void hicupy_report_drift(FILE *summary)
{
    if (!largest) return;
    fprintf(summary, "[-1, \"%a\", \"0x0p0\", \"0x1p0\", \"0x1p0\", \"0x0p0\"], ", 2 * largest);
    memset(slots, 0, sizeof slots);
    largest = 0;
}
