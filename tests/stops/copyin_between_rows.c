// A box's device copy does not hold what lies between its rows.
// expect-stop: cannot copy in m[2:2][0:5]: the device copy of 'm' holds only m[1:3][2:5]
int m[5][8];

int main(void)
{
#pragma hicuda global alloc m[1:3][2:5]
#pragma hicuda global copyin m[2][0:5]
    return 0;
}
