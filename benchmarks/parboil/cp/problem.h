// What the variants of cp share: the command line, the atoms and the output file.
#ifndef CP_PROBLEM_H
#define CP_PROBLEM_H

#include <stdlib.h>

#include "parboil.h"

#define SPACING 0.1f
#define PRINTED_ROWS 17

// The lattice lies in the plane z = 0, so only the square of an atom's z matters.
struct atom {
    float x, y, z_squared, charge;
};

struct problem {
    int nx, ny, atom_count;
    struct atom *atoms;
    const char *output;
};

static float draw(void) { return (float)rand() / (float)RAND_MAX; }

static struct problem make_problem(int argc, char **argv)
{
    struct arguments args = parse_arguments(argc, argv, "-o OUT [-- NX NY ATOMS]");
    if (args.input_count || (args.parameter_count != 0 && args.parameter_count != 3)) fail_with_usage();
    struct problem p = {512, 512, 40000, NULL, args.output};
    if (args.parameter_count) {
        // A narrower box would truncate to nothing, and put atoms on the lattice's points.
        p.nx = parse_int(args.parameters[0], "NX", 10);
        p.ny = parse_int(args.parameters[1], "NY", 10);
        p.atom_count = parse_int(args.parameters[2], "ATOMS", 1);
        element_count(p.nx + 128LL, p.ny + 8LL); // a variant may pad the lattice to whole blocks
    }

    // Parboil truncates the box's sides to whole numbers, which leaves it no depth.
    int width = p.nx / 10, height = p.ny / 10, depth = 0;
    p.atoms = (struct atom *)allocate(p.atom_count, sizeof *p.atoms);
    srand(54321);
    for (int a = 0; a < p.atom_count; a++) {
        p.atoms[a].x = width * draw();
        p.atoms[a].y = height * draw();
        float z = depth * draw();
        p.atoms[a].z_squared = z * z;
        p.atoms[a].charge = 2 * draw() - 1;
    }
    return p;
}

// Rows of the potential are `pitch` elements apart.
static void write_potential(struct problem p, const float *potential, int pitch)
{
    double sum = 0;
    for (int j = 0; j < p.ny; j++)
        for (int i = 0; i < p.nx; i++) {
            float value = potential[j * pitch + i];
            sum += value < -20 ? -20 : value > 20 ? 20 : value;
        }
    struct file out = open_output(p.output);
    fprintf(out.stream, "%d %d 1 %d\n%.4g\n", p.nx, p.ny, p.atom_count, sum);
    for (int j = 0; j < p.ny && j < PRINTED_ROWS; j++) {
        for (int i = 0; i < p.nx; i++) fprintf(out.stream, "%.4g ", potential[j * pitch + i]);
        fputc('\n', out.stream);
    }
    close_output(out);
}

#endif
