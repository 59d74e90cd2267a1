// The acceleration of each of n bodies by all the others, with softened gravity.
#include "../common/bench.h"

#define SOFTENING 1e-3f

// A body is x, y, z and mass; an acceleration is x, y and z.
static void accelerate(int n, const float *body, float *acceleration)
{
#pragma acc parallel loop present(body[:4*n], acceleration[:3*n])
#pragma hicuda kernel nbody
#pragma hicuda loop_partition
    for (int i = 0; i < n; i++) {
        float ax = 0, ay = 0, az = 0;
        for (int j = 0; j < n; j++) {
            float dx = body[4 * j] - body[4 * i];
            float dy = body[4 * j + 1] - body[4 * i + 1];
            float dz = body[4 * j + 2] - body[4 * i + 2];
            float inverse = 1.0f / sqrtf(dx * dx + dy * dy + dz * dz + SOFTENING);
            float pull = body[4 * j + 3] * inverse * inverse * inverse;
            ax += dx * pull;
            ay += dy * pull;
            az += dz * pull;
        }
        acceleration[3 * i] = ax;
        acceleration[3 * i + 1] = ay;
        acceleration[3 * i + 2] = az;
    }
#pragma hicuda kernel_end
}

static void check(int n, const float *body, const float *acceleration)
{
    expect_all_written(acceleration, 3 * n, sizeof *acceleration);
    for (int sample = 0; sample < SAMPLES / 2; sample++) {
        int i = sampled(sample, 0, n);
        double sum[3] = {0}, magnitude[3] = {0};
        for (int j = 0; j < n; j++) {
            double d[3], square = SOFTENING;
            for (int axis = 0; axis < 3; axis++) {
                d[axis] = (double)body[4 * j + axis] - body[4 * i + axis];
                square += d[axis] * d[axis];
            }
            double pull = body[4 * j + 3] / (square * sqrt(square));
            for (int axis = 0; axis < 3; axis++) {
                sum[axis] += d[axis] * pull;
                magnitude[axis] += fabs(d[axis] * pull);
            }
        }
        // These terms can share a sign, so the rounding error grows with the root of their number.
        double tolerance = (16 + sqrt(n)) * FLT_EPSILON;
        for (int axis = 0; axis < 3; axis++)
            expect_near(3 * i + axis, acceleration[3 * i + axis], sum[axis], tolerance * magnitude[axis]);
    }
}

int main(int argc, char **argv)
{
    require(argc == 3, "usage: nbody LAUNCHES N");
    int launches = count_of(argv[1]), n = count_of(argv[2]);
    float *body = random_floats(times(4, n), 1), *acceleration = poisoned(3 * n, sizeof *acceleration);
    for (int i = 0; i < n; i++) body[4 * i + 3] = 1 + body[4 * i + 3] / 2;

#pragma acc data copyin(body[:4*n]) copy(acceleration[:3*n])
#pragma hicuda global alloc body[0:4*n-1] acceleration[0:3*n-1] copyin
    for (int launch = 0; launch < launches; launch++) TIMED(accelerate(n, body, acceleration));
#pragma hicuda global copyout acceleration[0:3*n-1]

    check(n, body, acceleration);
    return passed();
}
