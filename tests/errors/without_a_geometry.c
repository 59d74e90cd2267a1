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
#pragma hicuda kernel behind_a_pointer
    int k, unnamed, named, pair[2], *to_k = &k, *to_unnamed = &unnamed, *to_named = &named, *to_pair = pair;
#pragma hicuda loop_partition // expect: shared-variable
    for (k = 0; k < 64; k++) v[k] = *to_k;
#pragma hicuda loop_partition // expect: shared-variable
    for (int i = 0; i < 64; i++) *to_unnamed = v[i], v[i] += *to_unnamed;
#pragma hicuda loop_partition // expect: shared-variable
    for (int i = 0; i < 64; i++) named = v[i], v[i] += *to_named;
#pragma hicuda loop_partition // expect: shared-variable
    for (int i = 0; i < 64; i++) pair[0] = v[i], v[i] += to_pair[0];
#pragma hicuda kernel_end
}
