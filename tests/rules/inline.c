// Helper functions: subscripts, whole inner loops, early returns, and arguments that must be evaluated once.
// opencl: recursion
#include <stdio.h>

enum { MOST = 2048 };
typedef struct { int x, y; } Point;
static int a[MOST], b[MOST], c[MOST];
static Point points[MOST];

static int idx(int i, int j, int n) { return i * n + j; }
static int at(const int *m, int i, int j, int n) { return m[idx(i, j, n)]; }
static int least(int x, int y) { if (x < y) return x; else return y; }
static void add_to(int *sum, int x) { *sum += x; }
static unsigned char low(unsigned char x) { return x + x; }
static int halves(int n) { return n < 2 ? 0 : 1 + halves(n / 2); }
static int next(int *p, int old) { ++*p; return old * 3 + *p; }
static Point flip(Point p) { int x = p.x; p.x = p.y, p.y = x; return p; }

static int dist2(const Point *p, const Point *q)
{
    int dx = p->x - q->x, dy = p->y - q->y;
    return dx * dx + dy * dy;
}

static int search(const int *v, int n, int key)
{
    while (n--)
        if (*v++ == key) return n;
    return -1;
}

static int dot(int n, int k, int x[][k], int y[k][n], int i, int j)
{
    int sum = 0;
    for (int p = 0; p < k; p++) sum += x[i][p] * y[p][j]; // applied: stage
    return sum;
}

static void report(const char *name)
{
    unsigned sum = 0;
    for (int i = 0; i < MOST; i++) sum = sum * 31 + c[i], c[i] = 0;
    printf("%s %u\n", name, sum);
}

static void product(int m, int n, int k)
{
#pragma hicuda kernel product
#pragma hicuda loop_partition
    for (int i = 0; i < m; i++)
#pragma hicuda loop_partition
        for (int j = 0; j < n; j++)
            c[idx(i, j, n)] = dot(n, k, (int (*)[k])a, (int (*)[n])b, i, j); // applied: inline
#pragma hicuda kernel_end
    report("product");
}

typedef struct { int rows, columns, *data; } Matrix;
static int get(Matrix m, int i, int j) { return m.data[idx(i, j, m.columns)]; }
static int *place(const Matrix *m, int i, int j) { return &m->data[i * m->columns + j]; }
static void increase(Matrix *m, int i, int j, int by) { *place(m, i, j) += by; }

static void matrices(Matrix x, Matrix y, Matrix *z)
{
#pragma hicuda global alloc x.data[0:MOST-1] y.data[0:MOST-1] z->data[0:MOST-1] copyin
#pragma hicuda kernel matrices
#pragma hicuda loop_partition
    for (int i = 0; i < z->rows; i++)
        for (int j = 0; j < z->columns; j++)
            for (int p = 0; p < x.columns; p++) // applied: stage
                increase(z, i, j, get(x, i, p) * *place(&y, p, j)); // applied: inline
#pragma hicuda kernel_end
#pragma hicuda global copyout z->data[0:MOST-1]
#pragma hicuda global free x.data y.data z->data
    report("matrices");
}

static void mixed(int m, int n)
{
#pragma hicuda kernel mixed
#pragma hicuda loop_partition
    for (int i = 0; i < m; i++) {
        int sum = halves(i), t = i;
        for (int j = 0; j < least(n, i + 2); j++) // applied: inline
            add_to(&sum, least(at(a, i, j, n), dist2(&points[i], points + j))); // applied: inline
        sum += low(100 + t++);
        sum += next(&t, t); // applied: inline
        if (i % 2 && next(&t, 1) > 9) sum += search(b + i, n, 7); // applied: inline
        Point p = points[i];
        c[i] = sum + flip(p).x * 5 + p.x + t; // applied: inline
    }
#pragma hicuda kernel_end
    report("mixed");
}

int main(void)
{
    static const int sizes[][3] = {{0, 5, 2}, {1, 1, 1}, {3, 2, 9}, {19, 37, 21}};
    for (int i = 0; i < MOST; i++) a[i] = i * 37 % 23, b[i] = i * 11 % 13, points[i] = (Point){i % 5, i % 7};
    for (int s = 0; s < 4; s++) {
        int m = sizes[s][0], n = sizes[s][1], k = sizes[s][2];
        product(m, n, k), matrices((Matrix){m, k, a}, (Matrix){k, n, b}, &(Matrix){m, n, c}), mixed(m, n);
    }
    return 0;
}
