// Parboil's sgemm: C = alpha A B + beta C in column-major order, with B given transposed.
#include <stdlib.h>

#include "parboil.h"

#define THREADS 16               // a block is THREADS x THREADS
#define RESULTS 8                // a thread holds RESULTS x RESULTS elements of C
#define TILE (THREADS * RESULTS) // a block's share of C is TILE x TILE
#define DEPTH 16                 // columns of A and Bt in shared memory at a time

// Where in the tile thread t has its r-th row or column. Runs of four allow 16-byte loads from shared
// memory, and interleaving the threads' runs keeps those loads free of bank conflicts.
#define PLACE(t, r) ((r) / 4 * (4 * THREADS) + 4 * (t) + (r) % 4)

// Padded with zeros to whole tiles, so that the kernel needs no edge cases.
struct matrix {
    int rows, columns;
    int padded_rows, padded_columns;
    float *values;
};

// m and n are multiples of TILE, and k of DEPTH.
static void sgemm(int m, int n, int k, float alpha, const float *a, const float *bt, float beta, float *c)
{
#pragma hicuda shape a[k][m] bt[k][n] c[n][m]
#pragma hicuda global alloc a[*][*] bt[*][*] c[*][*] copyin
#pragma hicuda kernel sgemm_tiles tblock(n / TILE, m / TILE) thread(THREADS, THREADS)
#pragma hicuda loop_partition over_tblock
    for (int j0 = 0; j0 < n; j0 += TILE)
#pragma hicuda loop_partition over_tblock
        for (int i0 = 0; i0 < m; i0 += TILE)
#pragma hicuda loop_partition over_thread
            for (int tj = 0; tj < THREADS; tj++)
#pragma hicuda loop_partition over_thread
                for (int ti = 0; ti < THREADS; ti++) {
                    float sum[RESULTS][RESULTS] = {{0}};
                    for (int p0 = 0; p0 < k; p0 += DEPTH) {
#pragma hicuda shared alloc a[p0:p0+DEPTH-1][i0:i0+TILE-1] copyin(nobndcheck)
#pragma hicuda shared alloc bt[p0:p0+DEPTH-1][j0:j0+TILE-1] copyin(nobndcheck)
#pragma hicuda barrier
#pragma unroll
                        for (int p = 0; p < DEPTH; p++)
#pragma unroll
                            for (int s = 0; s < RESULTS; s++)
#pragma unroll
                                for (int r = 0; r < RESULTS; r++)
                                    sum[s][r] += a[(p0 + p) * m + i0 + PLACE(ti, r)] *
                                                 bt[(p0 + p) * n + j0 + PLACE(tj, s)];
#pragma hicuda barrier
#pragma hicuda shared remove a bt
                    }
#pragma unroll
                    for (int s = 0; s < RESULTS; s++)
#pragma unroll
                        for (int r = 0; r < RESULTS; r++) {
                            int i = i0 + PLACE(ti, r), j = j0 + PLACE(tj, s);
                            c[j * m + i] = alpha * sum[s][r] + beta * c[j * m + i];
                        }
                }
#pragma hicuda kernel_end
#pragma hicuda global copyout c[*][*]
#pragma hicuda global free a bt c
}

static struct matrix new_matrix(int rows, int columns, int column_multiple)
{
    struct matrix x = {rows, columns, 0, 0, NULL};
    x.padded_rows = element_count(ceil_div(rows, TILE), TILE);
    x.padded_columns = element_count(ceil_div(columns, column_multiple), column_multiple);
    x.values = allocate(element_count(x.padded_rows, x.padded_columns), sizeof *x.values);
    return x;
}

static struct matrix read_matrix(const char *path)
{
    struct file in = open_input(path);
    int rows = read_text_int(in);
    int columns = read_text_int(in);
    if (rows < 1 || columns < 1) fail("%s: a matrix cannot be %d x %d", path, rows, columns);
    struct matrix x = new_matrix(rows, columns, DEPTH);
    for (int j = 0; j < columns; j++)
        for (int i = 0; i < rows; i++) x.values[j * x.padded_rows + i] = read_text_float(in);
    close_text_input(in);
    return x;
}

static void write_matrix(const char *path, struct matrix x)
{
    struct file out = open_output(path);
    fprintf(out.stream, "%d %d ", x.rows, x.columns);
    for (int j = 0; j < x.columns; j++)
        for (int i = 0; i < x.rows; i++) fprintf(out.stream, "%g ", x.values[j * x.padded_rows + i]);
    fputc('\n', out.stream);
    close_output(out);
}

int main(int argc, char **argv)
{
    struct arguments args = parse_arguments(argc, argv, "-i A,B,Bt -o C");
    if (args.input_count != 3 || args.parameter_count != 0) fail_with_usage();

    // As in Parboil, B is named but only its transpose is read.
    struct matrix a = read_matrix(args.inputs[0]);
    struct matrix bt = read_matrix(args.inputs[2]);
    if (a.columns != bt.columns) fail("A has %d columns but Bt has %d", a.columns, bt.columns);
    struct matrix c = new_matrix(a.rows, bt.rows, TILE);

    sgemm(a.padded_rows, bt.padded_rows, a.padded_columns, 1.0f, a.values, bt.values, 0.0f, c.values);

    write_matrix(args.output, c);
    free(a.values);
    free(bt.values);
    free(c.values);
    return 0;
}
