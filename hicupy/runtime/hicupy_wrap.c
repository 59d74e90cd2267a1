/* With the linker's --wrap, a device copy ends when any part of the program frees its heap block. */
#include "hicupy_internal.h"

void __real_free(void *block);
void *__real_realloc(void *block, size_t size);

void __wrap_free(void *block)
{
    hicupy_forget_block(block);
    __real_free(block);
}

void *__wrap_realloc(void *block, size_t size)
{
    hicupy_forget_block(block);
    return __real_realloc(block, size);
}
