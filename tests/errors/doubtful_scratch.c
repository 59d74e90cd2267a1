// Arrays that may be scratch but may also carry values between threads or launches.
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
