// What 'auto' does not excuse, and what it warns of.
int v[100];

void inner(void)
{
#pragma hicuda kernel inner auto // expect: nested-kernel
    for (int i = 0; i < 100; i++) v[i] = i;
#pragma hicuda kernel_end
}

int mistakes(int *p, int n)
{
#pragma hicuda kernel shaped auto tblock(1) thread(32) // expect: geometry
#pragma hicuda kernel_end
#pragma hicuda kernel leaving auto
    for (int i = 0; i < n; i++)
        if (v[i]) return i; // expect: crosses-edge
#pragma hicuda kernel_end
#pragma hicuda kernel moving auto
#pragma hicuda global copyin v[*] // expect: misplaced
#pragma hicuda barrier // expect: misplaced
#pragma hicuda kernel_end
#pragma hicuda kernel outer auto
    inner();
#pragma hicuda kernel_end
#pragma hicuda kernel inner auto // expect: duplicate-kernel
#pragma hicuda kernel_end
#pragma hicuda kernel chain auto // expect: sequential
    for (int i = 1; i < 100; i++) v[i] += v[i - 1];
#pragma hicuda kernel_end
#pragma hicuda kernel chasing auto // expect: unknown-extent
    for (int i = 0; i < 100; i++) v[i] = p[v[i]];
#pragma hicuda kernel_end
    return 0;
}
