void mark(int *v)
{
#pragma hicuda shape v[8]
#pragma hicuda kernel mark tblock(2) thread(4)
#pragma hicuda loop_partition over_tblock
    for (int i = 0; i < 8; i++) {
#pragma hicuda singular
        if (v[i]) break; // expect: leaves-loop // expect: crosses-edge
#pragma hicuda singular_end
        v[i] = 1;
    }
#pragma hicuda kernel_end
}
