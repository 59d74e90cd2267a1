// What the variants of rpes share: the files, the list of results and the Boys function.
#ifndef RPES_PROBLEM_H
#define RPES_PROBLEM_H

#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "parboil.h"

#define PRINTED_RESULTS 20000
#define MOST_PRIMITIVES 200 // of a shell, so that an int counts the terms of a result
#define MOST_SHELLS 474     // so that an int counts the results
#define WORD 64
#define SMALLEST_SQUARE 1e-23f // of a term's prefactor; smaller terms are 0
#define TWO_PI_TO_2_5 34.986836655249725f

#ifndef DEVICE_FUNCTION
#define DEVICE_FUNCTION
#endif

struct primitive {
    float exponent, coefficient;
};

struct shell {
    float x, y, z;
    int first, count; // of its primitives
};

struct element {
    char symbol[WORD];
    int first, count; // of its shells, which have no position yet
};

struct basis {
    struct element *elements;
    struct shell *shells;
    struct primitive *primitives;
    int element_count, primitive_count;
};

// The shells of one result.
struct quartet {
    int i, j, k, l;
};

struct problem {
    struct shell *shells;
    struct primitive *primitives;
    struct quartet *quartets;
    int shell_count, primitive_count, result_count;
    const char *output;
};

// F(t) = sqrt(pi / t) erf(sqrt t) / 2. The floor on t is too small to change it, and avoids 0 / 0.
static inline DEVICE_FUNCTION float boys(float t)
{
    t = fmaxf(t, 1e-12f);
    float inverse_root = 1 / sqrtf(t);
    return 0.88622692545275801f * inverse_root * erff(t * inverse_root);
}

static void skip_words(struct file in, int count)
{
    while (count--)
        if (fscanf(in.stream, "%*s") == EOF) fail("%s holds less data than its sizes call for", in.path);
}

static void read_symbol(struct file in, char symbol[WORD])
{
    if (fscanf(in.stream, "%63s", symbol) != 1) fail("%s holds less data than its sizes call for", in.path);
}

static int read_count(struct file in, const char *things, int most)
{
    int count = read_text_int(in);
    if (count < 1 || count > most) fail("%s: expected 1 to %d %s, not %d", in.path, most, things, count);
    return count;
}

static float read_finite(struct file in)
{
    float value = read_text_float(in);
    // By its bits, since fast maths takes every number for finite.
    unsigned bits;
    memcpy(&bits, &value, sizeof bits);
    if ((bits >> 23 & 0xff) == 0xff)
        fail("%s: a number near byte %ld is not finite", in.path, ftell(in.stream));
    return value;
}

static void read_shell(struct file in, struct basis *basis, struct shell *shell)
{
    skip_words(in, 3);
    shell->first = basis->primitive_count;
    shell->count = read_count(in, "primitives", MOST_PRIMITIVES);
    for (int n = 0; n < shell->count; n++) {
        struct primitive *primitive = &basis->primitives[basis->primitive_count++];
        skip_words(in, 3);
        primitive->exponent = read_finite(in);
        primitive->coefficient = read_finite(in);
        if (primitive->exponent <= 0)
            fail("%s: the exponent %g is not positive", in.path, primitive->exponent);
    }
}

static struct basis read_basis(const char *path)
{
    struct file in = open_input(path);
    struct basis basis = {NULL, NULL, NULL, 0, 0};
    skip_words(in, 2);
    basis.element_count = read_count(in, "elements", 1000);
    skip_words(in, 2);
    int room = read_count(in, "shells", 100000), shells = 0;
    basis.elements = (struct element *)allocate(basis.element_count, sizeof *basis.elements);
    basis.shells = (struct shell *)allocate(room, sizeof *basis.shells);
    basis.primitives = (struct primitive *)allocate(room * MOST_PRIMITIVES, sizeof *basis.primitives);
    for (struct element *e = basis.elements; e < basis.elements + basis.element_count; e++) {
        skip_words(in, 1);
        read_symbol(in, e->symbol);
        skip_words(in, 1);
        e->first = shells;
        e->count = read_count(in, "shells", MOST_SHELLS);
        if (e->count > room - shells) fail("%s has more than the %d shells that it declares", path, room);
        for (int n = 0; n < e->count; n++) read_shell(in, &basis, &basis.shells[shells++]);
    }
    close_text_input(in);
    return basis;
}

// Gives each atom its element's shells, and returns how many there are.
static int read_molecule(const char *path, struct basis basis, struct shell shells[MOST_SHELLS])
{
    struct file in = open_input(path);
    skip_words(in, 1);
    int count = 0;
    for (int atoms = read_count(in, "atoms", MOST_SHELLS); atoms > 0; atoms--) {
        char symbol[WORD];
        read_symbol(in, symbol);
        const struct element *e = basis.elements;
        while (strcmp(e->symbol, symbol) != 0)
            if (++e == basis.elements + basis.element_count) fail("%s: the basis lacks '%s'", path, symbol);
        if (count + e->count > MOST_SHELLS) fail("%s has more than %d shells", path, MOST_SHELLS);
        float x = read_finite(in), y = read_finite(in), z = read_finite(in);
        for (int n = e->first; n < e->first + e->count; n++) {
            struct shell placed = {x, y, z, basis.shells[n].first, basis.shells[n].count};
            shells[count++] = placed;
        }
    }
    close_text_input(in);
    return count;
}

static struct problem read_problem(int argc, char **argv)
{
    struct arguments args = parse_arguments(argc, argv, "-i MOLECULE,BASIS -o OUT");
    if (args.input_count != 2 || args.parameter_count) fail_with_usage();
    struct basis basis = read_basis(args.inputs[1]);
    struct problem p = {NULL, basis.primitives, NULL, 0, basis.primitive_count, 0, args.output};
    p.shells = (struct shell *)allocate(MOST_SHELLS, sizeof *p.shells);
    int n = p.shell_count = read_molecule(args.inputs[0], basis, p.shells);
    free(basis.elements);
    free(basis.shells);

    p.quartets = (struct quartet *)allocate(n * (n + 1LL) * (n + 2) * (n + 3) / 24, sizeof *p.quartets);
    struct quartet q;
    for (q.i = 0; q.i < n; q.i++)
        for (q.j = q.i; q.j < n; q.j++)
            for (q.k = q.j; q.k < n; q.k++)
                for (q.l = q.k; q.l < n; q.l++) p.quartets[p.result_count++] = q;
    return p;
}

static void write_results(struct problem p, const float *results)
{
    struct file out = open_output(p.output);
    for (int r = 0; r < p.result_count && r < PRINTED_RESULTS; r++)
        fprintf(out.stream, "%d\t%e\n", r, results[r]);
    close_output(out);
}

static void free_problem(struct problem p)
{
    free(p.shells);
    free(p.primitives);
    free(p.quartets);
}

#endif
