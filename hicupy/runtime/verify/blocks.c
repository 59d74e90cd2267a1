/* Stops at a section that reaches past its heap block, before a transfer can damage the heap. */
#include "verify.h"

#include <malloc.h>

#define REMEMBERED 65536

/* A later block may take an earlier one's place here, and that one then goes unchecked. */
static struct block {
    uintptr_t address;
    size_t asked, usable;
} blocks[REMEMBERED];

void *__real_malloc(size_t bytes);
void *__real_calloc(size_t count, size_t size);

static struct block *entry_for(uintptr_t address) { return &blocks[address * 0x9e3779b97f4a7c15UL >> 48]; }

static void *remembered(void *block, size_t bytes)
{
    /* The runtime frees its own blocks without a word. */
    if (block && !hicupy_holds_lock())
        *entry_for((uintptr_t)block) = (struct block){(uintptr_t)block, bytes, malloc_usable_size(block)};
    return block;
}

__attribute__((weak)) void *__wrap_malloc(size_t bytes) { return remembered(__real_malloc(bytes), bytes); }
__attribute__((weak)) void *__wrap_calloc(size_t count, size_t size) { return remembered(__real_calloc(count, size), count * size); }

void hicupy_forget_size(uintptr_t address)
{
    if (entry_for(address)->address == address) entry_for(address)->address = 0;
}

void hicupy_check_size(hicupy_site site, const hicupy_section *section, const hicupy_box *box)
{
    char spelt[256];
    const struct block block = *entry_for(box->base);
    if (!box->run || block.address != box->base || box->end <= box->base + block.asked) return;
    /* A library may have freed it, and used the address again. */
    if (block.usable != malloc_usable_size((void *)block.address)) return;
    hicupy_fail(site, "%s needs %zu bytes, and '%s' points to a block of %zu; correct the section or the 'shape', and "
                "mind that a range includes its upper bound",
                hicupy_spell(section, spelt, sizeof spelt), (size_t)(box->end - box->base), section->name, block.asked);
}
