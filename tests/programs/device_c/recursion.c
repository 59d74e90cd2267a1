// Functions that call themselves, directly or through another.
// opencl: recursion
#include "show.h"

static int odd(unsigned n);
static int even(unsigned n) { return n ? odd(n - 1) : 1; }
static int odd(unsigned n) { return n ? even(n - 1) : 0; }
static int total(const int *values, int n) { return n ? *values + total(values + 1, n - 1) : 0; }

static void checks(Shown *shown, int i)
{
    int values[] = {i, 2, 3};
    SHOW(even(4 + i)); SHOW(total(values, 3));
}
