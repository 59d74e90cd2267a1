// To be damaged: each directive and clause, among variables of many kinds.
struct grid { int rows; float *data; unsigned flag : 1; };
enum { N = 32 };
typedef float Real;
float table[4], matrix[N][N];
int twice(int x) { return 2 * x; }
void update(struct grid *g, float *p, float **rows, void *raw, int n, double scale)
{
#pragma hicuda shape p[n] rows[n][N]
#pragma hicuda global alloc p[*] g->data[0:n-1] copyin
#pragma hicuda global alloc matrix[*][1:N-1] clear
#pragma hicuda constant copyin table[*]
#pragma hicuda kernel step tblock((n + 7) / 8, 2) thread(8) nowait
#pragma hicuda loop_partition over_tblock(CYCLIC) over_thread
    for (int i = 0; i < n; i++) {
#pragma hicuda shared alloc p[i-1:i+1] copyin(nobndcheck) p[i]
#pragma hicuda barrier
        g->data[i] = p[i] * table[i % 4] + matrix[1][1];
#pragma hicuda shared copyout p[i] to rows[0][i]
#pragma hicuda shared remove p
    }
#pragma hicuda singular
    matrix[0][1] = scale;
#pragma hicuda singular_end
#pragma hicuda kernel_end
    double sum = 0;
    int bins[N] = {0};
#pragma hicuda kernel gather
#pragma hicuda loop_partition reduction(+: sum) reduction(max: bins[0:N-1])
    for (int i = 0; i < n; i++) {
        sum += p[i];
        if (i > bins[i % N]) bins[i % N] = i;
#pragma hicuda atomic
        matrix[0][2] += twice(i);
    }
#pragma hicuda kernel_end
#pragma hicuda wait
    *p = sum + bins[0];
#pragma hicuda global copyout matrix[0][1:4] to table[*]
#pragma hicuda constant remove table
#pragma hicuda global free p, g->data
}
