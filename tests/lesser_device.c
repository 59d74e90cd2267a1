/* An OpenCL loader that passes calls on to the real one, but reports a lesser device, and says what it builds. */
#define _GNU_SOURCE
#include <dlfcn.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define REAL(name) ((__typeof__(&name))dlsym(RTLD_NEXT, #name))
enum { MOST_THREADS = 0x1004, LOCAL_BYTES = 0x1023, EXTENSIONS = 0x1030 };

int clGetDeviceInfo(void *device, unsigned what, size_t room, void *value, size_t *size)
{
    int error = REAL(clGetDeviceInfo)(device, what, room, value, size);
    const char *told = getenv(what == MOST_THREADS ? "MOST_THREADS" : what == LOCAL_BYTES ? "LOCAL_BYTES" : "LACKS");
    if (!value || !told) return error;
    if (what == MOST_THREADS || what == LOCAL_BYTES) *(size_t *)value = atol(told);
    if (what == EXTENSIONS && strstr(value, told)) memset(strstr(value, told), ' ', strlen(told));
    return error;
}

void *clCreateProgramWithSource(void *context, unsigned count, const char **texts, const size_t *lengths, int *error)
{
    fputs("built from source\n", stderr);
    return REAL(clCreateProgramWithSource)(context, count, texts, lengths, error);
}
