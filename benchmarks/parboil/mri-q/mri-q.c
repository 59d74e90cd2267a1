// Parboil's mri-q: Q(p) = sum over samples of |phi|^2 exp(2 pi i k.p), for each voxel position p.
#include <math.h>

#include "mri.h"

static void compute_q(struct scan s, float *qr, float *qi)
{
    int samples = s.samples, voxels = s.voxels;
    float *magnitude = allocate(samples, sizeof *magnitude);
#pragma hicuda shape s.k.x[samples] s.k.y[samples] s.k.z[samples] s.phi.real[samples] s.phi.imaginary[samples]
#pragma hicuda shape s.voxel.x[voxels] s.voxel.y[voxels] s.voxel.z[voxels]
#pragma hicuda global alloc magnitude[0:samples-1] qr[0:voxels-1] qi[0:voxels-1]
#pragma hicuda kernel compute_q
#pragma hicuda loop_partition
    for (int j = 0; j < samples; j++)
        magnitude[j] = s.phi.real[j] * s.phi.real[j] + s.phi.imaginary[j] * s.phi.imaginary[j];
#pragma hicuda loop_partition
    for (int n = 0; n < voxels; n++) {
        float x = TWO_PI * s.voxel.x[n], y = TWO_PI * s.voxel.y[n], z = TWO_PI * s.voxel.z[n];
        float real = 0, imaginary = 0;
        for (int j = 0; j < samples; j++) {
            float angle = s.k.x[j] * x + s.k.y[j] * y + s.k.z[j] * z;
            real += magnitude[j] * cosf(angle);
            imaginary += magnitude[j] * sinf(angle);
        }
        qr[n] = real;
        qi[n] = imaginary;
    }
#pragma hicuda kernel_end
#pragma hicuda global copyout qr[0:voxels-1] qi[0:voxels-1]
    free(magnitude);
}

int main(int argc, char **argv) { return run(argc, argv, 0, compute_q); }
