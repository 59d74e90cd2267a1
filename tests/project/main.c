// Its kernel calls into the static library, and the shared library's kernel uses its device copy.
#include <stdio.h>

#include "shop.h"

int main(void)
{
    int bill[ITEMS], total = 0;
#pragma hicuda global alloc bill[*]
#pragma hicuda kernel charge tblock(2) thread(32)
#pragma hicuda loop_partition over_tblock over_thread
    for (int i = 0; i < ITEMS; i++) bill[i] = price(i);
#pragma hicuda kernel_end
    add_tax(bill);
#pragma hicuda global copyout bill[*]
#pragma hicuda global free bill
    for (int i = 0; i < ITEMS; i++) total += bill[i];
    printf("%d\n", total);
    return 0;
}
