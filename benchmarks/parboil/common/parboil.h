// Parboil's command line and checked file I/O. On any error these print a message and exit.
#ifndef PARBOIL_H
#define PARBOIL_H

#include <stddef.h>
#include <stdio.h>

#ifdef __cplusplus
#define _Noreturn [[noreturn]]
extern "C" {
#endif

// PROGRAM -i INPUT[,INPUT...] -o OUTPUT [-- PARAMETER...]
struct arguments {
    char **inputs;
    int input_count;
    const char *output;
    char **parameters;
    int parameter_count;
};

struct file {
    FILE *stream;
    const char *path;
};

_Noreturn void fail(const char *format, ...);
_Noreturn void fail_with_usage(void);

struct arguments parse_arguments(int argc, char **argv, const char *usage);
int parse_int(const char *text, const char *name, int least);

// The product of two sizes, which must fit the int that the kernels index with.
int element_count(long long a, long long b);
// Zeroed memory.
void *allocate(size_t count, size_t size);

// Binary data is taken in the host's byte order, and Parboil's files are little-endian.
struct file open_input(const char *path);
void read_binary(struct file in, void *data, size_t count, size_t size);
float *read_binary_floats(struct file in, size_t count);
int read_text_int(struct file in);
float read_text_float(struct file in);
// Data left over is an error: it means that the sizes were wrong.
void close_binary_input(struct file in);
void close_text_input(struct file in);

// One output at a time. It takes its name in close_output, which also reports failed writes.
struct file open_output(const char *path);
// As printf's "%g ", and faster.
void write_text_float(struct file out, float value);
void close_output(struct file out);

static inline int ceil_div(int a, int b) { return (int)((a + (b - 1LL)) / b); }

#ifdef __cplusplus
}
#endif

#endif
