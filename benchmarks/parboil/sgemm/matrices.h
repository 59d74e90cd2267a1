// The command line and the files of sgemm, for all its variants.
#include <stdlib.h>

#include "parboil.h"

// C = alpha A B + beta C in column-major order, with B given transposed.
typedef void product(int m, int n, int k, float alpha, const float *a, const float *bt, float beta, float *c);

// A variant without edge cases has its matrices padded with zeros to whole tiles.
struct matrix {
    int rows, columns;
    int padded_rows, padded_columns;
    float *values;
};

static struct matrix new_matrix(int rows, int columns, int row_multiple, int column_multiple)
{
    struct matrix x = {rows, columns, 0, 0, NULL};
    x.padded_rows = element_count(ceil_div(rows, row_multiple), row_multiple);
    x.padded_columns = element_count(ceil_div(columns, column_multiple), column_multiple);
    x.values = (float *)allocate(element_count(x.padded_rows, x.padded_columns), sizeof *x.values);
    return x;
}

static struct matrix read_matrix(const char *path, int row_multiple, int column_multiple)
{
    struct file in = open_input(path);
    int rows = read_text_int(in);
    int columns = read_text_int(in);
    if (rows < 1 || columns < 1) fail("%s: a matrix cannot be %d x %d", path, rows, columns);
    struct matrix x = new_matrix(rows, columns, row_multiple, column_multiple);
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
        for (int i = 0; i < x.rows; i++) write_text_float(out, x.values[j * x.padded_rows + i]);
    fputc('\n', out.stream);
    close_output(out);
}

// The product gets an m and an n that are multiples of `tile`, and a k that is one of `depth`.
static int run(int argc, char **argv, product *multiply, int tile, int depth)
{
    struct arguments args = parse_arguments(argc, argv, "-i A,B,Bt -o C");
    if (args.input_count != 3 || args.parameter_count != 0) fail_with_usage();

    // As in Parboil, B is named but only its transpose is read.
    struct matrix a = read_matrix(args.inputs[0], tile, depth);
    struct matrix bt = read_matrix(args.inputs[2], tile, depth);
    if (a.columns != bt.columns) fail("A has %d columns but Bt has %d", a.columns, bt.columns);
    struct matrix c = new_matrix(a.rows, bt.rows, tile, tile);

    multiply(a.padded_rows, bt.padded_rows, a.padded_columns, 1.0f, a.values, bt.values, 0.0f, c.values);

    write_matrix(args.output, c);
    free(a.values);
    free(bt.values);
    free(c.values);
    return 0;
}
