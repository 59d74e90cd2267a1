// What a kernel without a geometry cannot mean.
static int v[64];

void f(void)
{
#pragma hicuda kernel half tblock(4) // expect: geometry
#pragma hicuda kernel_end
#pragma hicuda kernel cooperative
#pragma hicuda loop_partition
    for (int i = 0; i < 64; i++) {
#pragma hicuda shared alloc v[i] copyin // expect: misplaced
#pragma hicuda barrier // expect: misplaced
#pragma hicuda singular // expect: misplaced
        v[i]++;
#pragma hicuda singular_end
    }
#pragma hicuda kernel_end
#pragma hicuda kernel forgotten_reduction
    int sum = 0, last = 0;
#pragma hicuda loop_partition // expect: shared-variable
    for (int i = 0; i < 64; i++) sum += v[i];
#pragma hicuda loop_partition // expect: shared-variable
    for (int i = 0; i < 64; i++) last = v[i];
    v[0] = sum + last;
#pragma hicuda kernel_end
}
