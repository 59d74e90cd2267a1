// A kernel that faults is blamed, also when the host did not wait for it.
// expect-stop: kernel 'wild' failed: an illegal memory access
int v[8];

int main(int argc, char **argv)
{
#pragma hicuda global alloc v[*] copyin
#pragma hicuda kernel wild tblock(1) thread(8) nowait
#pragma hicuda loop_partition over_thread
    for (long i = 0; i < 8; i++) v[i + ((long)argc << 44)] = 1;
#pragma hicuda kernel_end
    return 0;
}
