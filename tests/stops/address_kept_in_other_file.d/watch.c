#include <stdio.h>

static int *watched;

void watch(int *value) { watched = value; }
void report(void) { printf("%d\n", *watched); }
