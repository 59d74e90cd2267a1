// Tiles that cannot be laid out, or are used where they do not exist.
int v[64], where[64], huge[100000], out[64];

void refused(void)
{
#pragma hicuda kernel squares tblock(1) thread(8)
#pragma hicuda loop_partition over_thread
    for (int i = 0; i < 8; i++) {
#pragma hicuda shared alloc v[i*i] copyin // expect: not-affine
        out[i] = v[i * i];
    }
#pragma hicuda kernel_end
#pragma hicuda kernel gathered tblock(1) thread(8)
#pragma hicuda loop_partition over_thread
    for (int i = 0; i < 8; i++) {
        int q = where[i];
#pragma hicuda shared alloc v[q] copyin // expect: not-affine
        out[i] = v[q];
    }
#pragma hicuda kernel_end
#pragma hicuda kernel large tblock(1) thread(8)
#pragma hicuda shared alloc huge[*] copyin // expect: too-much-shared
    out[0] = huge[5];
#pragma hicuda kernel_end
#pragma hicuda kernel absent tblock(1) thread(8)
#pragma hicuda shared copyout v[*] // expect: tile-lifetime
#pragma hicuda kernel_end
#pragma hicuda kernel outside tblock(1) thread(8)
#pragma hicuda shared alloc v[0:7] copyin v[4:9] // expect: section
    out[0] = v[5];
#pragma hicuda kernel_end
}
