// Each kernel misuses a tile or a barrier in one way.
#include <stdio.h>
#define N 64
int a[N + 1], b[N], c[N], d[N], e[N], f[N], part[N], m[8][8], out[N];

int main(int argc, char **argv)
{
#pragma hicuda kernel no_halo tblock(2, 2) thread(4, 4)
#pragma hicuda loop_partition over_tblock over_thread
    for (int r = 0; r < 8; r++)
#pragma hicuda loop_partition over_tblock over_thread
        for (int k = 0; k < 8; k++) {
#pragma hicuda shared alloc m[r][k] copyin // fix: widen this section
#pragma hicuda barrier
            out[r * 8 + k] = r ? m[r - 1][k] : 0; // fault: outside-tile m: m[3][0], which is outside its block's tile, m[4:7][0:3]
#pragma hicuda barrier
#pragma hicuda shared remove m
        }
#pragma hicuda kernel_end

#pragma hicuda kernel used_while_loading tblock(2) thread(32)
#pragma hicuda loop_partition over_tblock over_thread
    for (int i = 0; i < N; i++) {
#pragma hicuda shared alloc a[i:i + 1] copyin // fault: race a: thread 1 of block 0 loads a[1] in its tile
        out[i] = a[i + 1]; // fix: between line 24 and this line
#pragma hicuda shared remove a
    }
#pragma hicuda kernel_end

#pragma hicuda kernel never_loaded tblock(2) thread(32)
#pragma hicuda loop_partition over_tblock over_thread
    for (int i = 0; i < N; i++) {
#pragma hicuda shared alloc b[i] // fix: add 'copyin'
#pragma hicuda barrier
        out[i] = 0 * b[i]; // fault: undefined-read b: reads b[0], which nothing has written in its tile
#pragma hicuda shared remove b
    }
#pragma hicuda kernel_end

#pragma hicuda kernel half_filled tblock(2) thread(32)
#pragma hicuda loop_partition over_tblock over_thread
    for (int i = 0; i < N; i++) {
#pragma hicuda shared alloc c[i] // fix: copy out less
        if (i % 2 == 0) c[i] = i;
#pragma hicuda barrier
#pragma hicuda shared copyout c[i] // fault: undefined-copyout c: c[1]
#pragma hicuda shared remove c
    }
#pragma hicuda kernel_end

#pragma hicuda kernel never_stored tblock(2) thread(32) // fix: shared copyout d
#pragma hicuda loop_partition over_tblock over_thread
    for (int i = 0; i < N; i++) {
#pragma hicuda shared alloc d[i]
        d[i] = 0;
#pragma hicuda shared remove d
    }
#pragma hicuda kernel_end
    printf("%d\n", d[5]); // fault: stale-host d: d[5], which kernel 'never_stored' changed only in shared memory

#pragma hicuda global alloc part[0:N - 2] copyin
#pragma hicuda kernel not_on_the_device tblock(2) thread(32)
#pragma hicuda loop_partition over_tblock over_thread
    for (int i = 0; i < N; i++) {
#pragma hicuda shared alloc part[i] copyin // fix: widen the 'global alloc'
#pragma hicuda barrier
        out[i] = part[i]; // fault: outside-section part: part[63] from its tile
#pragma hicuda shared remove part
    }
#pragma hicuda kernel_end

#pragma hicuda kernel halo_of_another_block tblock(2) thread(32)
#pragma hicuda loop_partition over_tblock over_thread
    for (int i = 0; i < N; i++) {
#pragma hicuda shared alloc e[i:i + 1] copyin
#pragma hicuda barrier
        int next = i + 1 < N ? e[i + 1] : 0;
#pragma hicuda barrier
        e[i] = next;
#pragma hicuda barrier
#pragma hicuda shared copyout e[i] // fault: race e: block 1 stores e[32], which thread 0 of block 0 loads
#pragma hicuda shared remove e
    }
#pragma hicuda kernel_end

#pragma hicuda kernel overtaken tblock(1) thread(N)
#pragma hicuda shared alloc f[*]
    for (int round = 0; round < 2; round++) {
#pragma hicuda loop_partition over_thread
        for (int i = 0; i < N; i++) f[i] = round;
#pragma hicuda barrier
#pragma hicuda loop_partition over_thread
        for (int i = 0; i < N; i++) out[i] = f[N - 1 - i]; // fault: race f: f[31] // fix: after this, before line 90 runs again
    }
#pragma hicuda shared remove f
#pragma hicuda kernel_end

    b[3] = argc;
#pragma hicuda kernel divergent tblock(2) thread(40)
#pragma hicuda loop_partition over_tblock over_thread
    for (int i = 0; i < N; i++)
        if (!b[i]) {
#pragma hicuda barrier // fault: divergent-barrier : i = 0 (thread 0 of block 0) reaches this barrier, and iteration i = 3 (thread 3 of block 0) does not; that depends on 'b' and 'i' // fix: out of the condition
        }
#pragma hicuda kernel_end
}
