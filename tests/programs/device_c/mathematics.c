// <math.h>, <float.h>, <complex.h> and <tgmath.h>.
// flags: -O2
#include <float.h>
#include <tgmath.h>
#include "show.h"

#define SHOW_COMPLEX(z) (SHOW_REAL(creal(z)), SHOW_REAL(cimag(z)))
#ifndef CMPLX  // glibc gives it to gcc only
#define CMPLX(x, y) __builtin_complex((double)(x), (double)(y))
#define CMPLXF(x, y) __builtin_complex((float)(x), (float)(y))
#endif

struct wave { char tag; double complex amplitude; };
static const float complex roots[] = {1, I, -1.5f + 2 * I};

static double complex squared(double complex z) { return z * z; }

static void checks(Shown *shown, int i)
{
    float f = 2.25f + i, whole;
    double d = -0.75 * (i + 1), special[] = {NAN, -INFINITY, DBL_MIN / 4};
    int exponent;
    double complex z = d + f * I, zero = 0;
    float complex w = CMPLXF(1, i + 1);
    struct wave wave = {1, 2.0};

    SHOW(sizeof sqrt(f)); SHOW(sizeof sqrt(i)); SHOW(sizeof pow(f, 2)); SHOW(sizeof fabs(w)); SHOW(sizeof (sqrt)(f));
    SHOW_REAL(sqrt(f)); SHOW_REAL(pow(f, i)); SHOW_REAL(fabs(z)); SHOW_REAL(fmax(f, d)); SHOW_REAL(atan2(i, d));
    SHOW_REAL(frexp(f, &exponent)); SHOW(exponent); SHOW_REAL(modff(f, &whole)); SHOW_REAL(whole); SHOW(lround(d));
    SHOW_REAL(ldexp(f, i)); SHOW_REAL(fmod(f, 2)); SHOW_REAL(fma(f, 2, d)); SHOW(ilogb(f)); SHOW_REAL(M_PI * M_SQRT2);
    SHOW(!!isnan(special[i])); SHOW(!!isinf(special[i])); SHOW(!!isfinite(special[i])); SHOW(!!isnormal(f));
    SHOW(fpclassify(special[i])); SHOW(!!signbit(d)); SHOW(isless(d, special[i])); SHOW(isunordered(f, special[i]));
    SHOW(f < HUGE_VALF); SHOW(d > -HUGE_VAL); SHOW(!!isnan(nan(""))); SHOW(!!isnan(nanf("")));
    SHOW(1 + DBL_EPSILON > 1); SHOW(f < FLT_MAX); SHOW(d > -DBL_MAX); SHOW(FLT_MIN > 0); SHOW(DBL_DIG + FLT_RADIX);
    SHOW_COMPLEX(z * w); SHOW_COMPLEX(z / w); SHOW_COMPLEX(2 - z); SHOW_COMPLEX(1 / w); SHOW_COMPLEX(-conj(z));
    SHOW_COMPLEX(exp(z)); SHOW_COMPLEX(sqrt(z)); SHOW_COMPLEX(log(z)); SHOW_COMPLEX(pow(z, 2)); SHOW_COMPLEX(asin(z));
    SHOW_COMPLEX(cos(z)); SHOW_COMPLEX(squared(f)); SHOW_COMPLEX(roots[i]); SHOW_REAL(carg(z));
    z += 1, z *= w, w /= 2, w++, d += z, wave.amplitude -= w, __real__ w = 4, __imag__ w *= 3;
    SHOW_COMPLEX(z); SHOW_COMPLEX(w); SHOW_REAL(d); SHOW_COMPLEX(wave.amplitude); SHOW_COMPLEX(i ? z : 1);
    SHOW(z == w); SHOW(zero != 0); SHOW(!zero); SHOW(z && i); SHOW((int)w); SHOW((_Bool)I); SHOW(sizeof(w * 2.0));
    SHOW_REAL(((double *)&z)[1]); SHOW_REAL(__real__ f); SHOW_REAL(__imag__ f); SHOW(CMPLX(INFINITY, 1) == CMPLX(INFINITY, 1));
}
