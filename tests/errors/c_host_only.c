// What a GPU cannot run is refused at its line.
#include <ctype.h>
#include <errno.h>
#include <setjmp.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>

typedef float Four __attribute__((vector_size(16)));
struct empty {};
static jmp_buf escape;
static _Atomic int hits;
static long double precise, *many;
static int out[4];

static int first(int count, ...) { return count; }
static void release(int *p) { *p = 0; }

static int host_only(int i)
{
    long double wide = i; // expect: unsupported
    int lengths[i + 1]; // expect: unsupported
    __int128 huge; // expect: unsupported
    Four four; // expect: unsupported
    struct empty nothing; // expect: unsupported
    __attribute__((cleanup(release))) int guarded = 1; // expect: unsupported
    int inner(void) { return i; } // expect: unsupported
    void *place = &&again; // expect: unsupported
again:
    __asm__("nop"); // expect: unsupported
    if (i > 9) goto *place; // expect: unsupported
    i += precise; // expect: unsupported
    i *= 1.5L + i; // expect: unsupported
    many++; // expect: unsupported
    hits++; // expect: unsupported
    i += ((int (*)[i++])out)[0][0]; // expect: unsupported
    return i;
}

static void library(int i, const char *format)
{
    i += first(1, 2); // expect: no-device-version
    i += setjmp(escape); // expect: no-device-version
    i += errno; // expect: no-device-version
    i += isdigit(i); // expect: no-device-version
    free(malloc(4)); // expect: no-device-version
    __sync_fetch_and_add(&i, 1); // expect: no-device-version
    i += printf("%d", i); // expect: no-device-version
    printf("%n", &i); // expect: no-device-version
    printf("%.*f", i, 1.5); // expect: no-device-version
    printf("%1$d", i); // expect: no-device-version
    printf(format, i); // expect: no-device-version
    exit(i); // expect: no-device-version
}

int main(void)
{
#pragma hicuda kernel refused tblock(1) thread(4)
#pragma hicuda loop_partition over_thread
    for (int i = 0; i < 4; i++) out[i] = host_only(i), library(i, "%d");
#pragma hicuda kernel_end
    return 0;
}
