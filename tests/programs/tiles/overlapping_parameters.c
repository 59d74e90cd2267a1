// Two parameters may lead to one array, which only the launch can tell. Tiles of members are here too.
#include <stdio.h>

enum { N = 70 };
static int a[2 * N], b[N];
static struct { char tag; short d[N]; } rows[5];

static void show(void)
{
    unsigned sum = 0;
    for (int i = 0; i < N; i++) sum = sum * 31 + a[i] + 3 * a[N + i] + 7 * b[i] + rows[i % 5].d[i] * rows[i % 5].tag;
    printf("%u\n", sum);
}

static void use(int *p, int *q)
{
#pragma hicuda global alloc a[*] b[*] copyin
#pragma hicuda kernel written_beside tblock(2) thread(16)
#pragma hicuda loop_partition over_tblock over_thread
    for (int i = 0; i < N; i++) {
#pragma hicuda shared alloc p[i] copyin
#pragma hicuda barrier
        q[i] += 1;
        q[i] += p[i];
#pragma hicuda barrier
#pragma hicuda shared remove p
    }
#pragma hicuda kernel_end

#pragma hicuda kernel read_beside tblock(2) thread(16)
#pragma hicuda loop_partition over_tblock over_thread
    for (int i = 0; i < N / 2; i++) {
#pragma hicuda shared alloc p[2 * i:2 * i + 1]
        for (int k = 0; k < 2; k++) p[2 * i + k] = q[2 * i + k] % 50 + q[2 * i];
#pragma hicuda barrier
#pragma hicuda shared copyout p[2 * i:2 * i + 1]
#pragma hicuda barrier
#pragma hicuda shared remove p
    }
#pragma hicuda kernel_end

#pragma hicuda kernel both_tiled tblock(1) thread(32)
#pragma hicuda shared alloc p[0:N - 1] q[0:N - 1] copyin
#pragma hicuda barrier
#pragma hicuda loop_partition over_thread
    for (int i = 0; i < N; i++) p[i] += 2, q[i] += p[i];
#pragma hicuda barrier
#pragma hicuda shared copyout q[0:N - 1] p[0:N - 1]
#pragma hicuda shared remove p q
#pragma hicuda kernel_end
#pragma hicuda global copyout a[*] b[*]
#pragma hicuda global free a b
    show();
}

int main(void)
{
    for (int i = 0; i < 5 * N; i++) a[i % (2 * N)] = i % 13, b[i % N] = i % 7, rows[i / N].d[i % N] = i, rows[i / N].tag = i % 9;
    use(a, b);
    use(a, a);
    use(a, a + N);
#pragma hicuda kernel members tblock(1) thread(2, 16)
#pragma hicuda loop_partition over_thread
    for (int k = 0; k < 5; k++)
#pragma hicuda loop_partition over_thread
        for (int j = 0; j < N; j++) {
#pragma hicuda shared alloc rows[k].d[j] copyin
#pragma hicuda barrier
            rows[k].d[j] += rows[k].tag + j;
#pragma hicuda barrier
#pragma hicuda shared copyout rows[k].d[j]
#pragma hicuda barrier
#pragma hicuda shared remove rows[k].d
        }
#pragma hicuda kernel_end
    show();
    return 0;
}
