// cutcp's atoms and lattice, as its files give and take them.
#ifndef CUTCP_FILES_H
#define CUTCP_FILES_H

#include <math.h>
#include <stdint.h>
#include <stdlib.h>
#include <string.h>

#include "parboil.h"

#define SPACING 0.5f

// The alignment lets one load fetch it.
struct atom {
    _Alignas(16) float x;
    float y, z, charge;
};

struct lattice {
    int nx, ny, nz;
};

// Under 2^20 in magnitude. By its bits, since fast maths takes every number for finite.
static int is_moderate(float value)
{
    uint32_t bits;
    memcpy(&bits, &value, sizeof bits);
    return (bits >> 23 & 0xff) < 127 + 20;
}

static struct atom *read_atoms(const char *path, int *count)
{
    struct file in = open_input(path);
    struct atom *atoms = NULL, a;
    char line[98]; // with room for CR and LF
    *count = 0;
    for (int number = 1, room = 0; fgets(line, sizeof line, in.stream); number++) {
        if (strcspn(line, "\r\n") > 95) fail("%s:%d: a line may have 95 characters", path, number);
        if (strncmp(line, "ATOM  ", 6) != 0 && strncmp(line, "HETATM", 6) != 0) continue;
        if (sscanf(line + 6, "%*d %*s %*s %*d %f %f %f %f", &a.x, &a.y, &a.z, &a.charge) != 4)
            fail("%s:%d: expected a number, two names, a number, x, y, z and a charge", path, number);
        if (!is_moderate(a.x) || !is_moderate(a.y) || !is_moderate(a.z) || !is_moderate(a.charge))
            fail("%s:%d: a number is out of range", path, number);
        if (*count == room) {
            room = element_count(room + 512, 2);
            if (!(atoms = realloc(atoms, room * sizeof *atoms))) fail("no memory for %d atoms", room);
        }
        atoms[(*count)++] = a;
    }
    if (ferror(in.stream)) fail("cannot read %s", path);
    close_text_input(in);
    if (!*count) fail("%s holds no atoms", path);
    return atoms;
}

// Finds the lattice around the atoms, and measures their positions from its first point.
static struct lattice enclose(int count, struct atom *atoms)
{
    struct atom low = atoms[0], high = atoms[0];
    for (struct atom *a = atoms; a < atoms + count; a++) {
        low = (struct atom){fminf(low.x, a->x), fminf(low.y, a->y), fminf(low.z, a->z), 0};
        high = (struct atom){fmaxf(high.x, a->x), fmaxf(high.y, a->y), fmaxf(high.z, a->z), 0};
    }
    for (struct atom *a = atoms; a < atoms + count; a++)
        *a = (struct atom){a->x - low.x + SPACING, a->y - low.y + SPACING, a->z - low.z + SPACING, a->charge};
    return (struct lattice){(int)((high.x - low.x + 1) / SPACING) + 1,
                            (int)((high.y - low.y + 1) / SPACING) + 1,
                            (int)((high.z - low.z + 1) / SPACING) + 1};
}

static void write_potential(const char *path, struct lattice s, const float *potential)
{
    uint32_t plane = s.nx * s.ny;
    double sum = 0;
    for (uint32_t n = 0; n < plane * s.nz; n++) sum += fabsf(potential[n]);
    float rounded = (float)sum;
    struct file out = open_output(path);
    fwrite(&rounded, sizeof rounded, 1, out.stream);
    fwrite(&plane, sizeof plane, 1, out.stream);
    fwrite(potential, sizeof *potential, plane, out.stream);
    fwrite(potential + plane * (s.nz - 1), sizeof *potential, plane, out.stream);
    close_output(out);
}

#endif
