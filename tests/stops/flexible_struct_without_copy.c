// A struct that goes on past its size cannot be copied implicitly.
// expect-stop: 'list', which has no device copy
#include <stdlib.h>

struct list { int count, items[]; };
int out[4];

static int item(const struct list *list, int i) { return list->items[i % list->count]; }

int main(void)
{
    struct list *list = calloc(5, sizeof(int));
    list->count = 4;
#pragma hicuda kernel gather tblock(1) thread(4)
#pragma hicuda loop_partition over_thread
    for (int i = 0; i < 4; i++) out[i] = item(list, i);
#pragma hicuda kernel_end
    return 0;
}
