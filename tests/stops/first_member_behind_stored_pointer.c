// A copy of a struct's first member has the struct's address, but holds none of its other members.
// expect-stop: no device copy
#include <stdio.h>

struct part { int first, second; };

int main(void)
{
    struct part part = {1, 2}, *parts[1] = {&part};
    int out[1];
#pragma hicuda global alloc part.first copyin
#pragma hicuda kernel follow tblock(1) thread(1)
    out[0] = parts[0]->second;
#pragma hicuda kernel_end
    printf("%d\n", out[0]);
    return 0;
}
