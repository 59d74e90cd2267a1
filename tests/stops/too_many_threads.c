// A block size that is known only at run time is over the limit.
// expect-stop: 2000 threads
int v[8];

int main(int argc, char **argv)
{
#pragma hicuda kernel crowded tblock(1) thread(2000 * argc)
    v[0] = 1;
#pragma hicuda kernel_end
    return 0;
}
