// printf takes strings from anywhere, and every kind of conversion.
#include <stdio.h>

int main(void)
{
    char name[3] = {'a', 'b', 'c'}, line[] = "from the host, and longer than a word";
    long large = -5000000000;
#pragma hicuda kernel tell tblock(1) thread(1)
    for (int i = 0; i < 2; i++) {
        char own[] = "12345678";
        own[0] += i;
        printf("%s|%.3s|%-10s|%.0s|%s|\n", line, name, own, own, i ? "" : line + 30);
        printf("%d %u %ld %zu %hhd %hx %c %%\n", -i, -1 - i, large, sizeof own, 200, 70000, 'x' + i);
        printf(i ? "%*d|%8.3f|%e\n" : "%-*d|%g|%a\n", 5, 42, 1.5f + i, 1e100);
        puts(own), putchar('!'), printf("\n");
    }
#pragma hicuda kernel_end
    puts("done");
    return 0;
}
