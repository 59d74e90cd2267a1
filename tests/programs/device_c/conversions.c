// Promotions, conversions, constants and _Generic have C's meaning.
#include <limits.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include "show.h"

#define KIND(x) _Generic((x), bool: 1, char: 2, signed char: 3, int: 4, unsigned: 5, long: 6, unsigned long: 7, \
    float: 8, double: 9, char *: 10, const char *: 11, float *: 12, const float *: 13, default: 0)

enum colour { RED, GREEN = 5, BLUE, SCALED = (int)(2.5 * 4), NEXT };
enum sign { MINUS = -1, PLUS = 1 };
typedef const float *Readings;
struct flags { unsigned small : 3; int negative : 4; bool on : 1; enum colour colour : 4; unsigned long wide : 32; };

static unsigned char narrow(unsigned char c) { return c + 200; }
static bool truth(const void *p) { return p; }

static void checks(Shown *shown, int i)
{
    unsigned u = i;
    char c = 100 + i, text[4] = "abc";
    unsigned char byte = 250;
    short s = -3;
    bool b = 0.25 * i;
    float f = 0.1f, pair[(int)3.5] = {0};
    Readings readings = pair;
    const char *fixed = text;
    enum colour colour = i;
    struct flags flags = {7, -8, 1, BLUE, 5};
    void *raw = text;

    SHOW(-1 < u); SHOW(-1L < u); SHOW(s * u); SHOW((s >> 1) + (byte << 4)); SHOW(~byte); SHOW(-byte);
    SHOW(c += 100); SHOW(byte += 10); SHOW(s /= 2u); SHOW(s *= 2.6); SHOW(narrow(300 + i));
    SHOW(b); SHOW(b++); SHOW(--b); SHOW(b--); SHOW(b += 2); SHOW(truth(&b)); SHOW((bool)(256 * i));
    SHOW(sizeof 'a'); SHOW(sizeof(i < 2)); SHOW(sizeof(i ? c : c)); SHOW(sizeof(0, text)); SHOW(sizeof !f);
    SHOW(sizeof pair); SHOW(sizeof(u++)); SHOW(u); SHOW(sizeof RED); SHOW(sizeof "a\0b" "c");
    SHOW('\377'); SHOW('ab'); SHOW(L'\x100'); SHOW(u'é'); SHOW(U'€' - 9000 > 0); SHOW(L"aé€"[i]); SHOW(sizeof u"𝄞");
    SHOW(0x80000000 > -1); SHOW(2147483648 > -1); SHOW(INT_MIN + i); SHOW(LLONG_MIN / (i + 2)); SHOW(017 + 0b11);
    SHOW(UINT64_MAX >> i); SHOW(INT64_C(1) << (40 + i)); SHOW((uint8_t)(i - 1)); SHOW((int16_t)(40000 + i));
    SHOW(-7 / (i + 2)); SHOW(-7 % (i + 2)); SHOW(- -i); SHOW(- --c); SHOW(i - -i); SHOW(+ +c); SHOW(!!i + ~!i);
    SHOW(f == 0.1); SHOW(f * 10 == 1); SHOW(i ? -1 : 1u); SHOW_REAL(i ? 1 : 2.5f); SHOW_REAL(7 / 2 * f);
    SHOW_REAL((float)16777217 + i); SHOW_REAL(0x1.8p1 + 1e-2 + .5f + 1.); SHOW((int)-2.9 + (int)(f * 25));
    SHOW(colour - 1 > 0); SHOW(++colour); SHOW((enum sign)i - 2 < 0); SHOW(NEXT);
    SHOW(flags.small - 8 < 0); SHOW((unsigned)flags.small - 8 < 1); SHOW(++flags.small - 8 < 0); SHOW(flags.small);
    SHOW((flags.small = 9 + i) - 8); SHOW((flags.small += 2) / -1); SHOW(--flags.negative); SHOW(flags.on--);
    SHOW(flags.colour - 7); SHOW(flags.wide - 6); SHOW(i ? flags.small : -1); SHOW(-flags.small);
    SHOW(KIND(b)); SHOW(KIND(c)); SHOW(KIND('c')); SHOW(KIND(c + c)); SHOW(KIND(u + 1L)); SHOW(KIND(f * 2));
    SHOW(KIND(text)); SHOW(KIND("text")); SHOW(KIND(fixed + 1)); SHOW(KIND(pair)); SHOW(KIND(readings));
    SHOW(KIND(&f)); SHOW(KIND(&readings[1])); SHOW(KIND((const char *)raw)); SHOW(KIND(raw)); SHOW(KIND(colour));
    SHOW(*(char *)(raw + 1)); SHOW(*(char *)++raw); SHOW(i[text]); SHOW(&text[3] - fixed); SHOW(raw > (void *)0);
    SHOW((size_t)&((Shown *)0)->integer); SHOW(offsetof(Shown, real[i])); SHOW((i, c, u)); SHOW(i ?: 9);
    SHOW(__builtin_types_compatible_p(__typeof__(u), unsigned)); SHOW(__builtin_choose_expr(sizeof f == 4, c, f));
    switch (u - 1) { case -1: SHOW(1); break; case 1L << 32: SHOW(2); break; default: SHOW(3); }
}
