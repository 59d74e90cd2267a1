// The end of an array, temporaries whose addresses were stored, and a reduced call through a pointer.
#include <stdio.h>

enum { N = 64 };
static struct { int first[N], second[N]; } adjacent;

static int twice(int x) { return 2 * x; }
static int (*measure)(int) = twice;

static void reverse(const int *end, int *last, int *to)
{
#pragma hicuda shape to[N]
#pragma hicuda kernel below tblock(2) thread(32)
#pragma hicuda loop_partition over_tblock over_thread
    for (int i = 0; i < N; i++) to[i] = end[-1 - i] + *(end - i - 1);
#pragma hicuda kernel_end
#pragma hicuda kernel sizeof
#pragma hicuda loop_partition
    for (int i = 1; i <= N; i++) last[-i] += to[i - 1];
#pragma hicuda kernel_end
}

int main(void)
{
    int *first = adjacent.first, *second = adjacent.second, to[N], i, t, most = 0;
    int *index = &i, *alias;
    struct { int *value; } setting = {&t};
    for (*index = 0; *index < N; ++*index) first[i] = i * i % 17, second[i] = 100 + i;
    alias = setting.value;
    *alias = 3;
#pragma hicuda global alloc first[0:N - 1] second[0:N - 1] copyin
    reverse(first + N, second + N, to);
#pragma hicuda kernel largest
#pragma hicuda loop_partition reduction(max: most)
    for (i = 0; i < N; i++) {
        t = second[i] + i;
        if (measure(t) > most) most = measure(t);
    }
#pragma hicuda kernel_end
#pragma hicuda global copyout second[0:N - 1]
    printf("%d %d %d %d\n", to[5], second[0], second[N - 2], most);
    return 0;
}
