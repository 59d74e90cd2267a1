// Functions are looked into, and the members of a struct are told apart.
#include <math.h>
#include <stdio.h>
#include <stdlib.h>

#define N 300

struct particle {
    double at[2], speed;
    int hits;
};

struct matrix {
    int rows, columns;
    long total;
    int *data;
};

static struct particle particles[N];
static int table[16], calls;

static int looked_up(int key) { return table[key & 15]; }
static int counted(int key) { return key + calls++; }
static int factorial(int n) { return n < 2 ? 1 : n * factorial(n - 1); }
static int *cell(const struct matrix *m, int i, int j) { return &m->data[i * m->columns + j]; }

static void move(struct particle *p, double dt)
{
    for (int axis = 0; axis < 2; axis++) p->at[axis] += p->speed * dt;
    if (p->at[0] > 40) p->hits++;
}

static int dot(const int *a, const int *b, int n)
{
    int sum = 0;
    for (int k = 0; k < n; k++) sum += a[k] * b[k];
    return sum;
}

static void scale(int n, int m, int grid[n][m], int by)
{
    for (int i = 0; i < n; i++)                       // divided
        for (int j = 0; j < m; j++) grid[i][j] *= by; // divided
}

static void fill(struct matrix *m)
{
#pragma hicuda kernel fill auto
    for (int i = 0; i < m->rows; i++)          // divided
        for (int j = 0; j < m->columns; j++) { // divided
            *cell(m, i, j) = looked_up(i + j) + factorial(j % 5);
            m->total += i;
        }
#pragma hicuda kernel_end
}

int main(void)
{
    struct matrix m = {20, 30, 1, malloc(600 * sizeof(int))};
    int products[20], *rows[2] = {m.data, m.data + 30}, side = 20;
    for (int i = 0; i < 16; i++) table[i] = i * i % 7;
    for (int i = 0; i < N; i++) particles[i] = (struct particle){{i % 50, 1}, i % 4, 0};
    fill(&m);
#pragma hicuda kernel with_calls auto
    for (int i = 0; i < N; i++) move(&particles[i], 0.5);                              // divided
    for (int i = 1; i < N; i++) particles[i].speed = floor(sqrt(particles[i - 1].at[0])); // divided
    for (int i = 0; i < 20; i++) products[i] = dot(m.data + 30 * i, m.data, 30);       // divided
    for (int i = 0; i < 20; i++) products[i] += counted(i);                            // sequential: 'calls'
    for (int i = 0; i < 20; i++) products[i] += rand() % 2;                            // sequential: 'rand'
    for (int i = 0; i < 2; i++) rows[i][i] += products[i];                             // sequential: pointer
    scale(side, 30, (int(*)[30])m.data, 3);
#pragma hicuda kernel_end
    long sum = 0;
    for (int i = 0; i < N; i++) sum += particles[i].hits + (long)(particles[i].speed + 2 * particles[i].at[1]) * i;
    for (int i = 0; i < 600; i++) sum += (long)m.data[i] * i + products[i % 20];
    printf("%ld %ld %d\n", sum, m.total, calls);
    free(m.data);
    return 0;
}
// opencl: recursion
