// A tile whose size only the kernel knows does not fit in a block.
// expect-stop: kernel 'look_up' failed
int table[100000] = {90000}, out[8];

int main(void)
{
#pragma hicuda kernel look_up tblock(1) thread(8)
    int n = table[0];
#pragma hicuda shared alloc table[0:n-1] copyin
#pragma hicuda barrier
#pragma hicuda loop_partition over_thread
    for (int i = 0; i < 8; i++) out[i] = table[i * 7000];
#pragma hicuda kernel_end
    return 0;
}
// opencl: fixed limit on tiles
