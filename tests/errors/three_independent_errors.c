// One run reports all of a file's errors: an unknown directive, a call with no device version, and a break.
#include <stdio.h>
#include <stdlib.h>

static int v[64];

static void misspelt(void)
{
#pragma hicuda globl alloc v[*] copyin // expect: unknown-word
}

static void random_fill(void)
{
#pragma hicuda kernel noise tblock(2) thread(32)
#pragma hicuda loop_partition over_tblock over_thread
    for (int i = 0; i < 64; i++) {
        v[i] += rand() % 10; // expect: no-device-version
    }
#pragma hicuda kernel_end
}

static void early_stop(void)
{
#pragma hicuda kernel search tblock(2) thread(32)
#pragma hicuda loop_partition over_tblock over_thread
    for (int i = 0; i < 64; i++) {
        if (v[i] == 7) break; // expect: leaves-loop
        v[i] += i;
    }
#pragma hicuda kernel_end
}

int main(void)
{
    misspelt();
    random_fill();
    early_stop();
    printf("%d\n", v[0]);
    return 0;
}
