// Statements that 'atomic' cannot make indivisible, and atomics that do not do what they seem to.
int v[100], x, y, *cursor;
struct { unsigned bits : 3; } flags;

void forms(void)
{
#pragma hicuda kernel forms tblock(2) thread(32)
#pragma hicuda loop_partition over_tblock over_thread
    for (int i = 0; i < 100; i++) {
        int old;
#pragma hicuda atomic
        x = x * 2 + 1; // expect: atomic-form
#pragma hicuda atomic
        x += x; // expect: atomic-form
#pragma hicuda atomic
        if (y < i) x = i; // expect: atomic-form
#pragma hicuda atomic
        { x++; y++; } // expect: atomic-form
#pragma hicuda atomic
        { old = x; x = old + 1; } // expect: atomic-form
#pragma hicuda atomic
        if (v[old++] < i) v[old++] = i; // expect: atomic-form
#pragma hicuda atomic
        flags.bits++; // expect: atomic-form
#pragma hicuda atomic
        cursor++; // expect: atomic-form
#pragma hicuda atomic // expect: atomic-form
    }
#pragma hicuda wait // expect: misplaced
#pragma hicuda kernel_end
#pragma hicuda atomic // expect: outside-kernel
    x++;
}

void meanings(void)
{
#pragma hicuda kernel meanings tblock(2) thread(32)
    int count = 0;
#pragma hicuda atomic
    x++; // expect: repeated-update
#pragma hicuda loop_partition over_tblock over_thread
    for (int i = 0; i < 100; i++)
#pragma hicuda atomic
        count += v[i]; // expect: atomic-private
    v[0] = count;
#pragma hicuda kernel_end
}

void before_a_directive(void)
{
#pragma hicuda kernel before_a_directive tblock(1) thread(1)
#pragma hicuda atomic // expect: atomic-form
#pragma hicuda global alloc unknown[*] // expect: undeclared
    x++;
#pragma hicuda kernel_end
}
