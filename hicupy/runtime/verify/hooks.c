/* What the program calls for each access when it is compiled as verify/building.py does, and in place of the
 * library functions that it renames. */
#include "marks.h"

#include <math.h>

#define CALLER __builtin_return_address(0)

static inline void reading(const volatile void *place, size_t bytes, void *code)
{
    uintptr_t page = (uintptr_t)place / HICUPY_PAGE;
    if (bytes > 16 || hicupy_quiet.reads[page % HICUPY_QUIET_PAGES] != page)
        hicupy_watch_read((uintptr_t)place, bytes, code);
}

/* For a page that is not quiet, as one with a stencil's border in it never is. */
static inline bool changes_no_mark(uintptr_t address, size_t bytes)
{
    const hicupy_page *page = hicupy_page_at(address);
    size_t from = address % HICUPY_PAGE;
    return !page || (hicupy_region_runs && page->launch == hicupy_watched_launches && from + bytes <= HICUPY_PAGE &&
                     !memcmp(page->marks + from, hicupy_as_written, bytes * sizeof *page->marks));
}

static inline void writing(const volatile void *place, size_t bytes, void *code)
{
    uintptr_t page = (uintptr_t)place / HICUPY_PAGE;
    if (bytes > 16 || (hicupy_quiet.writes[page % HICUPY_QUIET_PAGES] != page && !changes_no_mark((uintptr_t)place, bytes)))
        hicupy_watch_write((uintptr_t)place, bytes, code);
}

void __tsan_init(void) {}
void __tsan_read_range(void *place, size_t bytes) { reading(place, bytes, CALLER); }
void __tsan_write_range(void *place, size_t bytes) { writing(place, bytes, CALLER); }

#define ACCESSES(bytes)                                                               \
    void __tsan_read##bytes(void *place) { reading(place, bytes, CALLER); }           \
    void __tsan_write##bytes(void *place) { writing(place, bytes, CALLER); }          \
    void __sanitizer_cov_load##bytes(void *place) { reading(place, bytes, CALLER); }  \
    void __sanitizer_cov_store##bytes(void *place) { writing(place, bytes, CALLER); }

ACCESSES(1) ACCESSES(2) ACCESSES(4) ACCESSES(8) ACCESSES(16)

/* GCC's sanitizer leaves atomics to its library altogether. */

#define UPDATE(bits, name, builtin)                                                                     \
    uint##bits##_t __tsan_atomic##bits##_##name(volatile uint##bits##_t *place, uint##bits##_t value)   \
    {                                                                                                   \
        writing(place, bits / 8, CALLER);                                                               \
        return builtin(place, value, __ATOMIC_SEQ_CST);                                                 \
    }

#define EXCHANGE_IF(bits, name)                                                                                          \
    int __tsan_atomic##bits##_##name(volatile uint##bits##_t *place, uint##bits##_t *expected, uint##bits##_t value)     \
    {                                                                                                                    \
        writing(place, bits / 8, CALLER);                                                                                \
        return __atomic_compare_exchange_n(place, expected, value, false, __ATOMIC_SEQ_CST, __ATOMIC_SEQ_CST);           \
    }

#define ATOMICS(bits)                                                                                         \
    UPDATE(bits, store, __atomic_exchange_n) UPDATE(bits, exchange, __atomic_exchange_n)                      \
    UPDATE(bits, fetch_add, __atomic_fetch_add) UPDATE(bits, fetch_sub, __atomic_fetch_sub)                   \
    UPDATE(bits, fetch_and, __atomic_fetch_and) UPDATE(bits, fetch_nand, __atomic_fetch_nand)                 \
    UPDATE(bits, fetch_or, __atomic_fetch_or) UPDATE(bits, fetch_xor, __atomic_fetch_xor)                     \
    EXCHANGE_IF(bits, compare_exchange_strong) EXCHANGE_IF(bits, compare_exchange_weak)                       \
    uint##bits##_t __tsan_atomic##bits##_load(const volatile uint##bits##_t *place)                           \
    {                                                                                                         \
        reading(place, bits / 8, CALLER);                                                                     \
        return __atomic_load_n(place, __ATOMIC_SEQ_CST);                                                      \
    }

ATOMICS(8) ATOMICS(16) ATOMICS(32) ATOMICS(64)
void __tsan_atomic_thread_fence(void) { __atomic_thread_fence(__ATOMIC_SEQ_CST); }
void __tsan_atomic_signal_fence(void) {}

/* Each has a second name, for the one that _FORTIFY_SOURCE calls with an argument more at the end.
   They are weak, since a program may have its own. */

#define WATCHED(type, name, parameters, arguments, ...)                                  \
    __attribute__((weak)) type hicupy_watched_##name parameters                          \
    {                                                                                    \
        __VA_ARGS__;                                                                     \
        return name arguments;                                                           \
    }                                                                                    \
    extern __typeof__(hicupy_watched_##name) hicupy_watched___##name##_chk __attribute__((alias("hicupy_watched_" #name)));

#define READ(place, bytes) reading(place, bytes, CALLER)
#define WRITE(place, bytes) writing(place, bytes, CALLER)

WATCHED(void *, memcpy, (void *to, const void *from, size_t n), (to, from, n), READ(from, n), WRITE(to, n))
WATCHED(void *, memmove, (void *to, const void *from, size_t n), (to, from, n), READ(from, n), WRITE(to, n))
WATCHED(void *, memset, (void *to, int value, size_t n), (to, value, n), WRITE(to, n))
WATCHED(int, memcmp, (const void *a, const void *b, size_t n), (a, b, n), READ(a, n), READ(b, n))
WATCHED(char *, strcpy, (char *to, const char *from), (to, from), READ(from, strlen(from) + 1), WRITE(to, strlen(from) + 1))
WATCHED(char *, strncpy, (char *to, const char *from, size_t n), (to, from, n), READ(from, strnlen(from, n)), WRITE(to, n))
WATCHED(char *, strcat, (char *to, const char *from), (to, from), WRITE(to + strlen(to), strlen(from) + 1))
WATCHED(int, puts, (const char *text), (text), READ(text, strlen(text)))
WATCHED(int, fputs, (const char *text, FILE *file), (text, file), READ(text, strlen(text)))
WATCHED(size_t, fwrite, (const void *from, size_t size, size_t n, FILE *file), (from, size, n, file), READ(from, size * n))

#define WATCHED_MATHS(T, f)                                                                                        \
    WATCHED(T, frexp##f, (T x, int *power), (x, power), WRITE(power, sizeof *power))                               \
    WATCHED(T, modf##f, (T x, T *whole), (x, whole), WRITE(whole, sizeof *whole))                                  \
    WATCHED(T, remquo##f, (T x, T y, int *quotient), (x, y, quotient), WRITE(quotient, sizeof *quotient))          \
    WATCHED(void, sincos##f, (T x, T *sine, T *cosine), (x, sine, cosine), WRITE(sine, sizeof x), WRITE(cosine, sizeof x))

WATCHED_MATHS(double, )
WATCHED_MATHS(float, f)

__attribute__((weak)) size_t hicupy_watched_fread(void *to, size_t size, size_t n, FILE *file)
{
    n = fread(to, size, n, file);
    WRITE(to, size * n);
    return n;
}

/* Newer versions of clang call these for its own copies. */
extern __typeof__(hicupy_watched_memcpy) __tsan_memcpy __attribute__((alias("hicupy_watched_memcpy")));
extern __typeof__(hicupy_watched_memmove) __tsan_memmove __attribute__((alias("hicupy_watched_memmove")));
extern __typeof__(hicupy_watched_memset) __tsan_memset __attribute__((alias("hicupy_watched_memset")));
