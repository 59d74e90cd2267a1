// An assertion in a kernel stops the program.
// expect-stop: kernel 'checked' failed
#include <assert.h>

int v[8] = {1, 1, 1};

int main(void)
{
#pragma hicuda kernel checked tblock(1) thread(8)
#pragma hicuda loop_partition over_thread
    for (int i = 0; i < 8; i++) assert(v[i] > 0);
#pragma hicuda kernel_end
    return 0;
}
