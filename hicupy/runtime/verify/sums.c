/* Measures the rounding error of the floating sums that the sequential run of `hicupy verify` reduces.
 *
 * Nothing in a reducing loop uses the partial sum. So at each iteration the variable can be emptied, and what
 * it has gained added both in its own type and in a wider one.
 */
#include "marks.h"

#include <float.h>

typedef struct {
    long double exact;
    double rounded, magnitude, peak;
} total;

struct hicupy_sum {
    char *first;
    size_t count, bytes; /* of its real numbers */
    size_t steps, waited;
    int clause;
    total *totals;
};

/* For each clause, over all its elements and all its runs in this launch. */
static struct clause {
    uintptr_t address;
    double slack, largest_slack, value, magnitude;
    double count, cancelled_slack; /* the largest of a sum that is much smaller than its terms */
} *clauses;
static size_t clause_count;
bool hicupy_sums_wide;

static double absolute(double x) { return x < 0 ? -x : x; }

static double exchange(const hicupy_sum *sum, size_t n, double value)
{
    float *single = (float *)sum->first + n;
    double *wide = (double *)sum->first + n, old = sum->bytes == sizeof *single ? *single : *wide;
    if (sum->bytes == sizeof *single)
        *single = (float)value;
    else
        *wide = value;
    return old;
}

static void gather(hicupy_sum *sum)
{
    for (size_t n = 0; n < sum->count; n++) {
        total *so_far = &sum->totals[n];
        double term = exchange(sum, n, -0.0);
        so_far->exact += term;
        so_far->rounded = sum->bytes == sizeof(float) ? (float)(so_far->rounded + term) : so_far->rounded + term;
        so_far->magnitude += absolute(term);
        if (absolute(so_far->rounded) > so_far->peak) so_far->peak = absolute(so_far->rounded);
    }
}

hicupy_sum *hicupy_sum_begin(hicupy_site site, const hicupy_section *section, int bytes, int clause)
{
    if (!hicupy_is_recording() && !(hicupy_sums_wide && hicupy_in_region)) return NULL;
    hicupy_section resolved = hicupy_resolve(site, section);
    if (hicupy_top(&resolved).rank < resolved.rank) return NULL;
    hicupy_box box = hicupy_box_of(&resolved);
    if (!box.run || hicupy_run_count(&box) != 1) return NULL;
    hicupy_watch_unseen(&box);
    hicupy_sum *sum = hicupy_zeroed(site, 1, sizeof *sum);
    *sum = (hicupy_sum){(char *)box.begin, box.run / bytes, bytes, .clause = clause};
    sum->totals = hicupy_zeroed(site, sum->count, sizeof *sum->totals);
    for (size_t n = 0; n < sum->count; n++) sum->totals[n].rounded = -0.0;
    while (clause_count <= (size_t)clause) {
        clauses = hicupy_grown(site, clauses, clause_count, sizeof *clauses);
        clauses[clause_count++] = (struct clause){0};
    }
    return sum;
}

/* A section waits for as many iterations as it has elements, which keeps the work linear. */
void hicupy_sum_step(hicupy_sum *sum)
{
    if (!sum || (sum->steps++ && ++sum->waited < sum->count)) return;
    sum->waited = 0;
    gather(sum);
}

static double root_of(size_t n)
{
    double root = 1;
    while (root * root < n) root *= 1.25;
    return root;
}

void hicupy_sum_end(hicupy_sum *sum)
{
    if (!sum) return;
    struct clause *clause = &clauses[sum->clause];
    double epsilon = sum->bytes == sizeof(float) ? FLT_EPSILON : DBL_EPSILON, root = root_of(sum->steps / sum->count);
    if (sum->steps) gather(sum);
    for (size_t n = 0; sum->steps && n < sum->count; n++) {
        const total *found = &sum->totals[n];
        exchange(sum, n, hicupy_sums_wide ? found->exact : found->rounded);
        /* The device may err as far the other way, or may have less luck with its roundings. */
        double slack = 2 * absolute(found->rounded - found->exact) + epsilon * (4 * found->magnitude + root * found->peak);
        if (!(slack <= DBL_MAX)) continue;
        clause->address = (uintptr_t)sum->first;
        clause->slack += slack;
        clause->value += absolute(found->rounded);
        clause->magnitude += found->magnitude;
        if (slack > clause->largest_slack) clause->largest_slack = slack;
        clause->count++;
        if (16 * absolute(found->rounded) < found->magnitude && slack > clause->cancelled_slack) clause->cancelled_slack = slack;
    }
    free(sum->totals);
    free(sum);
}

/* Where terms cancel, a sum keeps the error of the partial sums that it has shrunk from. */
void hicupy_sum_atomic(const volatile void *place, double before, double after)
{
    if (!hicupy_is_recording() || !(absolute(after) < absolute(before) && absolute(before) <= DBL_MAX)) return;
    hicupy_marks_lock();
    hicupy_array *array = hicupy_array_at((uintptr_t)place);
    if (array && absolute(before) > array->cancelled) array->cancelled = absolute(before);
    hicupy_marks_unlock();
}

void hicupy_report_sums(FILE *summary, const hicupy_launch *launch)
{
    fputs("\"sums\": [", summary);
    for (struct clause *clause = clauses; clause < clauses + clause_count; clause++) {
        long copy = (long)launch->copy_count - 1;
        while (copy >= 0 && !hicupy_box_holds(&launch->copies[copy]->box, clause->address, 1)) copy--;
        /* Hexadecimal, apart from its point, is the same in every locale. */
        if (clause->slack)
            fprintf(summary, "[%ld, \"%a\", \"%a\", \"%a\", \"%a\", \"%a\"], ", copy, clause->slack, clause->largest_slack,
                    clause->value, clause->magnitude, clause->cancelled_slack * clause->count);
    }
    hicupy_report_drift(summary);
    fputs("null], \"cancelled\": [", summary);
    for (size_t n = 0; n < launch->copy_count; n++) {
        hicupy_array *array = launch->copies[n]->observed;
        fprintf(summary, "%s\"%a\"", n ? ", " : "", array ? array->cancelled : 0);
        if (array) array->cancelled = 0;
    }
    fputs("], ", summary);
    if (clause_count) memset(clauses, 0, clause_count * sizeof *clauses);
}
