// Names that C++, CUDA or their headers also use, in kernels that share their callees.
#include <stdio.h>

#define N 8

typedef struct { float x, y, z, w; } float4;
typedef struct dim3 { int class, class_, new, EOF_, BUFSIZ_; } dim3;
struct template { int template, stdin_, isalpha_l; struct template *this; };
enum { false, true, M_E };
typedef int bool, half, wchar_t;

static int y0 = 2, j1[N], I = 3, threadIdx = 4, INT_MAX = 5, NULL_ = 6, std = 7, größe = 8;

static int min(int a, int b) { return a < b ? a + 100 : b + 100; }
static float max(float a, float b) { return a > b ? -a : -b; }
static float norm(float4 v) { return v.x + v.w; }
static float4 make_float4(float x) { return (float4){x, 0, 0, 2 * x}; }
static int round(int x) { return x + 10; }
static int _tolower(int _Upper, int $dollar) { return _Upper - $dollar; }
static int template(struct template template) { return template.template + template.isalpha_l; }
static int atomicAdd(int *operator, int delete) { return *operator + delete + I; }
static int sum(const int *from) { return from[0] + from[1]; }
static int scaled(int x) { return x * y0; }

int main(void)
{
    int out[N], memcpy = 1, blockIdx = 2, sqrt = 3, CLOCK_REALTIME = 4, and = 5, hicupy = 6;
#pragma hicuda kernel min tblock(2) thread(4)
#pragma hicuda loop_partition over_tblock over_thread
    for (int this = 0; this < N; this++) {
        dim3 gridDim = {this, 1, 2};
        bool not = true + M_E;
        half size_t = __builtin_sqrt(16.0 * this * this);
        if (this == 3) goto RAND_MAX;
        not += gridDim.class * 2 + gridDim.class_ + gridDim.new;
    RAND_MAX:
        j1[this] = min(this, 3) + max(this, 2) + norm(make_float4(this)) + round(this) + not + size_t + scaled(sqrt);
    }
#pragma hicuda kernel_end
    y0 = 9;
#pragma hicuda kernel class tblock(2) thread(4)
#pragma hicuda loop_partition over_tblock over_thread
    for (int i = 0; i < N; i++) {
        int pair[2] = {i, j1[i]};
        out[i] = template((struct template){i, 0, 2}) + atomicAdd(&j1[i], memcpy) + _tolower(blockIdx, i) + sum(pair);
        out[i] += threadIdx + INT_MAX + NULL_ + std + größe + CLOCK_REALTIME + and + hicupy + min(i, 5) + scaled(i);
    }
#pragma hicuda kernel_end
#pragma hicuda kernel main tblock(1) thread(4)
#pragma hicuda loop_partition over_thread
    for (int i = 0; i < N; i += 2) out[i] += sum(j1 + i) + scaled(1);
#pragma hicuda kernel_end
    for (int i = 0; i < N; i++) printf("%d %d\n", j1[i], out[i]);
    return 0;
}
