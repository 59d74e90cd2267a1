// Parboil's cutcp: the electrostatic potential on a lattice, from the atoms within a cut-off distance.
#include <math.h>
#include <stdlib.h>

#include "files.h"

#define CUTOFF 12.0f
#define EXCLUDED 1.0f // points closer than this to an atom are set to 0

// A brick of points looks at the same atoms. A small one meets few that are out of reach.
#define BRICK_X 8
#define BRICK_Y 4
#define BRICK_Z 8
// Atoms are sorted into columns along z, and within a column by the plane of points below them.
#define COLUMN 4 // points along x and y

static int clamp(int n, int last) { return n < 0 ? 0 : n > last ? last : n; }

// The last of n points that lies at or below a position, or the first if none does.
static int point_below(float position, int n) { return clamp((int)(position * (1 / SPACING)), n - 1); }

static int bin_at(struct lattice s, int column_x, int column_y, int plane)
{
    return (column_y * ((s.nx + COLUMN - 1) / COLUMN) + column_x) * s.nz + plane;
}

static int bin_of(struct lattice s, struct atom a)
{
    int i = point_below(a.x, s.nx), j = point_below(a.y, s.ny);
    return bin_at(s, i / COLUMN, j / COLUMN, point_below(a.z, s.nz));
}

// Afterwards bin b has the atoms from start[b] up to start[b + 1].
static struct atom *sort_atoms(struct lattice s, int count, const struct atom *given, int bins, int *start)
{
    struct atom *sorted = allocate(count, sizeof *sorted);
    for (int a = 0; a < count; a++) start[bin_of(s, given[a])]++;
    for (int b = 0; b < bins; b++) start[b + 1] += start[b];
    for (int a = count - 1; a >= 0; a--) sorted[--start[bin_of(s, given[a])]] = given[a];
    return sorted;
}

// Along one axis, the distance from a run of points to a column.
static float gap(int first, int length, int column)
{
    int above = column * COLUMN - (first + length - 1), below = first - (column + 1) * COLUMN;
    return SPACING * fmaxf(0, above > below ? above : below);
}

// Adds an atom's potential to the points above (x, y, z).
static void add_atom(struct atom a, float x, float y, float z, float sum[BRICK_Z])
{
    float dx = x - a.x, dy = y - a.y, level = dx * dx + dy * dy;
    for (int k = 0; k < BRICK_Z; k++) {
        float dz = z - a.z + k * SPACING, square = dz * dz + level;
        float fade = fminf(fmaxf(1 - square * (1 / (CUTOFF * CUTOFF)), 0), 1);
        sum[k] += a.charge * (1 / sqrtf(square)) * fade * fade;
    }
}

// Fills the line at (i, j) of the brick that begins at (i0, j0, k0).
static void fill_line(struct lattice s, const struct atom *atoms, const int *start, int i0, int j0, int k0,
                      int i, int j, float *potential)
{
    const int reach = (int)(CUTOFF / SPACING);
    int west = clamp(i0 - reach, s.nx - 1) / COLUMN;
    int east = clamp(i0 + BRICK_X - 2 + reach, s.nx - 1) / COLUMN;
    int south = clamp(j0 - reach, s.ny - 1) / COLUMN;
    int north = clamp(j0 + BRICK_Y - 2 + reach, s.ny - 1) / COLUMN;
    float bottom = k0 * SPACING, top = (k0 + BRICK_Z - 1) * SPACING, sum[BRICK_Z] = {0};
    for (int cy = south; cy <= north; cy++)
        for (int cx = west; cx <= east; cx++) {
            float dx = gap(i0, BRICK_X, cx), dy = gap(j0, BRICK_Y, cy);
            float left = CUTOFF * CUTOFF - dy * dy - dx * dx;
            if (left <= 0) continue;
            float height = sqrtf(left);
            int first = start[bin_at(s, cx, cy, point_below(bottom - height, s.nz))];
            int end = start[bin_at(s, cx, cy, point_below(top + height, s.nz)) + 1];
#pragma unroll 2
            for (int a = first; a < end; a++) add_atom(atoms[a], i * SPACING, j * SPACING, bottom, sum);
        }
    for (int k = 0; k < BRICK_Z; k++)
        if (i < s.nx && j < s.ny && k0 + k < s.nz) potential[((k0 + k) * s.ny + j) * s.nx + i] = sum[k];
}

static void exclude_near(struct lattice s, struct atom a, float *potential)
{
    for (int k = point_below(a.z - EXCLUDED, s.nz); k <= point_below(a.z + EXCLUDED, s.nz); k++)
        for (int j = point_below(a.y - EXCLUDED, s.ny); j <= point_below(a.y + EXCLUDED, s.ny); j++)
            for (int i = point_below(a.x - EXCLUDED, s.nx); i <= point_below(a.x + EXCLUDED, s.nx); i++) {
                float dx = i * SPACING - a.x, dy = j * SPACING - a.y, dz = k * SPACING - a.z;
                // Atoms that share a point all store the same value.
                if (dx * dx + dy * dy + dz * dz < EXCLUDED * EXCLUDED)
                    potential[(k * s.ny + j) * s.nx + i] = 0;
            }
}

static void compute_potential(struct lattice s, int count, const struct atom *given, float *potential)
{
    int bins = bin_at(s, 0, ceil_div(s.ny, COLUMN), 0), *start = allocate(bins + 1, sizeof *start);
    struct atom *atoms = sort_atoms(s, count, given, bins, start);

#pragma hicuda shape atoms[count] start[bins+1] potential[s.nx*s.ny*s.nz]
#pragma hicuda global alloc atoms[*] start[*] copyin
#pragma hicuda global alloc potential[*]
#pragma hicuda kernel fill_bricks thread(BRICK_Y, BRICK_X) \
    tblock(ceil_div(s.nz, BRICK_Z), ceil_div(s.ny, BRICK_Y), ceil_div(s.nx, BRICK_X))
#pragma hicuda loop_partition over_tblock(CYCLIC)
    for (int k0 = 0; k0 < s.nz; k0 += BRICK_Z)
#pragma hicuda loop_partition over_tblock(CYCLIC)
        for (int j0 = 0; j0 < s.ny; j0 += BRICK_Y)
#pragma hicuda loop_partition over_tblock(CYCLIC)
            for (int i0 = 0; i0 < s.nx; i0 += BRICK_X)
#pragma hicuda loop_partition over_thread
                for (int j = 0; j < BRICK_Y; j++)
#pragma hicuda loop_partition over_thread
                    for (int i = 0; i < BRICK_X; i++)
                        fill_line(s, atoms, start, i0, j0, k0, i0 + i, j0 + j, potential);
#pragma hicuda kernel_end

#pragma hicuda kernel exclude
#pragma hicuda loop_partition
    for (int a = 0; a < count; a++) exclude_near(s, atoms[a], potential);
#pragma hicuda kernel_end
#pragma hicuda global copyout potential[*]
#pragma hicuda global free atoms start potential
    free(atoms);
    free(start);
}

int main(int argc, char **argv)
{
    struct arguments args = parse_arguments(argc, argv, "-i ATOMS.pqr -o OUT");
    if (args.input_count != 1 || args.parameter_count) fail_with_usage();
    int count;
    struct atom *atoms = read_atoms(args.inputs[0], &count);
    struct lattice lattice = enclose(count, atoms);
    int points = element_count(element_count(lattice.nx, lattice.ny), lattice.nz);
    float *potential = allocate(points, sizeof *potential);
    compute_potential(lattice, count, atoms, potential);
    write_potential(args.output, lattice, potential);
    free(potential);
    free(atoms);
    return 0;
}
