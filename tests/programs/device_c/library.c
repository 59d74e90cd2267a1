// The C library, through the wrappers of a fortified build.
// flags: -O2 -D_FORTIFY_SOURCE=2
#include <assert.h>
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>
#include "show.h"

static void checks(Shown *shown, int i)
{
    char text[16], *end;
    int numbers[4] = {1, 2, 3, 4}, result;
    unsigned long bits = 0xf0f0UL << 20 * i;

    assert(i < RUNS && "a message");
    static_assert(sizeof text == 16, "a message");
    end = memset(text, 'x', sizeof text);
    memcpy(text, "abcdef", 7);
    memmove(numbers + 1, numbers, i * sizeof *numbers);
    SHOW(end[8]); SHOW(numbers[2]); SHOW(strlen(text + i)); SHOW(memcmp(text, "abd", i + 1) < 0);
    SHOW(strcmp(text, "abc") > 0); SHOW(strncmp(text, "ax", i) < 0); SHOW(strchr(text, 'c' + i) - text);
    SHOW(!memchr(text, 'b', i)); SHOW(strlen(strcpy(text, "ab"))); SHOW(strlen(strcat(text, "cab")));
    SHOW(strrchr(text, 'a') - text); SHOW(strncpy(text, "z", i + 1)[1]);
    SHOW(abs(-i)); SHOW(labs(-5000000000L)); SHOW(llabs(i - 1LL));
    SHOW(__builtin_popcountl(bits)); SHOW(__builtin_clzll(bits)); SHOW(__builtin_ctzl(bits)); SHOW(__builtin_ffs(i));
    SHOW(__builtin_parityl(bits + i)); SHOW(__builtin_ffsll(bits)); SHOW(__builtin_bswap16(0x1234 + i));
    SHOW(__builtin_bswap32(i + 1)); SHOW(__builtin_bswap64(bits)); SHOW(__builtin_expect(i, 0));
    SHOW(*(int *)__builtin_assume_aligned(numbers, 4));
    __builtin_prefetch(numbers + (result = i), 0, 1);
    SHOW(result);
    if (i > RUNS) __builtin_unreachable();
    if (i == 1) {
        printf("%5d|%-5u|%+ld|%#llx|%03o|%c|%%|%hd\n", -i, 2u, 3L, 255ULL, 8, 'a' + i, (short)-4);
        printf("%zu|%td|%jd|%hhd|%hhu|%" PRIu64 "|%" PRId8 "\n", sizeof text, end - text, (intmax_t)7, 200, 300, bits, -3);
        printf("%8.3f|%e|%g|%lf|%.*f|%*d|%.2s|%s\n", 1.5f, 2.5, 1e10, 0.25, 2, 0.5, 4, i, "abc", __func__);
        printf(i ? "%zu\n" : "%zd\n", sizeof i);
        (void)puts("100%"), putchar('!'), putchar('\n');
    }
}
