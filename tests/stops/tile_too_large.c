// A tile whose size is known only at run time does not fit in a block.
// expect-stop: 'table'
int table[100000], out[8];

int main(int argc, char **argv)
{
    int n = 60000 * argc;
#pragma hicuda kernel look_up tblock(1) thread(8)
#pragma hicuda shared alloc table[0:n-1] copyin
#pragma hicuda barrier
#pragma hicuda loop_partition over_thread
    for (int i = 0; i < 8; i++) out[i] = table[i * 7000];
#pragma hicuda kernel_end
    return 0;
}
// opencl: fixed limit on tiles
