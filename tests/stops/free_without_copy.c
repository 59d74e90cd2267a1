// A second free finds nothing.
// expect-stop: cannot free 'v'
int v[4];

int main(void)
{
#pragma hicuda global alloc v[*]
#pragma hicuda global free v
#pragma hicuda global free v
    return 0;
}
