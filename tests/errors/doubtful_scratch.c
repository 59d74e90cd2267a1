// Arrays that may be scratch but may also carry values between threads or launches.
#include <string.h>

int out[64], spread[64];

void rotate(void)
{
    int ring[4], handed[2];
    for (int pass = 0; pass < 2; pass++) {
#pragma hicuda kernel rotate tblock(2) thread(32)
#pragma hicuda singular
        handed[1] = pass; // expect: shared-scratch
#pragma hicuda singular_end
#pragma hicuda barrier
#pragma hicuda loop_partition over_tblock over_thread
        for (int i = 0; i < 64; i++) {
            for (int k = 0; k < 4; k++) ring[(i + k) % 4] = k; // expect: shared-scratch
            handed[0] = i;
            spread[i] = ring[0];
            out[i] += spread[i] + handed[i % 2];
        }
#pragma hicuda kernel_end
    }
}

static int last[2];

static int take(void)
{
    const int found = last[0];
    return last[1] = found;
}

// The second kernel's callee reads the array before it writes it.
void pass_on(void)
{
#pragma hicuda kernel leave
#pragma hicuda loop_partition
    for (int i = 0; i < 64; i++) {
        last[0] = i; // expect: shared-scratch
        out[i] = last[0];
    }
#pragma hicuda kernel_end
#pragma hicuda kernel take
#pragma hicuda loop_partition
    for (int i = 0; i < 64; i++) spread[i] = take();
#pragma hicuda kernel_end
}

void behind_a_pointer(int n, int *work)
{
#pragma hicuda shape work[n]
#pragma hicuda kernel pointed
#pragma hicuda loop_partition
    for (int i = 0; i < 64; i++) {
        for (int k = 0; k < n; k++) work[k] = i + k; // expect: shared-scratch
        out[i] = work[n - 1];
    }
#pragma hicuda kernel_end
}

// The host refills only a part of each.
void partly_refilled(void)
{
    int front[4], diagonal[2][2], added[4];
#pragma hicuda kernel partly
#pragma hicuda loop_partition
    for (int i = 0; i < 64; i++) {
        for (int k = 0; k < 4; k++) front[k] = i; // expect: shared-scratch
        for (int k = 0; k < 4; k++) diagonal[k / 2][k % 2] = i; // expect: shared-scratch
        for (int k = 0; k < 4; k++) added[k] = i; // expect: shared-scratch
        out[i] = front[3] + diagonal[0][1] + added[2];
    }
#pragma hicuda kernel_end
    memset(front, 0, 3 * sizeof *front);
    for (int k = 0; k < 2; k++) diagonal[k][k] = 0;
    for (int k = 0; k < 4; k++) added[k] += 1;
    spread[0] = front[3] + diagonal[0][1] + added[2];
}

// The sequential code of the second round reads what an iteration has left.
void between_rounds(void)
{
    int work[2] = {0};
#pragma hicuda kernel rounds
    for (int round = 0; round < 2; round++) {
        const int before = work[0]; // expect: shared-scratch
#pragma hicuda loop_partition
        for (int i = 0; i < 64; i++) {
            work[0] = i;
            out[i] = work[0] + before;
        }
    }
#pragma hicuda kernel_end
}
