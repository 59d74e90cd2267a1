/* K&R definitions, implicit int and implicit declarations. */
/* // flags: -std=c89
 */
#include "show.h"

double sqrt(), halved();
static count = 3;
typedef Number;

twice(x) { return 2 * x; }
double halved(f, c) float f; char c; { return f / 2 + c; }
static store(p, value) register *p; { if (!value) return; *p = value; }
static long widened(s, list) short s; int list[]; { auto inline = 2, restrict = 3; return s * inline + list[1] * restrict; }
no_arguments() { const typeof = 4; return typeof; }

static void checks(shown, i)
    Shown *shown;
{
    register n = i;
    Number list[2], asm = 5;
    int (*old)() = twice;
    char *mismatched = list;
    list[0] = list[1] = 1;
    store(&list[1], i);
    SHOW(twice(n)); SHOW_REAL(halved(1.5f, 300)); SHOW(widened(70000, list)); SHOW(no_arguments() + asm);
    SHOW(later(i)); SHOW_REAL(sqrt(4.0 * i)); SHOW(abs(-i)); SHOW(old(i)); SHOW(*mismatched); SHOW(count);
    SHOW(strlen("four")); SHOW(mismatched == list);
}

later(n) unsigned n; { extern twice(); return twice(n) + 1; }
