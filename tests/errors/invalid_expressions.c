// The host compiler never sees the expressions in directives, so hicupy has to apply C's rules to them.
struct pair { int a, bits : 2; } pair;
int v[8], *p;
float x, *q;
int twice(int n) { return 2 * n; }
void nothing(void) {}

void directives(int n)
{
    const int fixed = n;
#pragma hicuda global alloc v[0:4++] // expect: syntax
#pragma hicuda global alloc v[0:fixed = 1] // expect: syntax
#pragma hicuda global alloc v[0:(long)&3] // expect: syntax
#pragma hicuda global alloc v[0:(long)&pair.bits] // expect: syntax
#pragma hicuda global alloc v[0:twice()] // expect: syntax
#pragma hicuda global alloc v[0:twice(1, 2)] // expect: syntax
#pragma hicuda global alloc v[0:twice(pair)] // expect: syntax
#pragma hicuda global alloc v[0:(int)nothing()] // expect: syntax
#pragma hicuda global alloc v[0:~x] // expect: syntax
#pragma hicuda global alloc v[0:p - q] // expect: syntax
#pragma hicuda global alloc v[n++:twice(pair.a += 1) + (p - v) + (int)x]
}
