// Races that every run has draw a warning, and loops that only look like them do not.
float a[100], b[100], m[50][50], total[1];
int keys[100], bins[8];

void certain(int n, float *p)
{
#pragma hicuda kernel shifted
#pragma hicuda loop_partition
    for (int i = 1; i < n; i++) a[i] = a[i - 1] + 1; // expect: race
#pragma hicuda kernel_end

#pragma hicuda kernel diagonal tblock(4) thread(8)
#pragma hicuda loop_partition over_tblock over_thread
    for (int i = 0; i < n - 2; i++)
        for (int j = 1; j < n; j++) {
            int below = (i + 2) * n;
            p[i * n + j] = p[below + j - 1]; // expect: race
        }
#pragma hicuda kernel_end

#pragma hicuda kernel one_cell tblock(4) thread(8)
#pragma hicuda loop_partition over_tblock over_thread
    for (int i = 0; i < n; i++) total[0] += a[i]; // expect: race
#pragma hicuda kernel_end

#pragma hicuda kernel inner_sum
#pragma hicuda loop_partition
    for (int i = 0; i < n; i++) {
        float sum = 0;
#pragma hicuda loop_partition
        for (int j = 0; j < n; j++) sum = sum + m[i][j]; // expect: race
        b[i] = sum;
    }
#pragma hicuda kernel_end

#pragma hicuda kernel summed_outside
#pragma hicuda loop_partition
    for (int k = 0; k < n; k++)
        for (int j = 0; j < n; j++) b[j] += m[k][j]; // expect: race
#pragma hicuda kernel_end
}

void harmless(int n, float *p)
{
    float t;
#pragma hicuda kernel apart
#pragma hicuda loop_partition
    for (int i = 0; i < n; i += 2) {
        t = a[i + 1];
        t = t + 1;
        a[i] = t;
        b[0] = 1;
    }
#pragma hicuda loop_partition
    for (int i = 0; i < 4; i++) a[i] = a[i + 4];
#pragma hicuda loop_partition
    for (int i = 0; i < n; i++)
        if (i < 2) a[i] = a[i + 2];
#pragma hicuda loop_partition
    for (int i = 0; i < n; i++)
        for (int j = 4 * i; j < 4 * i + 4; j++) a[j] += 1;
#pragma hicuda loop_partition
    for (int i = 0; i < n; i++)
        for (int j = 1; j < n; j++) p[i * n + j] += p[i * n + j - 1];
#pragma hicuda loop_partition
    for (int i = 0; i < n; i++) a[keys[i]] += 1;
#pragma hicuda loop_partition reduction(+: total[0:0])
    for (int i = 0; i < n; i++) total[0] += a[i];
#pragma hicuda kernel_end

#pragma hicuda kernel same_thread tblock(1) thread(4)
#pragma hicuda loop_partition over_thread
    for (int i = 4; i < n; i++) a[i] += a[i - 4];
#pragma hicuda kernel_end
}
