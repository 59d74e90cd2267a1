// Thousands of rows in several of the device's buffers, which a kernel reaches through pointers, as copies come and go.
#include <stdio.h>
#include <stdlib.h>

int main(void)
{
    for (int round = 0; round < 4; round++) {
        int rows = round % 2 ? 3000 : 12, length = round % 2 ? 700 : 400000 << round / 2;
        int **matrix = malloc(rows * sizeof *matrix), *ends = malloc(rows * sizeof *ends);
        long total = 0;
        for (int i = 0; i < rows; i++) {
            matrix[i] = calloc(length, sizeof **matrix);
            matrix[i][0] = i, matrix[i][length - 1] = round;
        }
#pragma hicuda shape matrix[rows][length], ends[rows]
#pragma hicuda kernel add_ends tblock(4) thread(16)
#pragma hicuda loop_partition over_tblock over_thread
        for (int i = 0; i < rows; i++) ends[i] = matrix[i][1] = matrix[i][0] * 3 + matrix[i][length - 1];
#pragma hicuda kernel_end
        for (int i = 0; i < rows; i++) total += ends[i] + matrix[i][1], free(matrix[i]);
        printf("%ld\n", total);
        free(matrix), free(ends);
    }
    return 0;
}
