#define ITEMS 100

extern int standing_charge;
int price(int units);
void add_tax(int *bill);
