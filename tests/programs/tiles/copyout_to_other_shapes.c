// A tile is stored elsewhere: shifted, reversed, and from a variable of the region into a row.
// stdout: 0 0 10 20 30 40 50 60 70 0
// stdout: 70 60 50 40 30 20 10 0 0 0
// stdout: 0 1 2 10 11 12
#include <stdio.h>

int main(void)
{
    int source[7] = {1, 2, 3, 4, 5, 6, 7}, shifted[10] = {0}, reversed[10] = {0}, rows[2][3];
#pragma hicuda global alloc source[*] shifted[*] reversed[*] copyin
#pragma hicuda global alloc rows[*][*]
#pragma hicuda kernel move tblock(2) thread(3)
#pragma hicuda loop_partition over_tblock over_thread
    for (int i = 0; i < 7; i++) {
#pragma hicuda shared alloc source[i] copyin
#pragma hicuda barrier
        source[i] *= 10;
#pragma hicuda barrier
#pragma hicuda shared copyout source[i] to shifted[i+2]
#pragma hicuda shared copyout source[i] to reversed[6-i]
#pragma hicuda shared remove source
    }
#pragma hicuda loop_partition over_tblock
    for (int r = 0; r < 2; r++) {
        int row[3];
#pragma hicuda shared alloc row[*]
#pragma hicuda loop_partition over_thread
        for (int c = 0; c < 3; c++) row[c] = 10 * r + c;
#pragma hicuda barrier
#pragma hicuda shared copyout row[*] to rows[r][*]
#pragma hicuda shared remove row
    }
#pragma hicuda kernel_end
#pragma hicuda global copyout shifted[*] reversed[*] rows[*][*]
    for (int i = 0; i < 10; i++) printf("%d%c", shifted[i], i == 9 ? '\n' : ' ');
    for (int i = 0; i < 10; i++) printf("%d%c", reversed[i], i == 9 ? '\n' : ' ');
    for (int i = 0; i < 6; i++) printf("%d%c", rows[i / 3][i % 3], i == 5 ? '\n' : ' ');
    return 0;
}
