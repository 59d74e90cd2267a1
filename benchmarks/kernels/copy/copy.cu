// A device-to-device copy of n floats: the bandwidth that memory-bound kernels are measured against.
#include "../common/bench.cuh"

int main(int argc, char **argv)
{
    require(argc == 3, "usage: copy LAUNCHES N");
    int launches = count_of(argv[1]), n = count_of(argv[2]);
    float *in = random_floats(n, 1), *out = (float *)poisoned(n, sizeof *out);
    float *device_in = upload(in, n), *device_out = upload(out, n);

    time_launches(launches, [&] {
        CHECK(cudaMemcpyAsync(device_out, device_in, n * sizeof *in, cudaMemcpyDeviceToDevice));
    });
    download(out, device_out, n);

    for (int i = 0; i < n; i++) expect_near(i, out[i], in[i], 0);
    return passed();
}
