/* What kernels print, and why they stop. OpenCL's own printf takes no string but a literal, and may drop lines. */
#include "hicupy_opencl_internal.h"

#include <stddef.h>

#define LOG_BYTES ((size_t)64 << 20)

/* As in templates/opencl/log.cl.j2. After it come the calls of printf: each is its format, then its values.
   A number takes a word of 8 bytes, and a string as many as it needs with its final zero. */
typedef struct {
    uint32_t words, overflowed, stopped;
    char reason[1012];
} heading;

static void *log_buffer;
static bool is_open;

const char *hicupy_cl_open_log(void **buffer)
{
    static const heading empty;
    const char *problem = log_buffer ? NULL : hicupy_cl_buffer(&log_buffer, LOG_BYTES, NULL);
    if (!problem && !is_open)
        problem = hicupy_cl_problem(hicupy_cl.EnqueueWriteBuffer(hicupy_cl.queue, log_buffer, false, 0, offsetof(heading, reason),
                                                                 (void *)&empty, 0, NULL, NULL));
    is_open = !problem;
    *buffer = log_buffer;
    return problem;
}

static const char *next_text(const uint64_t **at)
{
    const char *text = (const char *)*at;
    *at += strlen(text) / 8 + 1;
    return text;
}

static void print_call(const uint64_t **at)
{
    for (const char *format = next_text(at); *format;) {
        size_t plain = strcspn(format, "%");
        fwrite(format, 1, plain, stdout);
        if (!*(format += plain) || !format[1]) break;
        /* The compiler has checked the format. A width of `*` is written into the conversion. */
        char conversion[64] = "%";
        size_t length = 1;
        while (!strchr("%cdiouxXpeEfgGaAs", *++format) && length < sizeof conversion - 16)
            length += *format == '*' ? sprintf(conversion + length, "%d", (int)*(*at)++) : sprintf(conversion + length, "%c", *format);
        const char letter = conversion[length] = *format++;
        double real;
        if (letter == '%') putchar('%');
        else if (letter == 's') printf(conversion, next_text(at));
        else if (strchr("eEfgGaA", letter)) printf(conversion, *(double *)memcpy(&real, (*at)++, sizeof real));
        else printf(conversion, *(*at)++);
    }
}

const char *hicupy_cl_read_log(void)
{
    static heading told;
    if (!is_open) return NULL;
    is_open = false;
    int error = hicupy_cl.EnqueueReadBuffer(hicupy_cl.queue, log_buffer, true, 0, sizeof told, &told, 0, NULL, NULL);
    if (error) return hicupy_cl_problem(error);
    if (told.overflowed) return "it printed more than 64 MiB";
    uint64_t *words = calloc(told.words + 1, sizeof *words);
    if (!words) return "the host is out of memory";
    if (told.words)
        error = hicupy_cl.EnqueueReadBuffer(hicupy_cl.queue, log_buffer, true, sizeof told, told.words * sizeof *words, words, 0, NULL, NULL);
    for (const uint64_t *at = words; !error && at < words + told.words;) print_call(&at);
    free(words);
    return told.stopped ? told.reason : hicupy_cl_problem(error);
}
