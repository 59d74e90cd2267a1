// Reads a symmetric matrix from Matrix Market text. On any error it prints a message and exits.
#ifndef MATRIX_MARKET_H
#define MATRIX_MARKET_H

#include <limits.h>
#include <stdlib.h>
#include <string.h>

#include "parboil.h"

#define BANNER "%%MatrixMarket matrix coordinate real symmetric"
#define LONGEST_LINE 1024 // the format's limit

struct entry {
    int column;
    float value;
};

// Compressed rows, with both triangles and with the columns of each row in order.
struct matrix {
    int rows;
    int *row_start; // one more than there are rows
    struct entry *entries;
};

struct stored_entry {
    int row;
    struct entry entry;
};

static int is_blank(const char *text) { return !text[strspn(text, " \t\r\n")]; }

static void read_data_line(struct file in, char line[static LONGEST_LINE + 2])
{
    do {
        if (!fgets(line, LONGEST_LINE + 2, in.stream)) fail("%s holds less data than its sizes call for", in.path);
    } while (line[0] == '%' || is_blank(line));
}

// A line at a time, since fscanf is several times slower and the files reach hundreds of megabytes.
static struct stored_entry read_entry(struct file in, int rows, int number)
{
    char line[LONGEST_LINE + 2], *rest, *end;
    read_data_line(in, line);
    long row = strtol(line, &rest, 10), column = strtol(rest, &rest, 10);
    float value = strtof(rest, &end);
    if (end == rest || !is_blank(end) || row < 1 || row > rows || column < 1 || column > rows)
        fail("%s: entry %d is not a row and a column from 1 to %d, then a value", in.path, number, rows);
    return (struct stored_entry){row - 1, {column - 1, value}};
}

static int by_column(const void *one, const void *other)
{
    return ((const struct entry *)one)->column - ((const struct entry *)other)->column;
}

static void sort_row(struct entry *entries, int count)
{
    for (int e = 1; e < count; e++)
        if (entries[e].column < entries[e - 1].column) {
            qsort(entries, count, sizeof *entries, by_column);
            return;
        }
}

static struct matrix mirrored(int rows, const struct stored_entry *stored, int count)
{
    int *start = allocate(rows + 1, sizeof *start), *filled = allocate(rows, sizeof *filled);
    for (const struct stored_entry *s = stored; s < stored + count; s++) {
        start[s->row + 1]++;
        if (s->entry.column != s->row) start[s->entry.column + 1]++;
    }
    for (int row = 0; row < rows; row++) start[row + 1] += start[row];
    struct entry *entries = allocate(start[rows], sizeof *entries);
    for (const struct stored_entry *s = stored; s < stored + count; s++) {
        int row = s->row, column = s->entry.column;
        entries[start[row] + filled[row]++] = s->entry;
        if (column != row) entries[start[column] + filled[column]++] = (struct entry){row, s->entry.value};
    }
    for (int row = 0; row < rows; row++) sort_row(entries + start[row], filled[row]);
    free(filled);
    return (struct matrix){rows, start, entries};
}

static struct matrix read_symmetric_matrix(const char *path)
{
    struct file in = open_input(path);
    char line[LONGEST_LINE + 2];
    if (!fgets(line, sizeof line, in.stream) || strncmp(line, BANNER, strlen(BANNER)) != 0)
        fail("%s does not start with '%s'", path, BANNER);
    read_data_line(in, line);
    long long rows, columns, count;
    if (sscanf(line, "%18lld %18lld %18lld", &rows, &columns, &count) != 3 || rows < 1 || columns != rows || count < 0)
        fail("%s: expected the sizes of a square matrix, as in '100 100 460'", path);
    if (rows > INT_MAX / 2 || count > INT_MAX / 2) fail("%s: the limit is %d rows or entries", path, INT_MAX / 2);

    struct stored_entry *stored = allocate(count, sizeof *stored);
    for (int n = 0; n < count; n++) stored[n] = read_entry(in, rows, n + 1);
    close_text_input(in);
    struct matrix matrix = mirrored(rows, stored, count);
    free(stored);
    return matrix;
}

#endif
