// Reductions that would not give what the sequential loop gives.
#include <math.h>
#include <string.h>

int v[100], bins[16], total, best, where, out[100], **rows;
float real;
struct pair { int a, b; } pair;

static int add_modulo(int a, int b) { return (a + b) % 7; }

void clauses(int *p)
{
#pragma hicuda kernel clauses tblock(2) thread(32)
#pragma hicuda loop_partition over_thread reduction(-: total) // expect: unknown-word
    for (int i = 0; i < 100; i++) total -= v[i];
#pragma hicuda loop_partition over_thread reduction(&: real) // expect: reduction-type
    for (int i = 0; i < 100; i++) {}
#pragma hicuda loop_partition over_thread reduction(+: pair) // expect: reduction-type
    for (int i = 0; i < 100; i++) {}
#pragma hicuda loop_partition over_thread reduction(+: p) // expect: section
    for (int i = 0; i < 100; i++) {}
#pragma hicuda loop_partition over_thread reduction(+ total) // expect: syntax
    for (int i = 0; i < 100; i++) {}
#pragma hicuda kernel_end
}

void sections(void)
{
    int i;
#pragma hicuda kernel sections tblock(2) thread(32)
#pragma hicuda loop_partition over_thread reduction(+: bins[i]) // expect: reduction-section
    for (i = 0; i < 16; i++) bins[i]++;
#pragma hicuda loop_partition over_thread reduction(+: total) reduction(max: total) // expect: reduction-section
    for (i = 0; i < 100; i++) total++;
#pragma hicuda loop_partition over_thread reduction(+: rows[0:3][0:3]) // expect: reduction-section
    for (i = 0; i < 100; i++) rows[i % 4][i / 25]++;
#pragma hicuda kernel_end
}

void updates(int *p, int n)
{
#pragma hicuda kernel updates
#pragma hicuda loop_partition reduction(+: total, bins[*], p[0:n-1]) reduction(max: best, real)
    for (int i = 0; i < 100; i++) {
        total *= v[i];                    // expect: reduction-operator
        total = v[i];                     // expect: reduction-operator
        total = v[i] - total;             // expect: reduction-operator
        total = add_modulo(total, v[i]);  // expect: reduction-operator
        total += sqrt(v[i]);              // expect: reduction-operator
        real = fminf(real, v[i]);         // expect: reduction-operator
        p[v[i]] ^= 1;                     // expect: reduction-operator
        total += total;                   // expect: reduction-use
        out[total++] = i;                 // expect: reduction-use
        out[i] = total;                   // expect: reduction-use
        if (bins[v[i]] < 9) bins[v[i]]++; // expect: reduction-use
        memset(bins, 0, 4);               // expect: reduction-use
        if (v[i] > best) {                // expect: reduction-use
            where = i;
        }
    }
#pragma hicuda kernel_end
}

void shared_by_rows(void)
{
#pragma hicuda kernel missing_clause tblock(2) thread(32)
    int own = 0;
#pragma hicuda loop_partition over_tblock
    for (int r = 0; r < 10; r++) {
#pragma hicuda loop_partition over_thread reduction(+: total) // expect: reduction-shared
        for (int c = 0; c < 10; c++) total += v[10 * r + c];
#pragma hicuda loop_partition over_thread reduction(+: own) // expect: reduction-shared
        for (int c = 0; c < 10; c++) own += v[10 * r + c];
    }
#pragma hicuda kernel_end
}

void too_soon(void)
{
#pragma hicuda kernel too_soon tblock(2) thread(32)
    int own = 0;
#pragma hicuda loop_partition over_tblock over_thread
    for (int b = 0; b < 16; b++) bins[b] = 0; // expect: reduction-unfinished
#pragma hicuda loop_partition over_tblock over_thread reduction(+: total, own, bins[*])
    for (int i = 0; i < 100; i++) total += v[i], own++, bins[v[i]]++;
#pragma hicuda barrier
    out[0] = total; // expect: reduction-unfinished
    out[1] = own;   // expect: reduction-unfinished
#pragma hicuda kernel_end
}
