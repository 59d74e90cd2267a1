// The host reads a kernel's result through a pointer that a callee kept.
// expect-stop: found
#include <stdio.h>

static int v[64], *kept;
static void keep(int *p) { kept = p; }
static void pass_on(int *p) { int *q = p; keep(q); }

int main(void)
{
    int found = 0;
    pass_on(&found);
#pragma hicuda kernel search tblock(2) thread(32)
#pragma hicuda loop_partition over_tblock over_thread
    for (int i = 0; i < 64; i++)
        if (v[i] + i == 3) found = 9;
#pragma hicuda kernel_end
    printf("%d\n", *kept);
    return 0;
}
