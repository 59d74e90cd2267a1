// A pointer inside copied data leads to memory that the device does not have.
// expect-stop: a pointer in its data may lead to memory with no device copy
struct row { int *cells; } rows[2];
int cells[2], out[2];

int main(void)
{
    rows[0].cells = rows[1].cells = cells;
#pragma hicuda kernel follow tblock(1) thread(2)
#pragma hicuda loop_partition over_thread
    for (int i = 0; i < 2; i++) out[i] = rows[i].cells[i];
#pragma hicuda kernel_end
    return 0;
}
