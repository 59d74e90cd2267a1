// Parboil's mri-fhd: the sum over samples of conj(phi) d exp(2 pi i k.p), for each voxel position p.
#include <math.h>

#include "mri.h"

static void compute_fhd(struct scan s, float *fhd_real, float *fhd_imaginary)
{
    int samples = s.samples, voxels = s.voxels;
    float *mu_real = allocate(samples, sizeof *mu_real), *mu_imaginary = allocate(samples, sizeof *mu_imaginary);
#pragma hicuda shape s.k.x[samples] s.k.y[samples] s.k.z[samples] s.phi.real[samples] s.phi.imaginary[samples] \
    s.d.real[samples] s.d.imaginary[samples] s.voxel.x[voxels] s.voxel.y[voxels] s.voxel.z[voxels]
#pragma hicuda global alloc mu_real[0:samples-1] mu_imaginary[0:samples-1] \
    fhd_real[0:voxels-1] fhd_imaginary[0:voxels-1]
#pragma hicuda kernel compute_fhd
#pragma hicuda loop_partition
    for (int j = 0; j < samples; j++) {
        mu_real[j] = s.phi.real[j] * s.d.real[j] + s.phi.imaginary[j] * s.d.imaginary[j];
        mu_imaginary[j] = s.phi.real[j] * s.d.imaginary[j] - s.phi.imaginary[j] * s.d.real[j];
    }
#pragma hicuda loop_partition
    for (int n = 0; n < voxels; n++) {
        float x = TWO_PI * s.voxel.x[n], y = TWO_PI * s.voxel.y[n], z = TWO_PI * s.voxel.z[n];
        float real = 0, imaginary = 0;
        for (int j = 0; j < samples; j++) {
            float angle = s.k.x[j] * x + s.k.y[j] * y + s.k.z[j] * z;
            float cosine = cosf(angle), sine = sinf(angle);
            real = real + mu_real[j] * cosine - mu_imaginary[j] * sine;
            imaginary = imaginary + mu_imaginary[j] * cosine + mu_real[j] * sine;
        }
        fhd_real[n] = real;
        fhd_imaginary[n] = imaginary;
    }
#pragma hicuda kernel_end
#pragma hicuda global copyout fhd_real[0:voxels-1] fhd_imaginary[0:voxels-1]
    free(mu_real);
    free(mu_imaginary);
}

int main(int argc, char **argv) { return run(argc, argv, 1, compute_fhd); }
