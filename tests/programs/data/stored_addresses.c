// One launch stores pointers to strings, static tables and constant data, and a later one follows them.
// verify: it cannot follow a stored pointer to a string or a static table
#include <stdio.h>

struct item { const char *name; const int *row; const float *weight; } items[8];
float weights[2] = {1.5f, 2.5f}, offsets[2] = {100, 200};
int totals[8];

static const int *row_of(int n)
{
    static const int rows[2][2] = {{1, 2}, {3, 4}};
    return rows[n % 2];
}

static void count(int *counter)
{
#pragma hicuda atomic
    *counter += 1;
}

int main(void)
{
#pragma hicuda global alloc items[*] copyin
#pragma hicuda constant copyin weights[*] offsets[*]
#pragma hicuda kernel label tblock(1) thread(8)
#pragma hicuda loop_partition over_thread
    for (int i = 0; i < 8; i++) items[i] = (struct item){i % 3 ? "odd" : "even", row_of(i), &weights[i % 2]};
#pragma hicuda kernel_end
#pragma hicuda kernel follow tblock(1) thread(8)
#pragma hicuda loop_partition over_thread
    for (int i = 0; i < 8; i++) {
#pragma hicuda shared alloc totals[i]
        totals[i] = items[i].name[0] * items[i].row[1] + 10 * *items[i].weight + offsets[i % 2];
        count(&totals[i]); // the callee reaches the tile only through an atomic
#pragma hicuda barrier
#pragma hicuda shared copyout totals[i]
#pragma hicuda shared remove totals
    }
#pragma hicuda kernel_end
    for (int i = 0; i < 8; i++) printf("%d\n", totals[i]);
    return 0;
}
