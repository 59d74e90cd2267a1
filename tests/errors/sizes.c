// Sizes that are known to be wrong before the program runs, and scratch arrays that cannot be private.
float table[20000], part[8], out[64];

void refused(int n)
{
    float scratch[n], kept[2];
#pragma hicuda constant copyin table[*] // expect: too-much-constant
#pragma hicuda constant copyin table[0:16383]
#pragma hicuda global copyout table[0:8] to part[*] // expect: section
#pragma hicuda kernel sums tblock(2) thread(32)
#pragma hicuda loop_partition over_tblock over_thread
    for (int i = 0; i < 64; i++) {
        for (int k = 0; k < n; k++) scratch[k] = i * k; // expect: shared-scratch
        kept[0] = scratch[i % n]; // expect: shared-scratch
        out[i] = kept[0];
    }
#pragma hicuda kernel_end
    part[0] = kept[0];
}
