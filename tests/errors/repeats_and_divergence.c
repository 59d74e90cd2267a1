// Updates that several blocks or threads repeat, and barriers that provably divide a block.
int v[64], m[8][8];

static void count(int *cell) { ++*cell; }

static void meet(int i)
{
    if (i > 2) {
#pragma hicuda barrier // expect: divergent-barrier
    }
}

void refused(int n)
{
#pragma hicuda kernel repeats tblock(2) thread(4, 8)
#pragma hicuda singular
    v[0]++; // expect: repeated-update
#pragma hicuda singular_end
#pragma hicuda loop_partition over_tblock over_thread
    for (int r = 0; r < 8; r++) {
        int old = v[r];
        v[r] = old + 1; // expect: repeated-update
        count(&v[8 + r]); // expect: repeated-update
#pragma hicuda loop_partition over_thread
        for (int c = 0; c < 8; c++) m[r][c] += 1;
    }
#pragma hicuda kernel_end
#pragma hicuda kernel divides tblock(2) thread(32)
#pragma hicuda loop_partition over_tblock over_thread
    for (int i = 0; i < n; i++) {
        for (int k = 0; k < i; k++) {
#pragma hicuda barrier // expect: divergent-barrier
        }
        meet(i + 1);
        if (i >= 0) {
#pragma hicuda barrier
        }
    }
#pragma hicuda kernel_end
}
