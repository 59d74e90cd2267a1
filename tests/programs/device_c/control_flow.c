// Jumps past initialisers, switches, statement expressions and function pointers.
#include <stdlib.h>
#include "show.h"

#define FIRST_OVER(limit) ({ __label__ found; int n_ = 0; again: ; for (;; n_++) if (n_ * n_ > (limit)) goto found; \
    int skipped = 3; n_ = skipped; found: n_; })
#define ROOT_OVER(limit) ({ __label__ found; int n_ = 0; for (;; n_++) if (n_ * n_ > (limit)) goto found; found: n_; })

typedef int Operation(int, int);
struct pair { int a, b; };

static int add(int a, int b) { return a + b; }
static int multiply(int a, int b) { return a * b; }
static Operation *chosen(int n) { return n ? add : &multiply; }
static int applied(Operation operation, int x) { return (**operation)(x, 3); }
static Operation *const operations[] = {add, multiply, add};
static int no_result(int *counter) { if (++*counter > 100) return 1; }
static void increment(int *counter) { return (void)++*counter; }

static int copied(int count)
{
    int done = 0, rounds = (count + 3) / 4;
    switch (count % 4) {
    case 0: do { done++;
    case 3:      done++;
    case 2:      done++;
    case 1:      done++;
            } while (--rounds > 0);
    }
    return done;
}

static int jumps(int n)
{
    int sum = 0;
    if (n == 1) goto inside;
    const int first = 4;
    int list[3] = {1, 2, first};
    struct pair pair = {.b = 2};
    static const char *const words[] = {"a", "b"};
    sum = list[2] + pair.b + words[1][0];
    if (n == 2) goto sum;
    for (int k = 0; k < 2; k++) {
        double unused = k;
        sum += unused;
    }
    while (sum < 200) {
        int step = 7;
        sum += step;
    inside:
        sum += 50;
    }
sum:
    return sum;
}

static void checks(Shown *shown, int i)
{
    int counter = 0, (*local[2])(int, int) = {multiply}, (*library)(int) = abs;
    for (int n = 0; n < 6; n++) {
        switch (n + i) {
            int declared;
        default: counter += 100;
        case 0: declared = 2; counter += declared;
        case 1: { int inner = 3; counter += inner; break; }
        case 2: ; int late = n; counter += late; continue;
        case 3 ... 4: switch (n) case 3: counter *= 2;
            break;
        case 'a' - 92: if (i) case 6: counter++;
        }
        SHOW(counter);
    }
    do { if (counter++ % 2) continue; if (counter % 5 == 0) break; } while (counter % 7);
    for (int a = 0, *p = &a, b[2] = {3, i}; a < b[0]; ++*p, counter += b[1]) ;
    SHOW(counter); SHOW(copied(5 + i)); SHOW(jumps(i));
    if (i) if (i > 1) SHOW(1); else SHOW(2);
    no_result(&counter), increment(&counter), i ? increment(&counter) : (void)0;
    SHOW(counter); SHOW(i && counter++); SHOW(i || counter++); SHOW(counter);
    SHOW(chosen(i)(4, 5)); SHOW(applied(operations[i], 6)); SHOW(local[0](i, 2)); SHOW(!local[1]);
    SHOW(chosen(i) == add); SHOW(library(-i));
    SHOW(FIRST_OVER(10 * i)); SHOW(ROOT_OVER(20) + ROOT_OVER(30 * i)); SHOW(({ struct pair p = {i, 2}; p; }).a);
    for (int n = 0; n < 4; n++) counter += ({ if (n == i) continue; if (n == 3) break; n; });
    { int i = counter; { long counter = i + 1, i = sizeof i; SHOW(counter + i); } }
}
