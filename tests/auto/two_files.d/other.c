#include <stdio.h>

int offset = 3;

int shifted(int i) { return i + offset; }

void note(int value) { fprintf(stdout, "%d\n", offset += value); }

void scale(int *v, int n)
{
    for (int i = 0; i < n; i++) v[i] *= offset;
}
