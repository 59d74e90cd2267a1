// Streams and stencils, at every alignment and with rows that fill no vector.
#include <string.h>

#include "arrays.h"

static void derived(int n, float *restrict a, float *restrict b);

static void axpy(int n, int from, int shift, int in_place)
{
    ARRAY(float, x, n + 4, 3);
    ARRAY(float, y, n + 4, 5);
    float *source = in_place ? y : x + shift;
#pragma hicuda shape x_block[x_length] y_block[y_length]
#pragma hicuda kernel axpy // runs: vectors boxes
#pragma hicuda loop_partition // applied: vectorise // applied: coarsen // applied: restrict
    for (int i = from; i < n; i++) y[i] += 2 * source[i];
#pragma hicuda kernel_end
    SHOW(y);
    if (in_place && n) derived(n, x, y);
    SHOW(y);
}

static void derived(int n, float *restrict a, float *restrict b)
{
    float *alias = a;
#pragma hicuda shape a[n] b[n]
#pragma hicuda kernel derived
#pragma hicuda loop_partition
    for (int i = 0; i < n; i++) {
        a[i] = i;
        b[i] = alias[i];
    }
#pragma hicuda kernel_end
}

static void widths(unsigned n)
{
    ARRAY(unsigned char, bytes, n, 3);
    ARRAY(short, halves, n, 5);
    ARRAY(double, wide, n, 7);
#pragma hicuda shape bytes_block[bytes_length] halves_block[halves_length] wide_block[wide_length]
#pragma hicuda kernel widen // runs: vectors
#pragma hicuda loop_partition // applied: vectorise
    for (unsigned i = 1; i < n; i++) wide[i] = bytes[i - 1] * 3 + halves[i] - bytes[i];
#pragma hicuda kernel_end
#pragma hicuda kernel count_bytes // runs: vectors
#pragma hicuda loop_partition // applied: vectorise
    for (size_t i = 0; i < n; i++) bytes[i]++;
#pragma hicuda kernel_end
#pragma hicuda kernel backwards // runs: boxes
#pragma hicuda loop_partition // refused: vectorise
    for (long i = n - 1L; i >= 0; i -= 2) {
        if (bytes[i] == 3) continue;
        halves[i] = bytes[i] + i;
    }
#pragma hicuda kernel_end
#pragma hicuda kernel read_again // runs: boxes
#pragma hicuda loop_partition // refused: vectorise
    for (unsigned i = 0; i < n; i++) {
        wide[i] += bytes[i];
        halves[i] += wide[i];
    }
#pragma hicuda kernel_end
    SHOW(bytes);
    SHOW(halves);
    SHOW(wide);
}

// With most neighbours shared along two loops, a box spreads along both.
static void cubes(int nz, int ny, int nx)
{
    ARRAY(float, in, nz * ny * nx, 3);
    ARRAY(float, out, nz * ny * nx, 5);
    ARRAY(double, wide, nz * ny * nx, 7);
#pragma hicuda shape in_block[in_length] out_block[out_length] wide_block[wide_length]
#pragma hicuda kernel rounded_cube // runs: vectors boxes
#pragma hicuda loop_partition // applied: march
    for (int z = 1; z < nz - 1; z++)
#pragma hicuda loop_partition // applied: march
        for (int y = ny - 2; y > 0; y--)
#pragma hicuda loop_partition
            for (int x = 1; x < nx - 1; x++) {
                const float *at = &in[(z * ny + y) * nx + x];
                float sum = 0;
                for (int u = -1; u < 2; u++)
                    for (int v = -1; v < 2; v++) sum += (u + 3 * v) * at[(u * ny + v) * nx];
                for (int w = -1; w < 2; w += 2)
                    sum += at[w] + 2 * at[w - nx] + 3 * at[w + nx] - at[w - nx * ny] + 5 * at[w + nx * ny];
                out[(z * ny + y) * nx + x] = sum;
            }
#pragma hicuda kernel_end
    SHOW(out);
#pragma hicuda kernel two_results // runs: boxes
#pragma hicuda loop_partition // applied: march // refused: vectorise
    for (int z = 2; z < nz; z++)
#pragma hicuda loop_partition // applied: march
        for (int y = 2; y < ny; y++)
#pragma hicuda loop_partition // applied: coalesce
            for (int x = nx - 1; x >= 0; x--) {
                int at = (z * ny + y) * nx + x;
                double face = 0;
                for (int u = 0; u < 3; u++)
                    for (int v = 0; v < 3; v++) face += (3 * u + v + 1) * out[at - (u * ny + v) * nx];
                wide[at] = face + z;
                in[at] = face - y * x;
            }
#pragma hicuda kernel_end
    SHOW(in);
    SHOW(out);
    SHOW(wide);
}

static void stencil(int nz, int ny, int nx)
{
    ARRAY(float, in, nz * ny * nx, 3);
    ARRAY(float, out, nz * ny * nx, 5);
#pragma hicuda shape in_block[in_length] out_block[out_length]
#pragma hicuda kernel seven_points // runs: vectors boxes
#pragma hicuda loop_partition // applied: coalesce // applied: vectorise
    for (int x = 1; x < nx - 1; x++)
#pragma hicuda loop_partition // applied: march
        for (int z = 1; z < nz - 1; z++) {
            const float *plane = in + z * ny * nx;
#pragma hicuda loop_partition
            for (int y = 1; y <= ny - 2; y++) {
                int at = y * nx + x;
                out[z * ny * nx + at] = plane[at - 1] + 2 * plane[at + 1] + 3 * plane[at - nx] + 4 * plane[at + nx]
                                        + 5 * plane[at - nx * ny] + 6 * plane[at + nx * ny] - x * plane[at];
            }
        }
#pragma hicuda kernel_end
    SHOW(out);
}

static void wrapped(int rows, int columns)
{
    ARRAY(int, a, rows * columns, 3);
    ARRAY(int, b, rows * columns, 5);
    ARRAY(int, weight, rows, 7);
    int i, j;
#pragma hicuda shape a_block[a_length] b_block[b_length] weight_block[weight_length]
#pragma hicuda kernel wrapped // runs: vectors boxes
#pragma hicuda loop_partition // applied: march
    for (i = rows - 1; i > 0; i--)
#pragma hicuda loop_partition
        for (j = 0; j < columns; j++)
            b[i * columns + j] = weight[i] * a[i * columns + j] - a[(i - 1) * columns + j]
                                 + weight[(j + 1) % rows] * weight[i / 2];
#pragma hicuda kernel_end
    SHOW(b);
}

// Narrow lanes without an iteration work too, unless that could fail.
static void cells(int rows, int columns)
{
    ARRAY(unsigned char, a, rows * columns, 3);
    ARRAY(short, b, rows * columns, 5);
#pragma hicuda shape a_block[a_length] b_block[b_length]
#pragma hicuda kernel cells // runs: vectors boxes
#pragma hicuda loop_partition // applied: vectorise
    for (int i = 1; i < rows; i++)
#pragma hicuda loop_partition
        for (int j = 1; j < columns - 2; j++) {
            int sum = a[(i - 1) * columns + j + 2] + a[i * columns + j - 1] + a[i * columns + j];
            if (sum > 20) sum /= 3;
            b[i * columns + j] += sum % 5 || a[j + columns * i];
        }
#pragma hicuda loop_partition
    for (int at = 3; at < rows * columns; at++) b[at] += 1000 / (at - 2) + b[at] / (a[at] + 1);
#pragma hicuda loop_partition
    for (int at = 0; at < rows * columns; at++) a[at] += 200;
#pragma hicuda loop_partition
    for (int at = 1; at < rows * columns; at++) b[at] += "0123456789abc"[a[at] - 200u];
#pragma hicuda loop_partition
    for (int at = 1; at < rows * columns; at++) b[at] += strlen("0123456789abc" + (a[at] - 200u));
#pragma hicuda kernel_end
    SHOW(b);
}

// Null pointers show any load that the conditions forbid.
static void edges(int rows, int columns, const float *none)
{
    ARRAY(float, a, rows * columns, 3);
    ARRAY(float, b, rows * columns, 5);
#pragma hicuda shape a_block[a_length] b_block[b_length]
#pragma hicuda kernel padded // runs: vectors boxes
#pragma hicuda loop_partition // applied: march
    for (int i = 0; i != rows; i++)
#pragma hicuda loop_partition
        for (int j = 0; j < columns; j++) {
            int at = i * columns + j;
            float sum = (j > 0 ? a[at - 1] : 0) + 2 * (j + 1 < columns && a[at + 1] > 3);
            if (i > 0) sum += 3 * a[at - columns];
            if (i == rows - 1) sum += a[at];
            else sum += 4 * a[at + columns];
            if (rows < 0) sum += none[at];
            b[at] += sum;
        }
#pragma hicuda kernel_end
#pragma hicuda kernel interior // runs: boxes
#pragma hicuda loop_partition
    for (int i = 0; i < rows; i++)
#pragma hicuda loop_partition
        for (int j = 0; j < columns; j++) {
            if (i == 0 || j == columns - 1) continue;
            a[i * columns + j] = b[(i - 1) * columns + j + 1] + b[i * columns + j + 1];
            if (j < columns) continue;
            a[i * columns + j] += none[j];
        }
#pragma hicuda kernel_end
    SHOW(a);
    SHOW(b);
}

// Addresses that wrap, or that cannot be worked out for an iteration past the end.
static void addresses(int n)
{
    ARRAY(float, a, 300, 3);
    ARRAY(float, b, 300, 5);
    const unsigned half = 0x80000000u;
    const float *middle = a + 31;
    float *odd = b + 1;
#pragma hicuda shape a_block[a_length] b_block[b_length]
#pragma hicuda kernel awkward // runs: vectors
#pragma hicuda loop_partition
    for (int i = 0; i < n; i++) {
        unsigned before = i - 1;
        b[i] += (before < n ? a[before] : 0) + a[n / (n - i)];
    }
#pragma hicuda loop_partition
    for (unsigned i = half; i < half + n; i++) b[i - half] += a[i + 0x80000000u] + a[i - 0x7fffffffu];
#pragma hicuda loop_partition
    for (signed char i = -19; i < n; i++) b[i + 19] += a[(unsigned char)i] + 2 * middle[i];
#pragma hicuda loop_partition
    for (unsigned char i = 250; i != n; i++) odd[i] += 1;
#pragma hicuda kernel_end
    SHOW(b);
}

int main(void)
{
    addresses(21);
    static const int lengths[] = {0, 1, 2, 3, 4, 5, 17, 1023, 1024, 4101};
    for (int n = 0; n < COUNT(lengths); n++) {
        for (int from = 0; from < 4; from++) {
            axpy(lengths[n], from, 0, 0);
            axpy(lengths[n], from, 1, 0);
        }
        axpy(lengths[n], 0, 0, 1);
        widths(lengths[n]);
    }
    static const int sides[] = {0, 2, 3, 4, 7, 12, 21};
    for (int z = 0; z < COUNT(sides); z++)
        for (int x = 0; x < COUNT(sides); x++) {
            stencil(sides[z], sides[(z + x) % COUNT(sides)], sides[x]);
            cubes(sides[z], sides[(z + x) % COUNT(sides)], sides[x]);
            wrapped(sides[z], sides[x]);
            edges(sides[z], sides[x], NULL);
        }
    cells(0, 16), cells(2, 4), cells(7, 48), cells(6, 37);
    stencil(11, 13, 300);
    stencil(6, 70, 133);
    cubes(7, 9, 140);
    cubes(9, 8, 133);
    return 0;
}
