// The function that holds a region may use whatever the host compiler accepts.
#include <immintrin.h>
#include <setjmp.h>
#include <stdarg.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>

#define N 8

typedef float Four __attribute__((vector_size(16)));
typedef int Byte __attribute__((mode(QI)));
struct empty {};
struct settings { _Atomic int hits; Four bias; int scale; _Atomic(long) misses; };
__asm__(".globl marker\nmarker:");
static _Thread_local int depth;
static _Decimal32 price;
static int out[N], renamed __asm__("another_name") = 2;
static jmp_buf escape;

static void release(int **p) { free(*p); }
[[gnu::noinline]] static int sum(int count, ...)
{
    va_list list;
    int total = 0;
    va_start(list, count);
    while (count--) total += va_arg(list, int);
    va_end(list);
    return total;
}

static int interpret(const char *code)
{
    static void *const table[] = {&&add, &&launch, &&stop};
    int value = 0;
    goto *table[*code++ - '0'];
add:
    value += 3;
    goto *table[*code++ - '0'];
launch:
#pragma hicuda kernel add_value tblock(1) thread(N)
#pragma hicuda loop_partition over_thread
    for (int i = 0; i < N; i++) out[i] += value * i;
#pragma hicuda kernel_end
    goto *table[*code++ - '0'];
stop:
    return value;
}

int main(void)
{
    __label__ done;
    __auto_type factor = 3;
    [[maybe_unused]] int offset = 1, copied;
    __attribute__((cleanup(release))) int *heap = calloc(N, sizeof *heap);
    struct settings settings = {.scale = 2};
    struct empty nothing;
    unsigned __int128 huge = (unsigned __int128)1 << 70;
    long double precise = 1.5L;
    Four four = {1, 2, 3, 4};
    Byte byte = 7;
    atomic_int counter = 0;
    auto void bump(int);
    int twice(int x) { return 2 * x + offset; }
    void bump(int by) { factor += by; }
    int lanes = _mm_cvtsi128_si32(_mm_add_epi32(_mm_set1_epi32(2), _mm_set1_epi32(3))), after = four[2];
    __typeof__(int[2]) pair = {[1] 5};
    struct { int x, y; } point = {y: 2, x: 1};
    int chosen = __builtin_choose_expr(1, 4, 2.0), top = huge >> 68, truncated = precise * 2;

    __asm__ volatile("mov %1, %0" : "=r"(copied) : "r"(factor));
    if (lanes) asm goto("jmp %l0" :::: skipped); else depth = 1;
    copied = 0;
skipped:
    atomic_fetch_add(&counter, 2);
    four = four * four + 1;
    bump(twice(byte));
    if (!setjmp(escape)) longjmp(escape, 1);
    switch (lanes) {
    case 0 ... 4: goto done;
    case 5:
#pragma hicuda global alloc heap[0:N-1] copyin
        __attribute__((fallthrough));
    default: again:
#pragma hicuda kernel fill tblock(1) thread(N)
#pragma hicuda loop_partition over_thread
        for (int i = 0; i < N; i++)
            heap[i] += factor * i + offset + copied + lanes + after + pair[1] + point.y + chosen + top + truncated +
                       renamed + settings.scale;
#pragma hicuda kernel_end
        if (++depth < 2) goto again;
    }
    if (counter)
#pragma hicuda global copyout heap[0:N-1]
        depth++;
    printf("%d %d %g %d\n", interpret("010012"), sum(2, depth, counter), four[3], (int)sizeof nothing + (int)price);
    for (int i = 0; i < N; i++) printf("%d %d\n", heap[i], out[i]);
done:
}
