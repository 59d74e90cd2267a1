// Pointers inside copied structs and arrays, in a struct passed whole, and ones that a kernel changes.
#include <stdio.h>
#include <stdlib.h>

struct layer { int count; int *weights, *end; };
struct node { int value; struct node *next; };
struct matrix { int rows, cols; int *data; };

static int total(const struct layer *layer)
{
    int sum = 0;
    for (const int *w = layer->weights; w != layer->end; w++) sum += *w;
    return sum;
}

static int *at(struct matrix *m, int r, int c) { return &m->data[r * m->cols + c]; }
static int first_of(struct matrix m) { return m.data[0]; }

int main(void)
{
    struct layer layers[5];
    struct node nodes[9];
    int out[9] = {0}, cells[12], *pair[2] = {cells, cells + 6};
    for (int k = 0; k < 5; k++) {
        layers[k] = (struct layer){k + 1, malloc((k + 1) * sizeof(int))};
        layers[k].end = layers[k].weights + k + 1;
        for (int w = 0; w <= k; w++) layers[k].weights[w] = 10 * k + w;
#pragma hicuda global alloc layers[k].weights[0:k] copyin
    }
    for (int k = 0; k < 9; k++) nodes[k] = (struct node){k * k, k < 6 ? &nodes[k + 3] : NULL};
    for (int k = 0; k < 12; k++) cells[k] = k + 1;
    struct matrix value = {3, 4, cells}, *m = &value;
#pragma hicuda global alloc nodes[*] pair[*] copyin
#pragma hicuda global alloc m->data[0:11] copyin
#pragma hicuda kernel follow tblock(2) thread(4)
#pragma hicuda loop_partition over_tblock over_thread
    for (int i = 0; i < 9; i++) {
        for (struct node *n = &nodes[i]; n; n = n->next) out[i] += n->value;
        if (i < 5) out[i] += 100 * total(&layers[i]);
        *at(m, (i + 1) / 4, (i + 1) % 4) += first_of(value) + i;
    }
#pragma hicuda kernel_end
#pragma hicuda kernel swap tblock(1) thread(1)
    int *kept = pair[0];
    pair[0] = pair[1] + 1;
    pair[1] = kept;
    pair[0][0] += 1000;
#pragma hicuda kernel_end
#pragma hicuda global copyout nodes[*] pair[*] cells[*]
    for (int i = 0; i < 9; i++) printf("%d %d %d\n", out[i], cells[i], nodes[i].next ? nodes[i].next->value : -1);
    printf("%d %d\n", pair[0][0], pair[1][0]);
    return 0;
}
