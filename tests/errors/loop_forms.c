// Loops that cannot be divided, each refused with its reason.
int v[64];
static int next(void) { return v[0]++; }

void refused(int n, float x)
{
#pragma hicuda kernel forms tblock(2) thread(32)
#pragma hicuda loop_partition over_tblock over_thread
    for (int i = 1; i < n; i *= 2) v[i] = i; // expect: loop-form
#pragma hicuda loop_partition over_tblock over_thread
    for (int i = 0; i * i < n; i++) v[i] = i; // expect: loop-form
#pragma hicuda loop_partition over_tblock over_thread
    for (int i = 0; i < n; i--) v[-i] = i; // expect: loop-form
#pragma hicuda loop_partition over_tblock over_thread
    for (unsigned i = n - 1; i < n; i--) v[i] = i; // expect: loop-form
#pragma hicuda loop_partition over_tblock over_thread
    for (x = 0; x < n; x++) v[0] = 1; // expect: loop-form
#pragma hicuda loop_partition over_tblock over_thread // expect: loop-form
    while (n > 64) v[0] = 1;
#pragma hicuda loop_partition over_tblock over_thread
    for (int i = 0; i < next(); i++) v[i] = i; // expect: loop-form
#pragma hicuda loop_partition over_tblock over_thread
    for (int i = 0; i < n; i++) n -= v[i]; // expect: index-assigned
    int ends[2] = {9, 9};
#pragma hicuda loop_partition over_tblock over_thread
    for (int i = 0; i < ends[0] + ends[1]; i++) ends[1] = v[i]; // expect: index-assigned
#pragma hicuda kernel_end
}
