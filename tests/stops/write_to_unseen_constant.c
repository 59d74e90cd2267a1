// The compiler cannot see that the kernel's pointer leads to constant memory.
// expect-stop: writes 'cells', which is in constant memory
static void reset(int *cells)
{
#pragma hicuda kernel reset tblock(1) thread(1)
    cells[0] = 0;
#pragma hicuda kernel_end
}

int main(void)
{
    int table[4] = {1, 2, 3, 4};
#pragma hicuda constant copyin table[*]
    reset(table);
    return 0;
}
