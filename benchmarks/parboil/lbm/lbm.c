// Parboil's lbm: a D3Q19 lattice-Boltzmann flow in a box with obstacles, driven along two of its faces.
//
// One grid is updated in place (the "AA" pattern). An even step leaves each result in its own cell, in the slot of
// the opposite direction. An odd step takes those from the neighbours, and puts its results where it found them,
// which is where they belong. So a cell writes just what it read, and a solid cell, which reflects, changes nothing.
#include <stdlib.h>

#include "parboil.h"

#define DIRECTIONS 19
#define OMEGA 1.95f

enum { FLUID, SOLID, DRIVEN };

// Direction e is opposite to direction 18 - e.
static const int EX[DIRECTIONS] = {0, -1, 0, 1, 0, -1, 0, 1, -1, 0, 1, -1, 0, 1, 0, -1, 0, 1, 0};
static const int EY[DIRECTIONS] = {-1, 0, 0, 0, 1, -1, -1, -1, 0, 0, 0, 1, 1, 1, -1, 0, 0, 0, 1};
static const int EZ[DIRECTIONS] = {-1, -1, -1, -1, -1, 0, 0, 0, 0, 0, 0, 0, 0, 0, 1, 1, 1, 1, 1};

struct box {
    int nx, ny, nz;
};

static int opposite(int e) { return DIRECTIONS - 1 - e; }

static float weight(int e)
{
    int moves = abs(EX[e]) + abs(EY[e]) + abs(EZ[e]);
    return moves == 0 ? 1.0f / 3 : moves == 1 ? 1.0f / 18 : 1.0f / 36;
}

// Without multiplying by 0, which a compiler may not leave out.
static float along(int e, const float u[3])
{
    float sum = -0.0f;
    if (EX[e]) sum += EX[e] * u[0];
    if (EY[e]) sum += EY[e] * u[1];
    if (EZ[e]) sum += EZ[e] * u[2];
    return sum;
}

// Returns the density.
static float find_velocity(const float f[DIRECTIONS], float u[3])
{
    float density = 0;
    u[0] = u[1] = u[2] = 0;
#pragma unroll
    for (int e = 0; e < DIRECTIONS; e++) {
        density += f[e];
        if (EX[e]) u[0] += EX[e] * f[e];
        if (EY[e]) u[1] += EY[e] * f[e];
        if (EZ[e]) u[2] += EZ[e] * f[e];
    }
    float inverse = 1 / density;
    for (int axis = 0; axis < 3; axis++) u[axis] *= inverse;
    return density;
}

// Where a cell's f_e is before an even or an odd step. Each direction has an array of its own.
static int slot(struct box box, int cell, int e, int odd)
{
    int cells = box.nx * box.ny * box.nz;
    return odd ? opposite(e) * cells + cell - (EX[e] + box.nx * (EY[e] + box.ny * EZ[e])) : e * cells + cell;
}

static void update(struct box box, float *grid, int cell, int kind, int odd)
{
    if (kind == SOLID) return;
    float f[DIRECTIONS], u[3];
#pragma unroll
    for (int e = 0; e < DIRECTIONS; e++) f[e] = grid[slot(box, cell, e, odd)];
    float density = find_velocity(f, u);
    if (kind == DRIVEN) u[0] = 0.005f, u[1] = 0.002f, u[2] = 0;
    float still = 1 - 1.5f * (u[0] * u[0] + u[1] * u[1] + u[2] * u[2]);
#pragma unroll
    for (int e = 0; e < DIRECTIONS; e++) {
        float speed = along(e, u), balance = still + speed * (3 + 4.5f * speed);
        grid[slot(box, cell, opposite(e), odd)] = (1 - OMEGA) * f[e] + OMEGA * weight(e) * density * balance;
    }
}

static void simulate(struct box box, const unsigned char *kinds, float *grid, int steps)
{
    int cells = box.nx * box.ny * box.nz;
#pragma hicuda global alloc kinds[0:cells-1] grid[0:DIRECTIONS*cells-1] copyin
#pragma hicuda kernel lbm
    for (int step = 0; step < steps; step++) {
        if (step % 2 == 0) {
#pragma hicuda loop_partition
            for (int cell = 0; cell < cells; cell++) update(box, grid, cell, kinds[cell], 0);
        } else {
            // Backwards, to start with what the cache still holds.
#pragma hicuda loop_partition
            for (int cell = cells - 1; cell >= 0; cell--) update(box, grid, cell, kinds[cell], 1);
        }
    }
#pragma hicuda kernel_end
#pragma hicuda global copyout grid[0:DIRECTIONS*cells-1]
#pragma hicuda global free kinds grid
}

static int is_within(int position, int size, int margin) { return margin <= position && position < size - margin; }

static void end_line(struct file in, struct box box)
{
    if (fgetc(in.stream) != '\n') fail("%s: expected planes of %d lines of %d characters", in.path, box.ny, box.nx);
}

static unsigned char *read_kinds(const char *path, struct box box, int cells)
{
    struct file in = open_input(path);
    unsigned char *kinds = allocate(cells, 1), *row = kinds;
    for (int z = 0; z < box.nz; z++) {
        for (int y = 0; y < box.ny; y++, row += box.nx) {
            read_binary(in, row, box.nx, 1);
            end_line(in, box);
            for (int x = 0; x < box.nx; x++) {
                int inside = is_within(x, box.nx, 1) && is_within(y, box.ny, 1) && is_within(z, box.nz, 1);
                int driven = is_within(x, box.nx, 2) && is_within(y, box.ny, 2) && !is_within(z, box.nz, 2);
                row[x] = !inside || row[x] != '.' ? SOLID : driven ? DRIVEN : FLUID;
            }
        }
        end_line(in, box);
    }
    close_text_input(in);
    return kinds;
}

static void write_velocities(const char *path, struct box box, const float *grid, int odd)
{
    struct file out = open_output(path);
    for (int z = 0, cell = 0; z < box.nz; z++)
        for (int y = 0; y < box.ny; y++)
            for (int x = 0; x < box.nx; x++, cell++) {
                float f[DIRECTIONS], u[3];
                for (int e = 0; e < DIRECTIONS; e++) {
                    int arrives = is_within(x - EX[e], box.nx, 0) && is_within(y - EY[e], box.ny, 0) &&
                                  is_within(z - EZ[e], box.nz, 0);
                    f[e] = arrives ? grid[slot(box, cell, e, odd)] : weight(e);
                }
                find_velocity(f, u);
                fwrite(u, sizeof u, 1, out.stream);
            }
    close_output(out);
}

int main(int argc, char **argv)
{
    struct arguments args = parse_arguments(argc, argv, "-i OBSTACLES -o OUT -- STEPS [NX NY NZ]");
    if (args.input_count != 1 || (args.parameter_count != 1 && args.parameter_count != 4)) fail_with_usage();
    int steps = parse_int(args.parameters[0], "STEPS", 0);
    struct box box = {120, 120, 150};
    if (args.parameter_count == 4) {
        box.nx = parse_int(args.parameters[1], "NX", 1);
        box.ny = parse_int(args.parameters[2], "NY", 1);
        box.nz = parse_int(args.parameters[3], "NZ", 1);
    }
    int cells = element_count(element_count(box.nx, box.ny), box.nz);
    float *grid = allocate(element_count(cells, DIRECTIONS), sizeof *grid);
    unsigned char *kinds = read_kinds(args.inputs[0], box, cells);
    for (int e = 0; e < DIRECTIONS; e++)
        for (int cell = 0; cell < cells; cell++) grid[e * cells + cell] = weight(e);

    simulate(box, kinds, grid, steps);

    write_velocities(args.output, box, grid, steps % 2);
    free(kinds);
    free(grid);
    return 0;
}
