// A struct whose members each gather a sum is no variable that a reduction can name.
#include <stdio.h>

enum { N = 100 };
typedef struct { long x, y; } Vector;
static long place[N];
static Vector force[N];

int main(void)
{
    Vector sum;
    for (int i = 0; i < N; i++) place[i] = i * i % 17;
#pragma hicuda kernel forces auto
    for (int i = 0; i < N; i++) { // divided
        sum = (Vector){0, 0};
        for (int j = 0; j < N; j++) { sum.x += place[i] - place[j]; sum.y += place[j]; }
        force[i] = sum;
    }
    for (int i = 0; i < 3; i++) {
        sum.x = sum.y = 0;
        for (int j = 0; j < N; j++) { sum.x += force[j].x * j; sum.y += force[j].y; }
        force[i] = sum;
    }
#pragma hicuda kernel_end
    printf("%ld %ld %ld\n", force[2].x, force[2].y, force[N - 1].x);
    return 0;
}
