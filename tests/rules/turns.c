// Transposes over part of a nest: triangles, interiors and bands. And stencils that read across the grain.
#include "arrays.h"

static void in_place(int n, int pitch, int overlap)
{
    ARRAY(float, a, n * pitch, 3);
    ARRAY(double, b, n * pitch, 5);
    ARRAY(float, c, n * pitch, 7);
    float *other = overlap ? a : c;
    long total = 0;
#pragma hicuda shape a_block[a_length] b_block[b_length] c_block[c_length]
#pragma hicuda global alloc a_block[*] b_block[*] c_block[*] copyin
#pragma hicuda kernel swap // runs: transposed
#pragma hicuda loop_partition
    for (int i = 0; i < n; i++)
#pragma hicuda loop_partition // applied: triangle
        for (int j = 0; j < i; j++) {
            float kept = a[i * pitch + j];
            a[i * pitch + j] = other[j * pitch + i] + 1;
            other[j * pitch + i] = kept;
        }
#pragma hicuda kernel_end

    // On the diagonal, the second store must win.
#pragma hicuda kernel symmetrise // runs: transposed
#pragma hicuda loop_partition reduction(+: total)
    for (unsigned i = 0; i < n; i++)
#pragma hicuda loop_partition // applied: triangle
        for (unsigned j = i; j < n; j++) {
            double sum = b[i * pitch + j] + 2 * b[j * pitch + i];
            b[j * pitch + i] = sum;
            b[i * pitch + j] = sum + 1;
            total += (int)sum;
        }
#pragma hicuda kernel_end

#pragma hicuda kernel mirror // runs: transposed
#pragma hicuda loop_partition // applied: align-stores
    for (size_t i = 0; i < n; i++)
#pragma hicuda loop_partition // applied: triangle
        for (size_t j = i + 1; j < n; j++) c[j * pitch + i] += c[i * pitch + j];
#pragma hicuda kernel_end

#pragma hicuda kernel tested // runs: transposed
#pragma hicuda loop_partition // applied: transpose
    for (int i = n - 1; i >= 0; i--)
#pragma hicuda loop_partition
        for (int j = 0; j < n; j++) {
            if (j <= i || (i + j) % 3 == 0) continue;
            float kept = a[j * pitch + i];
            a[j * pitch + i] = a[i * pitch + j];
            if (kept > 3) a[i * pitch + j] = kept;
        }
#pragma hicuda kernel_end

#pragma hicuda kernel down_columns // runs: boxes
#pragma hicuda loop_partition
    for (int i = 0; i < n; i++)
#pragma hicuda loop_partition // applied: triangle
        for (int j = 0; j < n - i; j++) b[j * pitch + i] *= 2;
#pragma hicuda kernel_end
#pragma hicuda global copyout a_block[*] b_block[*] c_block[*]
#pragma hicuda global free a_block b_block c_block
    SHOW(a);
    SHOW(b);
    SHOW(c);
    printf("%ld\n", total);
}

static void parts(int m, int n, int width)
{
    ARRAY(float, a, m * n, 3);
    ARRAY(float, b, m * n, 5);
    ARRAY(unsigned char, c, m * n, 7);
    ARRAY(unsigned char, d, m * n, 2);
    int total = 0;
#pragma hicuda shape a_block[a_length] b_block[b_length] c_block[c_length] d_block[d_length]
#pragma hicuda kernel interior // runs: transposed
#pragma hicuda loop_partition // applied: pack
    for (int i = -1; i <= m; i++)
#pragma hicuda loop_partition
        for (int j = -2; j < n + 70; j++)
            if (i > 0 && j >= 0 && i < m - 1 && j < n && j - i < width) d[j * m + i] = c[i * n + j] + j % 3;
#pragma hicuda kernel_end
    SHOW(d);
#pragma hicuda kernel sparse // runs: transposed
#pragma hicuda loop_partition // applied: pack
    for (int i = 0; i < m; i++)
#pragma hicuda loop_partition
        for (int j = 0; j < n; j++)
            if ((i + 2 * j) % 37) c[i * n + j] = d[j * m + i] + 1;
#pragma hicuda kernel_end
    SHOW(c);
    // The two subscripts differ by 2^32.
    const unsigned back = width - width - 1;
#pragma hicuda kernel alike
#pragma hicuda loop_partition
    for (int i = 0; i < m; i++)
#pragma hicuda loop_partition
        for (int j = 0; j < n; j++) {
            int value = c[i * n + j + 1L + (int)back];
            if (back < 2) value += c[i * n + j + 1L + back];
            d[j * m + i] = value;
        }
#pragma hicuda kernel_end
    SHOW(d);
    const int side = m < n ? m : n;
#pragma hicuda kernel mirrored_bytes // runs: transposed
#pragma hicuda loop_partition // applied: pack
    for (int i = 0; i < side; i++)
#pragma hicuda loop_partition
        for (int j = 0; j < i; j++) c[j * n + i] += c[i * n + j];
#pragma hicuda kernel_end
    SHOW(c);
    // At the start of a row, the subscripts would wrap around.
#pragma hicuda kernel shifted // runs: transposed
#pragma hicuda loop_partition
    for (unsigned i = 0; i < m; i++)
#pragma hicuda loop_partition
        for (unsigned j = 0; j < n; j++)
            if (i > 0 && j > 0) d[(j - 1) * m + i - 1] = c[(i - 1) * n + j - 1];
#pragma hicuda kernel_end
    SHOW(d);
    // The difference wraps around, so a tile's corners do not tell whether the band crosses it.
#pragma hicuda kernel band // runs: transposed
#pragma hicuda loop_partition // applied: transpose
    for (unsigned i = 0; i < m; i++)
#pragma hicuda loop_partition
        for (unsigned j = 0; j < n; j++)
            if (j - i - 9 < 5) b[j * m + i] += a[i * n + j];
#pragma hicuda kernel_end
    SHOW(b);
#pragma hicuda kernel padded // runs: transposed
#pragma hicuda loop_partition // applied: transpose align-stores
    for (int i = 0; i < m; i++)
#pragma hicuda loop_partition
        for (int j = 0; j < n; j++) {
            if (i >= m - m / 2) b[j * m + i] = j < width ? a[(i - m / 2) * n + j] : 0;
            else b[j * m + i] = j % 2 ? a[(i + m / 2) * n + j] : 1;
        }
#pragma hicuda kernel_end
    SHOW(b);
#pragma hicuda kernel stencil // runs: transposed
#pragma hicuda loop_partition // applied: transpose align-stores
    for (int j = 1; j < n - 1; j++)
#pragma hicuda loop_partition
        for (int i = 1; i < m - 1; i++)
            b[j * m + i] = a[i * n + j - 1] + 2 * a[i * n + j + 1] + 3 * a[(i - 1) * n + j] - a[(i + 1) * n + j];
#pragma hicuda kernel_end
    SHOW(b);
#pragma hicuda kernel bordered // runs: transposed
#pragma hicuda loop_partition reduction(+: total)
    for (unsigned i = 2; i < (m > 1 ? m - 1 : 0); i++)
#pragma hicuda loop_partition
        for (int j = n - 4; j >= 0; j--) {
            b[j * m + i] += a[i * n + j + 3] - 2 * a[(i - 2) * n + j] + a[(i + 1) * n + j + 1] * a[i * n + j + 3];
            total += a[i * n + j] > 4;
        }
#pragma hicuda kernel_end
    SHOW(b);
    printf("%d\n", total);
#pragma hicuda kernel masked // runs: transposed
#pragma hicuda loop_partition
    for (int i = 0; i < m; i++)
#pragma hicuda loop_partition
        for (int j = 1; j < n; j++) b[j * m + i] = d[j * m + i] * (a[i * n + j] - a[i * n + j - 1]);
#pragma hicuda kernel_end
    SHOW(b);
#pragma hicuda kernel clamped // runs: transposed
#pragma hicuda loop_partition // applied: transpose
    for (int i = 0; i < m; i++)
#pragma hicuda loop_partition
        for (int j = 0; j < n; j++)
            b[j * m + i] += a[i * n + (j ? j - 1 : 0)] + 2 * a[i * n + j] + (i < m - 1 ? a[(i + 1) * n + j] : 0);
#pragma hicuda kernel_end
    SHOW(b);
}

int main(void)
{
    static const int squares[][2] = {{0, 1}, {1, 1}, {2, 3}, {70, 72}, {261, 263}, {67, 67}};
    for (int s = 0; s < COUNT(squares); s++) in_place(squares[s][0], squares[s][1], s % 3 == 2);
    static const int sizes[][3] = {{0, 4, 1}, {4, 0, 1}, {1, 1, 1}, {3, 70, 9}, {531, 290, 999}, {264, 131, -30}};
    for (int s = 0; s < COUNT(sizes); s++) parts(sizes[s][0], sizes[s][1], sizes[s][2]);
    return 0;
}
