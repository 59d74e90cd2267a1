// Blocks that share the inner loops of an iteration, and reductions over the whole nest.
#include "arrays.h"

static void rows(int m, int n)
{
    ARRAY(float, a, m * n, 3);
    ARRAY(float, sums, m, 5);
    ARRAY(int, start, m + 1, 7);
    ARRAY(int, visits, m, 2);
    long long total = 5;
    start[0] = 0;
    for (int i = 0; i < m; i++) start[i + 1] = start[i] + (i * 7 % 5) * n / 4 % (n + 1);
#pragma hicuda shape a_block[a_length] sums_block[sums_length] start_block[start_length] visits_block[visits_length]
#pragma hicuda kernel centre // runs: teams
#pragma hicuda loop_partition reduction(+: total)
    for (int i = 0; i < m; i++) {
        float most = -1;
        int seen = visits[i]++;
        if (seen == 3) {
            sums[i] = -1;
            continue;
        }
        total += seen;
#pragma hicuda loop_partition reduction(max: most) // applied: cooperate // applied: shuffle
        for (int j = 0; j < n; j++) most = fmaxf(most, a[i * n + j] + j % 3);
        for (int pass = 0; pass < seen % 3; pass++) {
            float first = n ? a[i * n] : 0;
#pragma hicuda loop_partition
            for (int j = n - 1; j >= 0; j--) {
                if (j % 11 == 5) continue;
                a[i * n + j] += most - first + seen;
                total += j;
            }
        }
        sums[i] = most + (n ? a[i * n + n / 2] : 0);
    }
#pragma hicuda kernel_end
#pragma hicuda kernel ragged // runs: groups
#pragma hicuda loop_partition
    for (int i = 0; i < m; i++) {
        float sum = 1;
#pragma hicuda loop_partition reduction(+: sum) // applied: cooperate
        for (int at = start[i]; at < start[i + 1]; at++) sum += a[at];
        sums[i] += sum;
    }
#pragma hicuda kernel_end
#pragma hicuda kernel own_array
#pragma hicuda loop_partition
    for (int i = 0; i < m; i++) {
        float window[40];
#pragma hicuda loop_partition // refused: cooperate
        for (int j = 0; j < 40; j++) window[j] = sums[i] + j;
        visits[i] = window[i % 40] + window[39 - i % 40];
    }
#pragma hicuda kernel_end
    printf("%lld\n", total);
    SHOW(a);
    SHOW(sums);
    SHOW(visits);
}

static void sums(int m, int n)
{
    ARRAY(float, a, m * n, 3);
    ARRAY(float, by_row, m, 5);
    ARRAY(float, by_column, n, 7);
    ARRAY(int, peaks, n, 2);
    int odd = 0;
#pragma hicuda shape a_block[a_length] by_row_block[by_row_length] by_column_block[by_column_length]
#pragma hicuda shape peaks_block[peaks_length]
#pragma hicuda kernel row_sums // runs: groups
#pragma hicuda loop_partition reduction(+: odd)
    for (int i = 0; i < m; i++) {
        double sum = by_row[i];
        int least = 99;
#pragma hicuda loop_partition reduction(+: sum) reduction(min: least) // applied: split-reduction
        for (int j = 0; j < n; j++) {
            sum += a[i * n + j];
            if (a[i * n + j] + j % 50 < least) least = a[i * n + j] + j % 50;
            odd += j & 1;
        }
        by_row[i] = sum + least;
        odd += i & 1;
    }
#pragma hicuda kernel_end
#pragma hicuda kernel column_sums // runs: groups
#pragma hicuda loop_partition reduction(+: by_column[0:n-1]) // applied: localise
    for (int i = 0; i < m; i++)
#pragma hicuda loop_partition
        for (int j = 0; j < n; j++) by_column[j] += a[i * n + j];
#pragma hicuda kernel_end
#pragma hicuda kernel column_peaks // runs: groups
#pragma hicuda loop_partition
    for (int j = 0; j < n; j++)
#pragma hicuda loop_partition reduction(max: peaks[j]) // applied: localise
        for (int i = 0; i < m; i++)
            if (a[i * n + j] * i > peaks[j]) peaks[j] = a[i * n + j] * i;
#pragma hicuda kernel_end
    printf("%d\n", odd);
    SHOW(by_row);
    SHOW(by_column);
    SHOW(peaks);
}

static void totals(int n, int bins)
{
    ARRAY(unsigned char, key, n, 3);
    ARRAY(float, x, n, 5);
    ARRAY(int, counts, bins, 7);
    float sum = 0.5f;
#pragma hicuda shape key_block[key_length] x_block[x_length] counts_block[counts_length]
#pragma hicuda kernel dot // runs: vectors
#pragma hicuda loop_partition reduction(+: sum) // applied: shuffle // applied: vectorise
    for (int i = 0; i < n; i++) sum += x[i] * key[i];
#pragma hicuda kernel_end
#pragma hicuda kernel histogram // runs: vectors
#pragma hicuda loop_partition reduction(+: counts[0:bins-1]) // applied: privatise
    for (int i = 1; i < n; i++) counts[(key[i] * 1000 + i) % bins]++;
#pragma hicuda kernel_end
    printf("%.1f\n", sum);
    SHOW(counts);
}

static int row, column;

static int current(const int *a, int n)
{
    if (!n) goto empty;
    return a[row * n + column];
empty:
    return 0;
}

static void named_by_callee(int m, int n)
{
    ARRAY(int, a, m * n, 3);
    ARRAY(int, b, m, 5);
#pragma hicuda shape a_block[a_length] b_block[b_length]
#pragma hicuda kernel shared_indices // runs: groups
#pragma hicuda loop_partition
    for (row = 0; row < m; row++) {
        int sum = a[b[row]];
#pragma hicuda loop_partition reduction(+: sum)
        for (column = 0; column < n; column++) sum += current(a, n);
        b[row] = sum;
    }
#pragma hicuda kernel_end
#pragma hicuda kernel pointed_to
#pragma hicuda loop_partition
    for (int i = 0; i < m; i++) {
        int j, sum = 0;
        const int *outer = &i, *inner = &j;
#pragma hicuda loop_partition reduction(+: sum) // refused: cooperate // refused: stage
        for (j = 0; j < n; j++) sum += a[i * n + j] * *inner + *outer;
        b[i] += sum;
    }
#pragma hicuda kernel_end
    SHOW(b);
}

// The section takes all the shared memory that it may, and the groups need some too.
static void crowded(int m, int n)
{
    ARRAY(int, a, m * n, 3);
    ARRAY(int, counts, 10240, 5);
#pragma hicuda shape a_block[a_length] counts_block[counts_length]
#pragma hicuda kernel crowded // runs: groups
#pragma hicuda loop_partition reduction(+: counts[0:10239]) // applied: privatise
    for (int i = 0; i < m; i++) {
        double sum = 0, low = 9, high = 0;
        long odd = 0, bits = 0;
#pragma hicuda loop_partition reduction(+: sum, odd) reduction(min: low) reduction(max: high) reduction(|: bits)
        for (int j = 0; j < n; j++) {
            const int x = a[i * n + j];
            sum += x, odd += x & 1, bits |= x;
            low = fmin(low, x), high = fmax(high, x);
        }
        counts[(int)(sum + low + high) + odd + bits]++;
    }
#pragma hicuda kernel_end
    SHOW(counts);
}

// So many blocks share each column that their results are combined in two levels.
static void tall(int m, int n)
{
    ARRAY(int, a, m * n, 3);
    ARRAY(int, sums, n, 5);
#pragma hicuda shape a_block[a_length] sums_block[sums_length]
    for (int again = 0; again < 2; again++) {
#pragma hicuda kernel tall // runs: groups
#pragma hicuda loop_partition
        for (int j = 0; j < n; j++) {
            int sum = sums[j];
#pragma hicuda loop_partition reduction(+: sum) // applied: split-reduction
            for (int i = 0; i < m; i++) sum += a[i * n + j];
            sums[j] = sum;
        }
#pragma hicuda kernel_end
    }
    SHOW(sums);
}

// The arguments overlap, and an iteration overwrites the subscript that it started from. Threads past the end
// repeat the last iteration, and must have read that by then.
static void overwritten(int m, int n)
{
    ARRAY(int, a, m * n + 13, 3);
    ARRAY(int, from, m * m, 5);
    int *to = from;
#pragma hicuda shape a_block[a_length] from_block[from_length]
#pragma hicuda kernel repeating_groups // runs: groups
#pragma hicuda loop_partition
    for (int i = 0; i < m; i++) {
        int sum = a[from[i]];
#pragma hicuda loop_partition reduction(+: sum)
        for (int j = 0; j < n; j++) sum += a[i * n + j];
        to[i] = sum + (1 << 30);
    }
#pragma hicuda kernel_end
    SHOW(from);
    for (int i = 0; i < m; i++) from[i] %= 13;
#pragma hicuda kernel repeating_tiles // runs: tiles
#pragma hicuda loop_partition
    for (int i = 0; i < m; i++)
#pragma hicuda loop_partition
        for (int j = 0; j < m; j++) {
            float sum = 0;
            for (int p = 0; p < n; p++) sum += a[i * n + p] * a[j * n + p] + a[from[i * m + j]];
            to[i * m + j] = (int)sum + (1 << 30);
        }
#pragma hicuda kernel_end
    SHOW(from);
}

static void in_place(int m, int n)
{
    ARRAY(float, a, m * n, 3);
    ARRAY(int, order, n, 5);
#pragma hicuda shape a_block[a_length] order_block[order_length]
#pragma hicuda kernel red_black // runs: teams
#pragma hicuda loop_partition
    for (int i = 1; i < m - 1; i++)
#pragma hicuda loop_partition
        for (int j = 1 + i % 2; j < n - 1; j += 2) a[i * n + j] += a[(i - 1) * n + j] - a[i * n + j + 1];
#pragma hicuda loop_partition
    for (int i = 0; i < m; i++)
#pragma hicuda loop_partition // applied: align-stores
        for (int j = i; j < n - i / 2; j++) {
            int weight = order[order[j] % (j + 1)];
            a[i * n + j] *= 2;
            if (weight > 4) continue;
            a[i * n + j] -= weight;
        }
#pragma hicuda kernel_end
    SHOW(a);
}

int main(void)
{
    crowded(7, 31);
    named_by_callee(7, 31);
    static const int sizes[][2] = {{0, 5}, {5, 0}, {1, 1}, {7, 31}, {20, 129}, {3, 1100}};
    for (int n = 0; n < COUNT(sizes); n++) {
        rows(sizes[n][0], sizes[n][1]);
        sums(sizes[n][0], sizes[n][1]);
        in_place(sizes[n][0], sizes[n][1]);
        totals(sizes[n][0] * sizes[n][1], n % 2 ? 13 : 20000);
    }
    overwritten(7, 31);
    tall(2150, 131);
    sums(2, 20011);
    sums(3001, 37);
    sums(300, 259);
    return 0;
}
