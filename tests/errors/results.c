// Values that the host, or another thread, would read without their ever getting there.
#include <stdio.h>

static int v[64], found;
static void show(void) { printf("%d\n", found); }

int main(void)
{
    int i, first, *cursor = v;
#pragma hicuda kernel search tblock(2) thread(32)
    int doubled = 2 * v[0];
    const int fixed = 4;
    cursor++; // expect: result-without-copy
#pragma hicuda loop_partition over_tblock over_thread
    for (i = 0; i < 64; i++) // expect: result-without-copy
        if (v[i] == doubled) found = 1; // expect: result-without-copy
#pragma hicuda kernel_end
    show();
    printf("%d %d %d\n", i, *cursor, fixed);
    printf("%d\n", doubled); // expect: result-without-copy
#pragma hicuda kernel tell tblock(1) thread(32)
#pragma hicuda singular
    first = v[0];
#pragma hicuda singular_end
#pragma hicuda barrier
#pragma hicuda loop_partition over_thread
    for (i = 1; i < 64; i++) v[i] = first; // expect: singular-private
#pragma hicuda kernel_end
    return 0;
}
