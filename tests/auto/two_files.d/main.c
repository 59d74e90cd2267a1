// The callee and the global that decide what is parallel are in another file.
#include <stdio.h>

extern int offset;
int shifted(int);
void scale(int *v, int n);
void note(int);

int main(void)
{
    static int v[500];
#pragma hicuda kernel across auto
    for (int i = 0; i < 500; i++) v[i] = shifted(i);
    note(v[7]);
    scale(v, 500);
#pragma hicuda kernel_end
    printf("%d %d\n", v[499], offset);
    return 0;
}
