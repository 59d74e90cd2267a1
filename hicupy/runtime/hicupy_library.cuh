// The parts of the C library that CUDA lacks, or spells another way.
#pragma once

#undef isnan
#undef isinf
#undef isfinite
#undef isnormal
#undef signbit
#undef fpclassify
#undef isgreater
#undef isgreaterequal
#undef isless
#undef islessequal
#undef islessgreater
#undef isunordered

namespace hicupy {

// nvcc cannot take a member of a statement expression, but it can of a call's result.
template <class T> HICUPY_HELPER T copied(T value) { return value; }

// The same value, of which nvcc then knows nothing.
HICUPY_HELPER int opaque(int value)
{
#ifdef __CUDA_ARCH__
    asm("mov.b32 %0, %1;" : "=r"(value) : "r"(value));
#endif
    return value;
}

// sum + abs(a - b)
HICUPY_HELPER unsigned add_distance(int a, int b, unsigned sum)
{
#ifdef __CUDACC__
    return __sad(a, b, sum);
#else
    return sum + (a < b ? (unsigned)b - a : (unsigned)a - b);
#endif
}

// 1 / sqrtf(x), rounded twice as C rounds it. These are the steps that CUDA takes for each operation, but
// CUDA branches around both for extreme arguments, which keeps a thread from overlapping several.
HICUPY_HELPER float inverse_root(float x)
{
#ifdef __CUDA_ARCH__
    const bool tiny = x < 0x1p-100f;  // its residual would underflow
    if (tiny) x = __fmul_rn(x, 0x1p64f);
    float guess, inverse;
    asm("rsqrt.approx.ftz.f32 %0, %1;" : "=f"(guess) : "f"(x));
    float root = __fmul_rn(x, guess);
    root = __fmaf_rn(__fmaf_rn(-root, root, x), __fmul_rn(guess, 0.5f), root);
    asm("rcp.approx.ftz.f32 %0, %1;" : "=f"(inverse) : "f"(root));
    inverse = __fmaf_rn(inverse, __fmaf_rn(-root, inverse, 1), inverse);
    if (tiny) inverse = __fmul_rn(inverse, 0x1p32f);
    // The steps make NaN of 0 and infinity, for which the guess is exact.
    return inverse == inverse ? inverse : guess;
#else
    return 1 / ::sqrtf(x);
#endif
}

// <string.h>

HICUPY_HELPER void *memmove(void *to, const void *from, size_t bytes)
{
    const bool forwards = (size_t)to < (size_t)from;
    for (size_t n = 0; n < bytes; n++) {
        const size_t at = forwards ? n : bytes - 1 - n;
        ((char *)to)[at] = ((const char *)from)[at];
    }
    return to;
}

HICUPY_HELPER int memcmp(const void *a, const void *b, size_t bytes)
{
    for (size_t n = 0; n < bytes; n++)
        if (const int difference = ((const unsigned char *)a)[n] - ((const unsigned char *)b)[n]) return difference;
    return 0;
}

HICUPY_HELPER size_t strlen(const char *text)
{
    size_t length = 0;
    while (text[length]) length++;
    return length;
}

HICUPY_HELPER int strncmp(const char *a, const char *b, size_t most)
{
    for (size_t n = 0; n < most; n++)
        if (a[n] != b[n] || !a[n]) return (unsigned char)a[n] - (unsigned char)b[n];
    return 0;
}

HICUPY_HELPER int strcmp(const char *a, const char *b) { return hicupy::strncmp(a, b, (size_t)-1); }

HICUPY_HELPER char *strncpy(char *to, const char *from, size_t bytes)
{
    for (size_t n = 0; n < bytes; n++) to[n] = *from ? *from++ : 0;
    return to;
}

HICUPY_HELPER char *strcpy(char *to, const char *from) { return hicupy::strncpy(to, from, hicupy::strlen(from) + 1); }

HICUPY_HELPER char *strcat(char *to, const char *from)
{
    hicupy::strcpy(to + hicupy::strlen(to), from);
    return to;
}

HICUPY_HELPER void *memchr(const void *start, int wanted, size_t bytes)
{
    for (size_t n = 0; n < bytes; n++)
        if (((const char *)start)[n] == (char)wanted) return (char *)start + n;
    return nullptr;
}

HICUPY_HELPER char *strchr(const char *text, int wanted)
{
    return (char *)hicupy::memchr(text, wanted, hicupy::strlen(text) + 1);
}

HICUPY_HELPER char *strrchr(const char *text, int wanted)
{
    for (size_t n = hicupy::strlen(text) + 1; n--;)
        if (text[n] == (char)wanted) return (char *)text + n;
    return nullptr;
}

// What the macros of <math.h> expand to

template <class T> HICUPY_HELPER int isnan(T x) { return x != x; }
template <class T> HICUPY_HELPER int isinf_sign(T x) { return (x == (T)INFINITY) - (x == -(T)INFINITY); }
template <class T> HICUPY_HELPER int isinf(T x) { return isinf_sign(x) != 0; }
template <class T> HICUPY_HELPER int isfinite(T x) { return ::fabs(x) < (T)INFINITY; }
template <class T> HICUPY_HELPER int signbit(T x) { return ::copysign((T)1, x) < 0; }
HICUPY_HELPER int isnormal(float x) { return hicupy::isfinite(x) && ::fabsf(x) >= 0x1p-126f; }
HICUPY_HELPER int isnormal(double x) { return hicupy::isfinite(x) && ::fabs(x) >= 0x1p-1022; }

template <class T> HICUPY_HELPER int fpclassify(int nan, int infinite, int normal, int subnormal, int zero, T x)
{
    return x != x ? nan : hicupy::isinf(x) ? infinite : hicupy::isnormal(x) ? normal : x != 0 ? subnormal : zero;
}

HICUPY_HELPER int isgreater(double a, double b) { return a > b; }
HICUPY_HELPER int isgreaterequal(double a, double b) { return a >= b; }
HICUPY_HELPER int isless(double a, double b) { return a < b; }
HICUPY_HELPER int islessequal(double a, double b) { return a <= b; }
HICUPY_HELPER int islessgreater(double a, double b) { return a < b || a > b; }
HICUPY_HELPER int isunordered(double a, double b) { return a != a || b != b; }

// GCC's operations on bits

#ifdef __CUDA_ARCH__
HICUPY_HELPER int popcountl(unsigned long x) { return __popcll(x); }
HICUPY_HELPER int clzl(unsigned long x) { return __clzll(x); }
#else
HICUPY_HELPER int popcountl(unsigned long x) { return __builtin_popcountl(x); }
HICUPY_HELPER int clzl(unsigned long x) { return x ? __builtin_clzl(x) : 64; }
#endif
HICUPY_HELPER int ctzl(unsigned long x) { return popcountl(~x & (x - 1)); }
HICUPY_HELPER int popcount(unsigned x) { return popcountl(x); }
HICUPY_HELPER int parity(unsigned x) { return popcountl(x) & 1; }
HICUPY_HELPER int parityl(unsigned long x) { return popcountl(x) & 1; }
HICUPY_HELPER int ffsl(long x) { return x ? ctzl(x) + 1 : 0; }
HICUPY_HELPER unsigned short bswap16(unsigned short x) { return x << 8 | x >> 8; }
HICUPY_HELPER unsigned bswap32(unsigned x) { return (unsigned)bswap16(x) << 16 | bswap16(x >> 16); }
HICUPY_HELPER unsigned long bswap64(unsigned long x) { return (unsigned long)bswap32(x) << 32 | bswap32(x >> 32); }
HICUPY_HELPER int clz(unsigned x) { return clzl(x) - 32; }
HICUPY_HELPER int ctz(unsigned x) { return ctzl(x); }
HICUPY_HELPER int ffs(int x) { return x ? ctzl((unsigned)x) + 1 : 0; }

// <complex.h>. Products and quotients do not recover infinities from NaNs, as C's Annex G would.

template <class T> struct complex {
    T re, im;
};

#define HICUPY_COMPLEX(result) template <class T> HICUPY_HELPER result
#define HICUPY_REAL typename Same<T>::type

HICUPY_COMPLEX(complex<T>) make_complex(T re, T im) { return {re, im}; }
HICUPY_COMPLEX(complex<T>) imaginary(T im) { return {0, im}; }
template <class T, class S> HICUPY_HELPER complex<T> to_complex(S x) { return {(T)x, 0}; }
template <class T, class S> HICUPY_HELPER complex<T> to_complex(complex<S> z) { return {(T)z.re, (T)z.im}; }
HICUPY_COMPLEX(bool) is_nonzero(complex<T> z) { return z.re != 0 || z.im != 0; }

HICUPY_COMPLEX(complex<T>) operator-(complex<T> z) { return {-z.re, -z.im}; }
HICUPY_COMPLEX(complex<T>) operator+(complex<T> a, complex<T> b) { return {a.re + b.re, a.im + b.im}; }
HICUPY_COMPLEX(complex<T>) operator+(complex<T> a, HICUPY_REAL b) { return {a.re + b, a.im}; }
HICUPY_COMPLEX(complex<T>) operator+(HICUPY_REAL a, complex<T> b) { return b + a; }
HICUPY_COMPLEX(complex<T>) operator-(complex<T> a, complex<T> b) { return {a.re - b.re, a.im - b.im}; }
HICUPY_COMPLEX(complex<T>) operator-(complex<T> a, HICUPY_REAL b) { return {a.re - b, a.im}; }
HICUPY_COMPLEX(complex<T>) operator-(HICUPY_REAL a, complex<T> b) { return {a - b.re, -b.im}; }
HICUPY_COMPLEX(complex<T>) operator*(complex<T> a, complex<T> b) { return {a.re * b.re - a.im * b.im, a.re * b.im + a.im * b.re}; }
HICUPY_COMPLEX(complex<T>) operator*(complex<T> a, HICUPY_REAL b) { return {a.re * b, a.im * b}; }
HICUPY_COMPLEX(complex<T>) operator*(HICUPY_REAL a, complex<T> b) { return b * a; }
HICUPY_COMPLEX(complex<T>) operator/(complex<T> a, HICUPY_REAL b) { return {a.re / b, a.im / b}; }

// Smith's method, which does not overflow in the denominator.
HICUPY_COMPLEX(complex<T>) operator/(complex<T> a, complex<T> b)
{
    if (::fabs(b.re) < ::fabs(b.im)) {
        a = {a.im, -a.re};
        b = {b.im, -b.re};
    }
    const T ratio = b.im / b.re, scale = b.re + b.im * ratio;
    return {(a.re + a.im * ratio) / scale, (a.im - a.re * ratio) / scale};
}

HICUPY_COMPLEX(complex<T>) operator/(HICUPY_REAL a, complex<T> b) { return complex<T>{a, 0} / b; }

template <class A, class B> HICUPY_HELPER bool same_complex(A a, B b)
{
    const complex<double> z = to_complex<double>(a), w = to_complex<double>(b);
    return z.re == w.re && z.im == w.im;
}

HICUPY_COMPLEX(T) creal(complex<T> z) { return z.re; }
HICUPY_COMPLEX(T) cimag(complex<T> z) { return z.im; }
HICUPY_COMPLEX(T) cabs(complex<T> z) { return ::hypot(z.re, z.im); }
HICUPY_COMPLEX(T) carg(complex<T> z) { return ::atan2(z.im, z.re); }
HICUPY_COMPLEX(complex<T>) conj(complex<T> z) { return {z.re, -z.im}; }
HICUPY_COMPLEX(complex<T>) times_i(complex<T> z) { return {-z.im, z.re}; }
HICUPY_COMPLEX(complex<T>) over_i(complex<T> z) { return {z.im, -z.re}; }

HICUPY_COMPLEX(complex<T>) cproj(complex<T> z)
{
    return hicupy::isinf(z.re) || hicupy::isinf(z.im) ? make_complex<T>(INFINITY, ::copysign((T)0, z.im)) : z;
}

HICUPY_COMPLEX(complex<T>) csqrt(complex<T> z)
{
    const T large = ::sqrt(::fabs(z.re) / 2 + cabs(z) / 2), small = large ? ::fabs(z.im) / (2 * large) : 0;
    return make_complex<T>(z.re < 0 ? small : large, ::copysign(z.re < 0 ? large : small, z.im));
}

HICUPY_COMPLEX(complex<T>) cexp(complex<T> z) { return make_complex<T>(::cos(z.im), ::sin(z.im)) * ::exp(z.re); }
HICUPY_COMPLEX(complex<T>) clog(complex<T> z) { return make_complex<T>(::log(cabs(z)), carg(z)); }
HICUPY_COMPLEX(complex<T>) cpow(complex<T> z, complex<T> w) { return is_nonzero(z) ? cexp(w * clog(z)) : complex<T>{(T)!is_nonzero(w), 0}; }
HICUPY_COMPLEX(complex<T>) csinh(complex<T> z) { return make_complex<T>(::sinh(z.re) * ::cos(z.im), ::cosh(z.re) * ::sin(z.im)); }
HICUPY_COMPLEX(complex<T>) ccosh(complex<T> z) { return make_complex<T>(::cosh(z.re) * ::cos(z.im), ::sinh(z.re) * ::sin(z.im)); }

HICUPY_COMPLEX(complex<T>) ctanh(complex<T> z)
{
    const T h = ::tanh(z.re), t = ::tan(z.im);
    return complex<T>{h, t} / complex<T>{1, h * t};
}

HICUPY_COMPLEX(complex<T>) csin(complex<T> z) { return over_i(csinh(times_i(z))); }
HICUPY_COMPLEX(complex<T>) ccos(complex<T> z) { return ccosh(times_i(z)); }
HICUPY_COMPLEX(complex<T>) ctan(complex<T> z) { return over_i(ctanh(times_i(z))); }

// Kahan's formulas, which keep the branch cuts and do not cancel.
HICUPY_COMPLEX(complex<T>) casin(complex<T> z)
{
    const complex<T> a = csqrt((T)1 - z), b = csqrt((T)1 + z);
    return make_complex<T>(::atan2(z.re, (a * b).re), ::asinh((conj(a) * b).im));
}

HICUPY_COMPLEX(complex<T>) cacos(complex<T> z)
{
    const complex<T> a = csqrt((T)1 - z), b = csqrt((T)1 + z);
    return make_complex<T>(2 * ::atan2(a.re, b.re), ::asinh((conj(b) * a).im));
}

HICUPY_COMPLEX(complex<T>) cacosh(complex<T> z)
{
    const complex<T> w = cacos(z);
    return make_complex<T>(::fabs(w.im), ::copysign(w.re, z.im));
}

HICUPY_COMPLEX(complex<T>) catanh(complex<T> z)
{
    const T below = 1 - z.re;
    return make_complex<T>(::log1p(4 * z.re / (below * below + z.im * z.im)) / 4, ::atan2(2 * z.im, below * (1 + z.re) - z.im * z.im) / 2);
}

HICUPY_COMPLEX(complex<T>) casinh(complex<T> z) { return over_i(casin(times_i(z))); }
HICUPY_COMPLEX(complex<T>) catan(complex<T> z) { return over_i(catanh(times_i(z))); }

}  // namespace hicupy
