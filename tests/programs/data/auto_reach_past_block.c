// The guarded subscript seems to reach far past its block, and so over the runtime's own memory.
#include <malloc.h>
#include <stdio.h>
#include <stdlib.h>

static void shifted(int n, const int *a, const int *b, int *out)
{
#pragma hicuda kernel shifted auto
    for (int turn = 0; turn < 2; turn++)
        for (int i = 0; i < n; i++)
            out[i] += a[i] + (b[i] < 0 ? a[i + 9000] : b[i]);
#pragma hicuda kernel_end
}

int main(void)
{
    int out[300] = {0};
    mallopt(M_PERTURB, 0x5a); // so that a use of freed memory shows
    mallopt(M_TOP_PAD, 1 << 20);
    free(malloc(100000));
    for (int n = 5; n <= 300; n += 59) {
        int *b = malloc(n * sizeof *b), *a = malloc(n * sizeof *a);
        for (int i = 0; i < n; i++) a[i] = i % 7, b[i] = n;
        shifted(n, a, b, out);
    }
    printf("%d %d\n", out[3], out[299]);
    return 0;
}
