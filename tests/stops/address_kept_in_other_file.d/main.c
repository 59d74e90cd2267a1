// The host reads a kernel's result through a pointer that a file without directives kept.
// expect-stop: found
void watch(int *value);
void report(void);

static void pass_on(int *p) { watch(p); }

int main(void)
{
    int found = 0;
    pass_on(&found);
#pragma hicuda kernel search tblock(2) thread(32)
#pragma hicuda loop_partition over_tblock over_thread
    for (int i = 0; i < 64; i++)
        if (i == 3) found = 9;
#pragma hicuda kernel_end
    report();
    return 0;
}
