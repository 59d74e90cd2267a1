#define _POSIX_C_SOURCE 200809L
#include "parboil.h"

#include <errno.h>
#include <limits.h>
#include <math.h>
#include <stdarg.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

static const char *program, *program_usage;
static char *unfinished_output;

void fail(const char *format, ...)
{
    va_list values;
    va_start(values, format);
    fprintf(stderr, "%s: error: ", program);
    vfprintf(stderr, format, values);
    fputc('\n', stderr);
    va_end(values);
    if (unfinished_output) remove(unfinished_output);
    exit(1);
}

void fail_with_usage(void)
{
    fprintf(stderr, "usage: %s %s\n", program, program_usage);
    exit(2);
}

struct arguments parse_arguments(int argc, char **argv, const char *usage)
{
    // Static, so that the list of inputs stays reachable and leak checkers stay quiet.
    static struct arguments args;
    program = argv[0];
    program_usage = usage;
    for (int i = 1; i < argc; i += 2) {
        if (strcmp(argv[i], "--") == 0) {
            args.parameters = argv + i + 1;
            args.parameter_count = argc - i - 1;
            break;
        }
        if (i + 1 == argc) fail_with_usage();
        char *value = argv[i + 1];
        if (strcmp(argv[i], "-o") == 0 && !args.output) {
            args.output = value;
        } else if (strcmp(argv[i], "-i") == 0 && !args.inputs) {
            args.inputs = allocate(strlen(value), sizeof *args.inputs);
            for (char *path = strtok(value, ","); path; path = strtok(NULL, ","))
                args.inputs[args.input_count++] = path;
        } else {
            fail_with_usage();
        }
    }
    if (!args.output) fail_with_usage();
    return args;
}

int parse_int(const char *text, const char *name, int least)
{
    char *end;
    long long value = strtoll(text, &end, 10);
    if (end == text || *end || value < least || value > INT_MAX)
        fail("%s must be a whole number from %d to %d, not '%s'", name, least, INT_MAX, text);
    return (int)value;
}

int element_count(long long a, long long b)
{
    if (b > 0 && a > INT_MAX / b) fail("%lld x %lld elements are too many: the limit is %d", a, b, INT_MAX);
    return (int)(a * b);
}

void *allocate(size_t count, size_t size)
{
    void *memory = calloc(count ? count : 1, size);
    if (!memory) fail("no memory for %zu elements of %zu bytes", count, size);
    return memory;
}

struct file open_input(const char *path)
{
    struct file in = {fopen(path, "rb"), path};
    if (!in.stream) fail("cannot open %s: %s", path, strerror(errno));
    return in;
}

static _Noreturn void fail_to_read(struct file in)
{
    if (ferror(in.stream)) fail("cannot read %s: %s", in.path, strerror(errno));
    if (feof(in.stream)) fail("%s holds less data than its sizes call for", in.path);
    fail("%s: expected a number near byte %ld", in.path, ftell(in.stream));
}

void read_binary(struct file in, void *data, size_t count, size_t size)
{
    if (fread(data, size, count, in.stream) != count) fail_to_read(in);
}

float *read_binary_floats(struct file in, size_t count)
{
    float *values = allocate(count, sizeof *values);
    read_binary(in, values, count, sizeof *values);
    return values;
}

// Text files reach hundreds of megabytes, and fscanf would take most of a run's time.
static int skip_space(FILE *stream)
{
    int c = getc_unlocked(stream);
    while (c == ' ' || (c >= '\t' && c <= '\r')) c = getc_unlocked(stream);
    return c;
}

static int is_digit(int c) { return c >= '0' && c <= '9'; }

int read_text_int(struct file in)
{
    int c = skip_space(in.stream), sign = c == '-' ? -1 : 1;
    if (c == '-' || c == '+') c = getc_unlocked(in.stream);
    if (!is_digit(c)) fail_to_read(in);
    long long value = 0;
    for (; is_digit(c); c = getc_unlocked(in.stream)) {
        value = 10 * value + sign * (c - '0');
        if (value < INT_MIN || value > INT_MAX)
            fail("%s: the number near byte %ld is out of range", in.path, ftell(in.stream));
    }
    ungetc(c, in.stream);
    return (int)value;
}

// Up to seven digits and their power of ten are exact floats, so one division rounds as strtof does.
static int is_short_decimal(const char *text, float *value)
{
    int sign = *text == '-' ? -1 : 1, digits = 0, number = 0, scale = 1, fraction = 0;
    for (text += sign < 0; *text; text++) {
        if (*text == '.' && !fraction++) continue;
        if (!is_digit(*text) || ++digits > 7) return 0;
        number = 10 * number + (*text - '0');
        if (fraction) scale *= 10;
    }
    *value = sign * ((float)number / scale);
    return digits;
}

float read_text_float(struct file in)
{
    char text[128], *end;
    size_t length = 0;
    int c = skip_space(in.stream);
    for (; c > ' ' && length < sizeof text - 1; c = getc_unlocked(in.stream)) {
        // In fixed columns, a sign may be all that separates two numbers.
        if ((c == '-' || c == '+') && length && text[length - 1] != 'e' && text[length - 1] != 'E') break;
        text[length++] = (char)c;
    }
    text[length] = 0;
    ungetc(c, in.stream);
    float value;
    if (is_short_decimal(text, &value)) return value;
    value = strtof(text, &end);
    if (!length) fail_to_read(in);
    if (*end || length == sizeof text - 1) fail("%s: expected a number near byte %ld", in.path, ftell(in.stream));
    return value;
}

static void close_input(struct file in, int data_left)
{
    if (data_left) fail("%s holds more data than its sizes call for", in.path);
    fclose(in.stream);
}

void close_binary_input(struct file in) { close_input(in, fgetc(in.stream) != EOF); }

void close_text_input(struct file in)
{
    char next;
    close_input(in, fscanf(in.stream, " %c", &next) == 1);
}

struct file open_output(const char *path)
{
    // Renaming would replace a link, a pipe or a device such as /dev/null, so those are written in place.
    struct stat status;
    if (lstat(path, &status) != 0 || S_ISREG(status.st_mode)) {
        size_t size = strlen(path) + 32;
        unfinished_output = allocate(size, 1);
        snprintf(unfinished_output, size, "%s.%ld.part", path, (long)getpid());
    }
    struct file out = {fopen(unfinished_output ? unfinished_output : path, "wb"), path};
    if (!out.stream) fail("cannot create %s: %s", path, strerror(errno));
    return out;
}

void write_text_float(struct file out, float value)
{
    if (!(value >= 1 && value <= 999999)) {
        fprintf(out.stream, "%g ", value);
        return;
    }
    double scaled = value;
    int decimals = 0;
    for (; scaled < 100000; decimals++) scaled *= 10;
    long digits = lrint(scaled);
    for (; decimals && digits % 10 == 0; decimals--) digits /= 10;
    char text[8];
    int length = 0;
    for (; digits; digits /= 10) {
        text[length++] = (char)('0' + digits % 10);
        if (length == decimals) text[length++] = '.';
    }
    while (length) putc_unlocked(text[--length], out.stream);
    putc_unlocked(' ', out.stream);
}

void close_output(struct file out)
{
    if (ferror(out.stream) || fclose(out.stream) != 0 ||
        (unfinished_output && rename(unfinished_output, out.path) != 0))
        fail("cannot write %s: %s", out.path, strerror(errno));
    free(unfinished_output);
    unfinished_output = NULL;
}
