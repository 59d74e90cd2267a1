// Parboil's histo: a histogram of a million bins that stop at 255, made again and again, then drawn.
#include <math.h>
#include <stdint.h>
#include <stdlib.h>

#include "parboil.h"

#define FULL 255
#define HEADER_BYTES 54

static void histogram(int repeats, int pixels, const uint32_t *image, int bins, uint8_t *result)
{
    // Wide counters cannot overflow, so counting needs no test.
    uint32_t *counts = allocate(bins, sizeof *counts);
#pragma hicuda global alloc image[0:pixels-1] copyin
#pragma hicuda global alloc counts[0:bins-1] result[0:bins-1]
#pragma hicuda kernel histo
#pragma hicuda loop_partition
    for (int bin = 0; bin < bins; bin++) counts[bin] = 0;
    for (int repeat = 0; repeat < repeats; repeat++) {
#pragma hicuda loop_partition
        for (int pixel = 0; pixel < pixels; pixel++) {
#pragma hicuda atomic
            counts[image[pixel]]++;
        }
#pragma hicuda loop_partition
        for (int bin = 0; bin < bins; bin++) {
            result[bin] = counts[bin] < FULL ? counts[bin] : FULL;
            counts[bin] = 0;
        }
    }
#pragma hicuda kernel_end
#pragma hicuda global copyout result[0:bins-1]
#pragma hicuda global free image counts result
    free(counts);
}

static void write_picture(const char *path, int width, int height, const uint8_t *result)
{
    uint8_t red[FULL + 1] = {0};
    for (int count = 1; count <= FULL; count++) red[count] = FULL * cbrt(1 + 63.0 * count / FULL) / 4;
    uint32_t bytes = 3 * width * height, planes_and_bits = 1 | 24 << 16;
    uint32_t header[13] = {HEADER_BYTES + bytes, 0, HEADER_BYTES, 40, width, height, planes_and_bits, 0, bytes};
    size_t row_bytes = (size_t)4 * ceil_div(3 * width, 4);
    uint8_t *row = allocate(row_bytes, 1);

    struct file out = open_output(path);
    fputs("BM", out.stream);
    fwrite(header, sizeof header, 1, out.stream);
    for (int y = height - 1; y >= 0; y--) {
        for (int x = 0; x < width; x++) row[3 * x + 2] = red[result[y * width + x]];
        fwrite(row, 1, row_bytes, out.stream);
    }
    close_output(out);
    free(row);
}

int main(int argc, char **argv)
{
    struct arguments args = parse_arguments(argc, argv, "-i IN -o OUT.bmp -- REPEATS [IGNORED]");
    if (args.input_count != 1 || args.parameter_count < 1 || args.parameter_count > 2) fail_with_usage();
    int repeats = parse_int(args.parameters[0], "REPEATS", 1);

    struct file in = open_input(args.inputs[0]);
    struct {
        uint32_t image_width, image_height, width, height;
    } sizes;
    read_binary(in, &sizes, 1, sizeof sizes);
    int pixels = element_count(sizes.image_width, sizes.image_height), bins = element_count(sizes.width, sizes.height);
    if (!bins) fail("%s: the histogram has no bins", in.path);
    element_count(bins, 3); // the picture's bytes
    uint32_t *image = allocate(pixels, sizeof *image);
    read_binary(in, image, pixels, sizeof *image);
    close_binary_input(in);
    for (int pixel = 0; pixel < pixels; pixel++)
        if (image[pixel] >= (uint32_t)bins)
            fail("%s: pixel %d is %u, and there are %d bins", in.path, pixel, (unsigned)image[pixel], bins);

    uint8_t *result = allocate(bins, sizeof *result);
    histogram(repeats, pixels, image, bins, result);

    write_picture(args.output, sizes.width, sizes.height, result);
    free(image);
    free(result);
    return 0;
}
