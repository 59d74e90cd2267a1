// Reads a matrix's text on all cores. The product itself is NumPy's.
#include <stdlib.h>

#define PARTS 256

static int starts_word(const unsigned char *text, long i) { return text[i] > ' ' && (!i || text[i - 1] <= ' '); }

// The text ends with a null byte. Returns how many words it has, or -1 if one is not a number.
// `numbers` may be null, to count them only.
long parse(const unsigned char *text, long length, double *numbers)
{
    long first[PARTS + 1] = {0}, bad = 0;
#pragma omp parallel for
    for (long part = 0; part < PARTS; part++) {
        long words = 0;
        for (long i = length * part / PARTS; i < length * (part + 1) / PARTS; i++) words += starts_word(text, i);
        first[part + 1] = words;
    }
    for (long part = 0; part < PARTS; part++) first[part + 1] += first[part];
    if (!numbers) return first[PARTS];
#pragma omp parallel for reduction(+ : bad)
    for (long part = 0; part < PARTS; part++)
        for (long i = length * part / PARTS, n = first[part]; n < first[part + 1]; i++)
            if (starts_word(text, i)) {
                char *end;
                numbers[n++] = strtod((const char *)text + i, &end);
                bad += (unsigned char)*end > ' ';
            }
    return bad ? -1 : first[PARTS];
}
