// Parboil's spmv: the product of a sparse symmetric matrix and a vector, 50 times over.
#include <stdint.h>
#include <stdlib.h>

#include "matrix_market.h"
#include "parboil.h"

#define PRODUCTS 50
#define RUN 4

// Compressed rows of 1 x RUN blocks, which start at any column and are filled up with zeros. The entries of a
// mesh's matrix come in runs, so this takes fewer bytes and fewer loads than a column number for each.
struct block {
    _Alignas(RUN * sizeof(float)) float value[RUN];
};

struct blocked_matrix {
    int rows;
    int *row_start; // one more than there are rows
    int *column;    // of each block's first value
    struct block *blocks;
};

// `x` has RUN - 1 zeros after its end.
static void multiply(struct blocked_matrix a, const float *x, float *y)
{
    int rows = a.rows;
#pragma hicuda global alloc a.column[0:a.row_start[rows]-1] a.blocks[0:a.row_start[rows]-1] copyin
#pragma hicuda global alloc a.row_start[0:rows] x[0:rows+RUN-2] copyin
#pragma hicuda global alloc y[0:rows-1]
#pragma hicuda kernel spmv
    for (int product = 0; product < PRODUCTS; product++)
#pragma hicuda loop_partition
        for (int row = 0; row < rows; row++) {
            float sum = 0;
#pragma hicuda loop_partition reduction(+: sum)
            for (int b = a.row_start[row]; b < a.row_start[row + 1]; b++) {
                struct block block = a.blocks[b];
                const float *part = x + a.column[b];
                for (int k = 0; k < RUN; k++) sum += block.value[k] * part[k];
            }
            y[row] = sum;
        }
#pragma hicuda kernel_end
#pragma hicuda global copyout y[0:rows-1]
#pragma hicuda global free a.row_start a.column a.blocks x y
}

// Returns the number of blocks. With no room for them yet, it only counts.
static int fill_blocks(struct matrix m, struct blocked_matrix a)
{
    int count = 0;
    for (int row = 0; row < m.rows; row++) {
        int first = -RUN;
        for (int e = m.row_start[row]; e < m.row_start[row + 1]; e++) {
            struct entry entry = m.entries[e];
            if (entry.column - RUN >= first) {
                first = entry.column;
                if (a.blocks) {
                    a.column[count] = first;
                    a.blocks[count] = (struct block){{0}};
                }
                count++;
            }
            if (a.blocks) a.blocks[count - 1].value[entry.column - first] += entry.value;
        }
        a.row_start[row + 1] = count;
    }
    return count;
}

static struct blocked_matrix in_blocks(struct matrix m)
{
    struct blocked_matrix a = {m.rows, allocate(m.rows + 1, sizeof *a.row_start), NULL, NULL};
    int count = fill_blocks(m, a);
    a.column = allocate(count, sizeof *a.column);
    a.blocks = allocate(count, sizeof *a.blocks);
    fill_blocks(m, a);
    return a;
}

int main(int argc, char **argv)
{
    struct arguments args = parse_arguments(argc, argv, "-i MATRIX,VECTOR -o OUT");
    if (args.input_count != 2 || args.parameter_count) fail_with_usage();

    struct matrix matrix = read_symmetric_matrix(args.inputs[0]);
    uint32_t rows = matrix.rows;
    struct blocked_matrix a = in_blocks(matrix);
    free(matrix.row_start);
    free(matrix.entries);

    float *x = allocate(rows + RUN - 1, sizeof *x), *y = allocate(rows, sizeof *y);
    struct file in = open_input(args.inputs[1]);
    read_binary(in, x, rows, sizeof *x);
    close_binary_input(in);

    multiply(a, x, y);

    struct file out = open_output(args.output);
    fwrite(&rows, sizeof rows, 1, out.stream);
    fwrite(y, sizeof *y, rows, out.stream);
    close_output(out);
    free(a.row_start);
    free(a.column);
    free(a.blocks);
    free(x);
    free(y);
    return 0;
}
