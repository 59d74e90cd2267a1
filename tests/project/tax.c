#include "shop.h"

void add_tax(int *bill)
{
#pragma hicuda shape bill[ITEMS]
#pragma hicuda kernel tax tblock(2) thread(32)
#pragma hicuda loop_partition over_tblock over_thread
    for (int i = 0; i < ITEMS; i++) bill[i] += 1;
#pragma hicuda kernel_end
}
