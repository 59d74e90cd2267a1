// The host reads a kernel's result through a copy of a local pointer.
// expect-stop: found
int main(void)
{
    int found = 0, *first = &found, *second = first;
#pragma hicuda kernel search tblock(1) thread(1)
    found = 9;
#pragma hicuda kernel_end
    return *second != 9;
}
