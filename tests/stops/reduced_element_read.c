// Only the running kernel can tell that a read falls inside the section that it reduces.
// expect-stop: 'bins' is used while it is being reduced
int main(int argc, char **argv)
{
    int bins[40] = {0};
#pragma hicuda kernel tally tblock(2) thread(32)
#pragma hicuda loop_partition over_tblock over_thread reduction(+: bins[0:19])
    for (int i = 0; i < 100; i++) bins[i % 20] += bins[20 - argc];
#pragma hicuda kernel_end
    return bins[0];
}
