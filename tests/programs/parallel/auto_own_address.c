// Splitting this loop must not move the pointer ahead of the variable that it leads to.
#include <stdio.h>

static int a[9], b[9];

int main(void)
{
#pragma hicuda kernel own_address auto
    for (int i = 1; i < 9; i++) {
        b[i] = i;
        int own = a[i - 1], *p = &own;
        *p += i;
        a[i] = own;
    }
#pragma hicuda kernel_end
    printf("%d %d\n", a[8], b[3]);
    return 0;
}
