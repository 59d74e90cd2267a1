// Temporaries declared far from their use, at file scope too, are private; results with a device copy are cells.
#include <math.h>
#include <stdio.h>

#define N 70

struct pair { int low, high; };
struct state { int found, spare; int table[100]; };

int i, j, carry;
static int out[N], flags[N];

static void split(int value, int *quotient, int *remainder) { *quotient = value / 3, *remainder = value % 3; }
static void bump(void) { carry += j; }
static void fill(int *digits, int value) { for (int d = 0; d < 3; d++) digits[d] = value >> d & 1; }
static int look_up(struct state s, int at) { return s.table[at]; }

int main(void)
{
    register int scale = 3;
    int best, q, r, level = 0, digits[3];
    double whole;
    struct pair p;
    struct state s = {0};
    for (i = 0; i < 100; i++) s.table[i] = i * i % 9;
#pragma hicuda global alloc out[*] flags[*] level copyin
    for (int pass = 0; pass < 2; pass++) {
#pragma hicuda kernel temporaries tblock(2) thread(16)
#pragma hicuda loop_partition over_tblock over_thread
        for (i = 0; i < N; i++) {
            carry = 0;
            for (j = 0; j < 4; j++) {
                if (j <= i % 4) best = j;
                bump();
            }
            split(i, &q, &r);
            fill(digits, i);
            p.low = q, p.high = r;
            modf(i / 4.0, &whole);
            out[i] += scale * best + carry + p.low * p.high + (int)whole + digits[i % 3] + look_up(s, i);
        }
#pragma hicuda kernel_end
#pragma hicuda kernel broadcast tblock(1) thread(32)
#pragma hicuda singular
        level = out[9] + pass;
#pragma hicuda singular_end
#pragma hicuda barrier
#pragma hicuda loop_partition over_thread
        for (i = 0; i < N; i++) flags[i] += out[i] > level;
#pragma hicuda kernel_end
    }
    struct state t = {0, 5};
#pragma hicuda global alloc t.found copyin
#pragma hicuda kernel search tblock(2) thread(16)
#pragma hicuda loop_partition over_tblock over_thread
    for (i = 0; i < N; i++)
        if (i == 10 * t.spare) t.found = out[i];
#pragma hicuda kernel_end
#pragma hicuda global copyout out[*] flags[*] t.found
    long sum = 0;
    for (i = 0; i < N; i++) sum += (i + 1L) * (out[i] + 1000 * flags[i]);
    p.low = 4;
    printf("%ld %d %d\n", sum, t.found, p.low);
    return 0;
}
