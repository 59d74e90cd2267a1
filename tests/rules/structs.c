// Structs that move whole, 16 bytes at a time. `skip` moves the arrays off their alignment.
// opencl: vectors of structs
#include "arrays.h"

typedef struct { float x, y, z, u, v, w; } Particle;
typedef struct { float x, y, z, rest[3]; } Point;
typedef struct { float re, im; } Pair;
typedef struct { float part[8]; } Octet;

static void move(int n, int skip, int overlap)
{
    ARRAY(float, a, 8 * (n + skip), 3);
    ARRAY(float, b, 8 * (n + skip), 5);
    ARRAY(float, c, n + skip, 7);
    Particle *from = (Particle *)a + skip, *to = (Particle *)(overlap ? a : b) + skip;
    Point *points = (Point *)a + skip, *moved = (Point *)b + skip;
    Pair *pairs = (Pair *)a + skip;
    Octet *octets = (Octet *)(b + skip);
    c += skip;
#pragma hicuda shape a_block[a_length] b_block[b_length] c_block[c_length]
#pragma hicuda global alloc a_block[*] b_block[*] c_block[*] copyin
#pragma hicuda kernel particles // runs: vectors boxes
#pragma hicuda loop_partition // applied: vectorise
    for (int i = 0; i < n; i++) {
        Particle p = from[i];
        p.x += p.u * c[i];
        to[i] = p;
    }
#pragma hicuda kernel_end
#pragma hicuda kernel neighbours // runs: vectors
#pragma hicuda loop_partition // applied: vectorise
    for (int i = 1; i < n - 2; i++) {
        Point before = points[i - 1], after = points[i + 2];
        moved[i] = (Point){before.x + after.z, before.y, after.x};
    }
#pragma hicuda kernel_end
#pragma hicuda kernel mixed // runs: vectors
#pragma hicuda loop_partition // applied: vectorise
    for (int i = 0; i < n; i++) {
        Octet octet = octets[i];
        Pair pair = pairs[i];
        pairs[i] = (Pair){pair.im + octet.part[1], octet.part[i % 8]};
    }
#pragma hicuda kernel_end
    // Vectors would spread each of a warp's stores over four times the sectors.
#pragma hicuda kernel rotated
#pragma hicuda loop_partition // refused: vectorise
    for (int i = 0; i < n; i++) b[(i + n / 2) % n] += c[i];
#pragma hicuda kernel_end
#pragma hicuda global copyout a_block[*] b_block[*]
#pragma hicuda global free a_block b_block c_block
    SHOW(a);
    SHOW(b);
}

int main(void)
{
    static const int sizes[][3] = {{0, 0, 0}, {1, 1, 0}, {4, 0, 0}, {1031, 0, 0}, {1030, 1, 0}, {77, 2, 0}, {78, 3, 0}, {77, 0, 1}};
    for (int s = 0; s < COUNT(sizes); s++) move(sizes[s][0], sizes[s][1], sizes[s][2]);
    return 0;
}
