// Jumps across edges, regions that are not closed in their block, and host directives reached through calls.
int v[64];

static void upload(void)
{
#pragma hicuda global alloc v[*] copyin // expect: misplaced
}

static int find(void)
{
#pragma hicuda loop_partition over_thread
    for (int i = 0; i < 64; i++)
        if (v[i]) return i; // expect: crosses-edge
    return -1;
}

static void launch(void)
{
#pragma hicuda kernel inner tblock(1) thread(1) // expect: nested-kernel
    v[0] = 1;
#pragma hicuda kernel_end
}

void refused(int n)
{
    if (n == 7) goto inside; // expect: crosses-edge
    while (n--) {
#pragma hicuda kernel jumps tblock(1) thread(32)
        if (n == 3) continue; // expect: crosses-edge
        if (n == 4) break; // expect: crosses-edge
    inside:
        upload();
        launch();
        v[1] = find();
#pragma hicuda kernel_end
    }
    if (n) {
#pragma hicuda kernel unclosed tblock(1) thread(1) // expect: region-ends
        v[2] = 1;
    }
#pragma hicuda kernel_end
#pragma hicuda singular_end // expect: region-ends
#pragma hicuda barrier // expect: outside-kernel
}
