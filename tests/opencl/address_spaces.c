// Pointers into a thread's variables, tiles, constant data and device copies, through calls, structs and choices.
#include <stdint.h>
#include <stdio.h>
#include <string.h>

#define N 24

typedef struct { const int *start; int count; } View;
typedef struct { unsigned low : 3; int wide : 21; } Bits;
struct local { int global, kernel, half; }; // OpenCL's words are ordinary names in C

int weights[4] = {2, 3, 5, 7};
static const char *const names[] = {"one", "three", "seven"};

static int sum(const int *values, int n) { int total = 0; while (n--) total += *values++; return total; }
static int viewed(View view) { return sum(view.start, view.count); }
static const int *larger(const int *a, const int *b) { return *a > *b ? a : b; }
static void redirect(int **pointer, int *to) { *pointer = to; }
static int distance(int dot, int length) { return dot - length; }
static int first_or(int *maybe, int otherwise, int clears) { if (clears) *maybe = 0; return maybe ? *maybe : otherwise; }

static const int *table(void)
{
    static const int squares[] = {0, 1, 4, 9};
    return squares;
}

int main(void)
{
    int in[N], spare[N], out[N][12], i;
    Bits bits[N] = {{0, 0}};
    char text[N][8];
    for (i = 0; i < N; i++) in[i] = i * 7 % 11, spare[i] = -i;
#pragma hicuda constant copyin weights[*]
#pragma hicuda global alloc in[*] copyin
#pragma hicuda kernel spaces tblock(3) thread(8)
#pragma hicuda loop_partition over_tblock over_thread
    for (i = 0; i < N; i++) {
        int own[4] = {i, 1, 2, 3}, *chosen = NULL, *moved = own, *row = out[i];
        Bits mine = {i, -i}, *either = i % 2 ? &mine : &bits[i];
        struct local private = {i, 2, 3};
        char word[8];
#pragma hicuda shared alloc in[i] copyin
#pragma hicuda barrier
        View views[] = {{own, 4}, {&in[i], 1}, {weights, 4}, {table(), 3}, {spare + i, 1}};
        row[0] = sum(own, 4) + sum(&in[i], 1) + sum(weights, 4) + sum(table(), 4) + sum(spare + i, 1);
        row[1] = viewed(views[i % 5]);
        row[2] = *larger(larger(own, &in[i]), larger(weights + i % 4, table() + i % 4));
        if (i % 3) chosen = i % 3 == 1 ? &own[1] : &spare[i];
        if (chosen) *chosen += 10, ++*chosen;
        row[3] = first_or(chosen, -1, 0) + own[1] + first_or((int *)table() + 2, 0, i < 0);
        if (i % 2) redirect(&moved, &spare[i]);
        row[4] = moved[0]++ + (moved == own) + (moved != &in[i]);
        row[5] = *(int *)((uintptr_t)own + sizeof(int) * (i % 4)) + (int)(&own[3] - own);
        row[6] = (own - 1)[1 + i % 4] + (i % 2 ? own - 1 : spare + i - 1)[1];
#pragma hicuda barrier
#pragma hicuda shared remove in
        either->low += 5, either->wide -= 1000;
        row[7] = mine.low * 10000 + mine.wide + bits[i].wide;
        strcpy(i % 2 ? word : text[i], names[i % 3]);
        if (i % 2) memcpy(text[i], word, strlen(word) + 1);
        row[8] = strchr(i % 2 ? word : names[i % 3], 'v') ? 1 : strrchr(text[i], 'e') - text[i];
        row[9] = distance(private.global, private.half) * private.kernel;
        row[10] = *(int *)memset(i % 2 ? own : row + 11, 1, sizeof(int));
        row[11] = L"wide"[i % 4] + ((const unsigned char *)"\377\1")[i % 2];
    }
#pragma hicuda kernel_end
    for (i = 0; i < N; i++) {
        for (int k = 0; k < 12; k++) printf("%d ", out[i][k]);
        printf("%d %s\n", spare[i], text[i]);
    }
    return 0;
}
