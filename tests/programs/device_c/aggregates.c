// Structs, unions, initialisers, compound literals and tables.
#include <stdalign.h>
#include <stddef.h>
#include <string.h>
#include "show.h"

typedef struct { int x, y; } Point;
typedef int Triple[3];
typedef int Loose __attribute__((aligned(1)));
typedef int Roomy __attribute__((aligned(16)));
struct shape { char name[6]; Point corner[2]; union { int whole; unsigned char part[4]; }; struct { short a, b; }; };
union number { char c; float f; unsigned u; Point p; };
struct gaps { int a : 3, : 2, b : 5, : 0, c : 4; };
struct packet { short length; int data[]; };
struct node { struct node *next; int value; };
struct row { int cell[3]; };
struct mixed { char c; Loose loose; Roomy roomy; alignas(32) char last; long double unused; };
struct __attribute__((packed)) wire { char tag; Roomy value; double real; Point at; short list[2]; };
#pragma pack(push, 2)
struct legacy { char c; long l; unsigned bits : 20; };
#pragma pack(pop)

static const Point steps[] = {{1, 0}, [2] = {.y = -1}, {4, 4}};
static const char *const names[] = {"zero", "one", "two"};
static const struct { const char *word; int weight; } words[] = {{"ab", 1}, {"cde", 2}, {0}};
static const char *greeting = "hello";

static Point moved(Point p, int by) { p.x += by; return p; }
static struct row counted(int from) { return (struct row){{from, from + 1, from + 2}}; }
static int total(const int *values, int n) { int sum = 0; while (n--) sum += *values++; return sum; }
static const char *parity(int n) { return n % 2 ? "odd" : "even"; }

static int looked_up(int n)
{
    static const short table[2][3] = {1, 2, 3, {4, 5}};
    static const char *const units[] = {"m", "kg", "s"};
    static const int primes[] = {2, 3, 5, 7}, *const later = primes + 1;
    static const Point origin;
    return table[1][n] + units[n][0] + later[n] + origin.y + sizeof primes;
}

static void checks(Shown *shown, int i)
{
    struct shape elided = {"box", 1, 2, 3, i, 0x01020304, 7, 8};
    struct shape named = {.corner[1].y = i, 9, .b = 2, .name = {'a', [3] = 'd'}, .corner[0] = moved(steps[0], 4)};
    union number first = {'a'}, real = {.f = 1.5f + i}, inner = {.p.y = 3}, many[2] = {[1].u = i};
    struct gaps gaps = {1, i, -2};
    int grid[][3] = {{1}, 2, 3, 4, [3][1] = i, 6}, spans[8] = {[1 ... 3] = 5, [2] = i}, scalar = {i};
    char exact[3] = "abc", padded[8] = {"ab"}, lines[][4] = {"a", "bcd"};
    unsigned char bytes[] = "\xff\200";
    float narrowed[] = {i, 0.5, 1L << 40, i < 2};
    Triple triple = {i, 2.9, 'c'};
    struct node last = {NULL, 5}, head = {&last, i}, ring = {&ring, 1};
    int storage[4] = {0, 10, 20, 30}, *list = (int[]){i, 2, 3};
    struct packet *packet = (struct packet *)storage;
    struct wire wire = {1, 2 + i, 0.5, {3, 4}, {5, 6}};
    struct legacy legacy = {1, 1L << 35, 0xfffff};
    struct mixed mixed;
    alignas(64) char line[3];
    struct local { Point p; enum { SMALL, LARGE } size; } local = {steps[3], LARGE}, copy;

    SHOW(elided.corner[1].y); SHOW(elided.part[i]); SHOW(elided.b); SHOW(elided.name[i + 2]);
    SHOW(named.corner[1].y); SHOW(named.whole); SHOW(named.a + named.b); SHOW(named.name[3]); SHOW(named.corner[0].x);
    SHOW(first.c); SHOW(real.u); SHOW(inner.p.x + inner.p.y); SHOW(many[1].u); SHOW(gaps.b); SHOW(gaps.c);
    SHOW(sizeof grid); SHOW(total(grid[1], 3)); SHOW(total(grid[3], 3)); SHOW(total(spans, 8)); SHOW(scalar);
    SHOW(exact[2]); SHOW(padded[7]); SHOW(lines[1][i]); SHOW(bytes[i]); SHOW_REAL(narrowed[i] + narrowed[3]);
    SHOW(total(triple, 3)); SHOW((*&triple)[1]); SHOW(head.next->value); SHOW(ring.next->next == &ring);
    SHOW(packet->data[i]); SHOW(sizeof *packet); SHOW(++list[i]); SHOW(total((Triple){[1] = i, 4}, 3));
    SHOW(moved((Point){.y = 2}, i).x); SHOW(counted(i).cell[2]); SHOW(total(counted(i).cell, 3));
    SHOW((&(Point){i, 7})->y); SHOW((int){i} += 2); SHOW(sizeof (char[]){1, 2, 3}); SHOW((i ? steps[2] : steps[3]).y);
    SHOW((copy = local).p.x + copy.size); SHOW((i ? counted(1) : counted(5)).cell[i]); SHOW(((union number)1.5f).u);
    wire.value += 5, wire.real *= 3, wire.at = moved(wire.at, 1), wire.list[i % 2]++, legacy.l += i, legacy.bits++;
    SHOW(wire.value); SHOW_REAL(wire.real); SHOW(wire.at.x); SHOW(wire.list[1]); SHOW(legacy.l + legacy.bits);
    mixed.loose = i, mixed.roomy = 2, mixed.last = 3;
    SHOW(mixed.loose + mixed.roomy + mixed.last); SHOW(sizeof mixed); SHOW(offsetof(struct mixed, loose));
    SHOW(sizeof wire); SHOW(sizeof legacy); SHOW(alignof(Roomy)); SHOW(__alignof__(line)); SHOW((size_t)line % 64);
    SHOW(looked_up(i)); SHOW(strlen(parity(i))); SHOW("xyz"[i]); SHOW(__func__[i]); SHOW(steps[i].y);
    SHOW(names[i][1]); SHOW(words[i].word ? words[i].word[1] : -1); SHOW(greeting[i]);
    for (int n = 0; n < 2; n++) {
        Point *fresh = &(Point){n};
        SHOW(fresh->y++);
    }
}
