// Move n particles, which are structs of 20 bytes, into another array.
#include "../common/bench.h"

typedef struct { float x, y, u, v, mass; } Particle;

static void drift(int n, const Particle *in, Particle *out)
{
#pragma hicuda kernel drift
#pragma hicuda loop_partition
    for (int i = 0; i < n; i++) {
        Particle p = in[i];
        p.x += p.u, p.y += p.v;
        out[i] = p;
    }
#pragma hicuda kernel_end
}

int main(int argc, char **argv)
{
    require(argc == 3, "usage: structs LAUNCHES N");
    int launches = count_of(argv[1]), n = count_of(argv[2]);
    Particle *in = (Particle *)random_floats(times(n, 5), 1), *out = poisoned(n, sizeof *out);

#pragma hicuda global alloc in[0:n-1] out[0:n-1] copyin
    for (int launch = 0; launch < launches; launch++) TIMED(drift(n, in, out));
#pragma hicuda global copyout out[0:n-1]

    for (int i = 0; i < n; i++) {
        const float moved[] = {in[i].x + in[i].u, in[i].y + in[i].v, in[i].u, in[i].v, in[i].mass};
        const float found[] = {out[i].x, out[i].y, out[i].u, out[i].v, out[i].mass};
        for (int member = 0; member < 5; member++) expect_near(i, found[member], moved[member], 0);
    }
    return passed();
}
