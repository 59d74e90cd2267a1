// No device has a petabyte.
// expect-stop: 'enormous': out of memory
int main(void)
{
    char one, *enormous = &one;
#pragma hicuda global alloc enormous[0:1L<<50]
    return 0;
}
