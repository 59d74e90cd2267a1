// Variably modified types: parameters, pointers and typedefs.
#include "show.h"

static int trace(int n, int m[n][n]);
static int corner(int, int, int [*][*]);
static int corner(int rows, int columns, int m[rows][columns]) { return m[rows - 1][columns - 1]; }
static int first(const int v[static const restrict 2]) { return v[0] + v[1] + sizeof(&v[0]); }
static int deep(int a, int b, int box[][a][2][b]) { return box[1][a - 1][1][b - 1] + sizeof box[0] + sizeof **box; }

static int trace(int n, int m[n][n])
{
    int sum = 0;
    while (n--) sum += m[n][n];
    return sum;
}

static void checks(Shown *shown, int i)
{
    int flat[96], width = i + 2, calls = 0;
    for (int n = 0; n < 96; n++) flat[n] = n * n;
    typedef int Row[width];
    Row *rows = (Row *)flat, *cursor = rows;
    int (*square)[width][width] = (void *)flat, (*both[2])[width] = {rows, rows + 2};
    int (*once)[++calls + 1] = (void *)flat;
    width = 1;
    SHOW(rows[2][1]); SHOW(sizeof(Row)); SHOW(sizeof *square); SHOW((*square)[1][1]); SHOW(square[1][1][0]);
    SHOW(**++cursor); SHOW((*cursor++)[1]); SHOW(cursor - rows); SHOW(**(cursor -= 1)); SHOW(*1[cursor]);
    SHOW(both[1][1][1]); SHOW(once[3][1] + calls); SHOW(&rows[3] > cursor); SHOW((i ? rows : cursor)[1][0]);
    SHOW(trace(i + 2, rows)); SHOW(corner(2, i + 2, *square)); SHOW(corner(4, 3, (int (*)[3])flat));
    SHOW(first(flat + i)); SHOW(deep(2, i + 1, (void *)flat)); SHOW(sizeof(int[i + 1][3]));
    SHOW(((int (*)[i + 3])flat)[2][1]); SHOW(((int (*)[i + 1][width + 1])flat)[2][i][1]);
    SHOW(**((int (*)[i + 3])flat + 2)); SHOW(first(((int (*)[i + 3])flat)[1])); SHOW(trace(i + 1, (int (*)[i + 1])flat));
    for (Row *row = rows; row < rows + 2; row++) SHOW((*row)[1]);
}
