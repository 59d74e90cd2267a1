// Iterations that each fill a struct of their own. Only a GPU's warps really exchange the members.
// opencl: warps
#include "arrays.h"

typedef struct { float x, y, z, u, v, w, mass; } Particle;
typedef struct { double place[3]; int kind, age; double weight; } Sample;
typedef struct { float part[16]; } Matrix;
typedef struct { float part[5]; } Quintet;

static void structs(int n, int skip, float *a, float *b, double *c)
{
    Particle *particles = (Particle *)a + skip;
    Quintet *from = (Quintet *)a + skip, *to = (Quintet *)b;
    Matrix *in = (Matrix *)(a + skip), *out = (Matrix *)b;
    Sample *samples = (Sample *)c;
#pragma hicuda kernel drift // runs: boxes
#pragma hicuda loop_partition // applied: exchange
    for (int i = 0; i < n; i++) {
        Particle *p = &particles[i];
        float before = p->y;
        p->u += p->mass;
        p->x += p->u;
        if (p->x > 9) p->u = -p->u;
        p->y = p->x + p->w;
        p->w = before + p->u;
    }
#pragma hicuda kernel_end
#pragma hicuda kernel whole // runs: boxes vectors
#pragma hicuda loop_partition // applied: exchange
    for (int i = 0; i < n; i++) {
        Matrix m = in[i];
        m.part[7] += m.part[12];
        out[i] = m;
    }
#pragma hicuda loop_partition // applied: exchange
    for (int i = n / 2; i < n; i++) to[i] = from[n - 1 - i];
#pragma hicuda kernel_end
#pragma hicuda kernel made // runs: boxes
#pragma hicuda loop_partition // applied: exchange
    for (int i = 0; i < n; i++) {
        for (int k = 0; k < 3; k++) samples[i].place[k] = i % 7 + k;
        samples[i].kind = i % 5;
        samples[i].age = samples[i].kind + 1;
    }
#pragma hicuda kernel_end
}

static void packed(int n, const float *a, float *b)
{
    Quintet *to = (Quintet *)b;
#pragma hicuda kernel packed // runs: boxes
#pragma hicuda loop_partition // applied: exchange // refused: vectorise
    for (int i = 0; i < n; i++)
        for (int k = 0; k < 5; k++) to[i].part[k] += a[k * n + i];
#pragma hicuda kernel_end
}

// A warp spans several rows when they are short.
static void rows(int m, int n, const float *a, float *b)
{
#pragma hicuda kernel rows
#pragma hicuda loop_partition // applied: exchange
    for (int i = 0; i < m; i++)
#pragma hicuda loop_partition
        for (int j = 0; j < n; j++) {
            float *cell = &b[6 * (i * (n + 1) + j)];
            cell[0] = a[i * n + j], cell[1] = i, cell[2] = j, cell[5] = cell[3];
            cell[4] += cell[0];
        }
#pragma hicuda kernel_end
}

int main(void)
{
    static const int sizes[][2] = {{0, 0}, {1, 1}, {31, 0}, {64, 0}, {1000, 0}, {1037, 1}};
    for (int s = 0; s < COUNT(sizes); s++) {
        int n = sizes[s][0];
        ARRAY(float, a, 16 * n + 16, 1);
        ARRAY(float, b, 16 * n, 2);
        ARRAY(double, c, 5 * n, 3);
#pragma hicuda global alloc a_block[0:a_length-1] b_block[0:b_length-1] c_block[0:c_length-1] copyin
        structs(n, sizes[s][1], a, b, c), packed(n, a, b + 5 * n), rows(n / 8, 7, a, b + 8 * n), rows(n / 100, 99, a, b + n);
#pragma hicuda global copyout a_block[0:a_length-1] b_block[0:b_length-1] c_block[0:c_length-1]
#pragma hicuda global free a_block b_block c_block
        for (int i = 0; i < n; i++) c[5 * i + 3] = ((Sample *)c)[i].kind + 8 * ((Sample *)c)[i].age;
        SHOW(a);
        SHOW(b);
        SHOW(c);
    }
    return 0;
}
