/* How a generated .cl file describes its kernels. A hicupy_kernel's `function` leads to one of these. */
#ifndef HICUPY_OPENCL_H
#define HICUPY_OPENCL_H

#include "hicupy_runtime.h"

enum { HICUPY_FAST_MATH = 1, HICUPY_UNCONTRACTED = 2, HICUPY_USES_DOUBLE = 4, HICUPY_USES_LONG_ATOMICS = 8 };

/* The build passes the first two, as the file's own flags ask. */
#ifndef HICUPY_MATHS
#define HICUPY_MATHS 0
#endif

/* The kernel's parameters, a letter each. The first three take the launcher's next parameter. */
enum {
    HICUPY_AS_VALUE = 'v',
    HICUPY_AS_POINTER = 'p', /* a buffer, then an offset in bytes */
    HICUPY_AS_BUFFER = 'b',  /* a value in a buffer of its own, since a parameter cannot hold every struct */
    HICUPY_CONSTANTS = 'C',
    HICUPY_TILES = 'T',   /* the local memory that the launch asks for, then its size */
    HICUPY_SCRATCH = 'S', /* local memory in which a block's threads exchange values */
    HICUPY_COUNTERS = 'N',
    HICUPY_LOG = 'L',
    HICUPY_KEPT = 'K',    /* as a pointer, then whether it has yet to be filled */
    HICUPY_SEGMENTS = 'M' /* all of them, then the sum of their addresses */
};

typedef struct {
    hicupy_site site;
    const char *region, *name;
    const char *source, *selection; /* the whole file, and the options that pick this kernel from it */
    const char *parameters;
    unsigned flags;
    int most_threads, least_blocks;
    long local_bytes, scratch_bytes, scratch_bytes_each, counter_bytes, kept_bytes;
    void *kept; /* strings and tables in global memory */
    void *built;
    unsigned long built_threads; /* the most in a block */
    char *refusal;               /* why it could not be built */
} hicupy_opencl_kernel;

/* Puts a file's text, and a final zero, in the program. */
#define HICUPY_EMBED(name, path)                                                                              \
    __asm__(".pushsection .rodata\n" #name ":\n.incbin \"" path "\"\n.byte 0\n.popsection"); \
    extern const char name[] __attribute__((visibility("hidden")))

#endif
