// No directive, and only a kernel calls it.
#include "shop.h"

int standing_charge = 5;

int price(int units)
{
    int confidential_rate = 3;
    return standing_charge + confidential_rate * units;
}
