// Parboil's mri-q: Q(p) = sum over samples of |phi|^2 exp(2 pi i k.p), for each voxel position p.
#include <math.h>
#include <stdint.h>
#include <stdlib.h>

#include "parboil.h"

#define THREADS 256
#define CHUNK 1024 // samples in constant memory for one launch
#define TWO_PI 6.2831853071795865f

struct points {
    float *x, *y, *z;
};

// The position is scaled by 2 pi once here, not once per voxel.
struct sample {
    float kx, ky, kz, magnitude;
};

// All threads of a warp read the same sample at the same time, which constant memory does best.
static struct sample chunk[CHUNK];

static void square_magnitudes(int samples, const float *real, const float *imaginary, float *magnitude)
{
#pragma hicuda global alloc real[0:samples-1] imaginary[0:samples-1] copyin
#pragma hicuda global alloc magnitude[0:samples-1]
#pragma hicuda kernel phi_magnitudes tblock(ceil_div(samples, THREADS)) thread(THREADS)
#pragma hicuda loop_partition over_tblock(CYCLIC) over_thread
    for (int j = 0; j < samples; j++) magnitude[j] = real[j] * real[j] + imaginary[j] * imaginary[j];
#pragma hicuda kernel_end
#pragma hicuda global copyout magnitude[0:samples-1]
#pragma hicuda global free real imaginary magnitude
}

// Adds to qr and qi.
static void compute_q(int samples, struct points k, const float *magnitude, int voxels, const float *x,
                      const float *y, const float *z, float *qr, float *qi)
{
#pragma hicuda shape x[voxels] y[voxels] z[voxels] qr[voxels] qi[voxels]
#pragma hicuda global alloc x[*] y[*] z[*] qr[*] qi[*] copyin
    for (int first = 0; first < samples;) {
        int count = samples - first < CHUNK ? samples - first : CHUNK;
        for (int j = 0; j < count; j++) {
            chunk[j].kx = TWO_PI * k.x[first + j];
            chunk[j].ky = TWO_PI * k.y[first + j];
            chunk[j].kz = TWO_PI * k.z[first + j];
            chunk[j].magnitude = magnitude[first + j];
        }
#pragma hicuda constant copyin chunk[*]
#pragma hicuda kernel add_samples tblock(ceil_div(voxels, THREADS)) thread(THREADS)
#pragma hicuda loop_partition over_tblock(CYCLIC) over_thread
        for (int n = 0; n < voxels; n++) {
            float px = x[n], py = y[n], pz = z[n], real = 0, imaginary = 0;
#pragma unroll 8
            for (int j = 0; j < count; j++) {
                float angle = chunk[j].kx * px + chunk[j].ky * py + chunk[j].kz * pz;
                real += chunk[j].magnitude * cosf(angle);
                imaginary += chunk[j].magnitude * sinf(angle);
            }
            qr[n] += real;
            qi[n] += imaginary;
        }
#pragma hicuda kernel_end
#pragma hicuda constant remove chunk
        first += count;
    }
#pragma hicuda global copyout qr[*] qi[*]
#pragma hicuda global free x y z qr qi
}

static struct points read_points(struct file in, int count)
{
    struct points p;
    p.x = read_binary_floats(in, count);
    p.y = read_binary_floats(in, count);
    p.z = read_binary_floats(in, count);
    return p;
}

int main(int argc, char **argv)
{
    struct arguments args = parse_arguments(argc, argv, "-i IN -o OUT [-- SAMPLES]");
    if (args.input_count != 1 || args.parameter_count > 1) fail_with_usage();

    struct file in = open_input(args.inputs[0]);
    int32_t samples, voxels;
    read_binary(in, &samples, 1, sizeof samples);
    read_binary(in, &voxels, 1, sizeof voxels);
    if (samples < 1 || voxels < 1)
        fail("%s: there cannot be %d samples and %d voxels", in.path, samples, voxels);
    struct points k = read_points(in, samples);
    struct points p = read_points(in, voxels);
    float *phi_real = read_binary_floats(in, samples);
    float *phi_imaginary = read_binary_floats(in, samples);
    close_binary_input(in);
    if (args.parameter_count == 1) {
        int limit = parse_int(args.parameters[0], "SAMPLES", 1);
        if (limit < samples) samples = limit;
    }

    float *magnitude = allocate(samples, sizeof *magnitude);
    float *qr = allocate(voxels, sizeof *qr);
    float *qi = allocate(voxels, sizeof *qi);
    square_magnitudes(samples, phi_real, phi_imaginary, magnitude);
    compute_q(samples, k, magnitude, voxels, p.x, p.y, p.z, qr, qi);

    struct file out = open_output(args.output);
    fwrite(&voxels, sizeof voxels, 1, out.stream);
    fwrite(qr, sizeof *qr, voxels, out.stream);
    fwrite(qi, sizeof *qi, voxels, out.stream);
    close_output(out);
    float *arrays[] = {k.x, k.y, k.z, p.x, p.y, p.z, phi_real, phi_imaginary, magnitude, qr, qi};
    for (size_t i = 0; i < sizeof arrays / sizeof *arrays; i++) free(arrays[i]);
    return 0;
}
