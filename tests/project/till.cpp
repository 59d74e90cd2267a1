#include <cstdio>
#include <vector>

extern "C" void add_tax(int *bill);

int main()
{
    std::vector<int> bill(100, 41);
    add_tax(bill.data());
    std::printf("%d\n", bill.back());
}
