// A member that a kernel writes through a pointer needs a device copy.
// expect-stop: 'state->count'
struct state { int count; };

static void set(struct state *state)
{
#pragma hicuda kernel set tblock(1) thread(1)
    state->count = 3;
#pragma hicuda kernel_end
}

int main(void)
{
    struct state own = {0};
    set(&own);
    return own.count != 3;
}
