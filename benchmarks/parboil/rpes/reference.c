// The integrals by their definition, in double precision.
#include <math.h>

// A primitive is x, y, z, exponent and coefficient.
typedef double primitive[5];

static double term(const double *a, const double *b, const double *c, const double *d)
{
    double p = a[3] + b[3], q = c[3] + d[3], ab = 0, cd = 0, pq = 0;
    for (int n = 0; n < 3; n++) {
        ab += pow(a[n] - b[n], 2);
        cd += pow(c[n] - d[n], 2);
        pq += pow((a[3] * a[n] + b[3] * b[n]) / p - (c[3] * c[n] + d[3] * d[n]) / q, 2);
    }
    double g = a[4] * b[4] * c[4] * d[4] * exp(-a[3] * b[3] * ab / p - c[3] * d[3] * cd / q);
    g /= p * q * sqrt(p + q);
    double t = pq * p * q / (p + q);
    return g * g <= 1e-23 ? 0 : 2 * pow(M_PI, 2.5) * g * (t > 0 ? sqrt(M_PI / t) * erf(sqrt(t)) / 2 : 1);
}

// Shell s has the primitives from start[s] up to start[s + 1].
void integrals(int count, const int (*quartets)[4], const int *start, const primitive *all, double *result)
{
#pragma omp parallel for schedule(dynamic, 64)
    for (int r = 0; r < count; r++) {
        const int *s = quartets[r];
        for (int a = start[s[0]]; a < start[s[0] + 1]; a++)
            for (int b = start[s[1]]; b < start[s[1] + 1]; b++)
                for (int c = start[s[2]]; c < start[s[2] + 1]; c++)
                    for (int d = start[s[3]]; d < start[s[3] + 1]; d++)
                        result[r] += term(all[a], all[b], all[c], all[d]);
    }
}
