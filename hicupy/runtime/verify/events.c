/* Findings go to the file `events`, a whole line at a time, since two processes write it. */
#include "verify.h"

#include <fcntl.h>
#include <stdarg.h>
#include <unistd.h>

static __thread char line[1 << 14];
static __thread size_t used;

void hicupy_put(const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    used += vsnprintf(line + used, sizeof line - used, format, arguments);
    if (used >= sizeof line) used = sizeof line - 1;
    va_end(arguments);
}

void hicupy_event_begin(const char *event)
{
    used = 0;
    hicupy_put("{\"event\": \"%s\", \"kernel\": %d, \"launch\": %ld", event, hicupy_kernel_number, hicupy_launch_number);
}

void hicupy_put_text(const char *key, const char *text)
{
    hicupy_put(", \"%s\": \"", key);
    for (const unsigned char *c = (const unsigned char *)text; c && *c; c++)
        hicupy_put(*c < ' ' || *c == '"' || *c == '\\' ? "\\u%04x" : "%c", *c);
    hicupy_put("\"");
}

void hicupy_put_site(const char *key, hicupy_site site)
{
    hicupy_put(", \"%s\": {\"line\": %d", key, site.line);
    hicupy_put_text("file", site.file);
    hicupy_put("}");
}

void hicupy_put_array(const hicupy_array *array, uintptr_t address)
{
    const hicupy_section *section = &array->section;
    const hicupy_copy *copy = array->copy;
    hicupy_put(", \"offset\": %ld, \"array\": {\"serial\": %lu, \"type\": %d, \"element\": %lu, \"implicit\": %d",
               (long)(address - array->box.base), array->serial, section->type, section->element,
               array->kind == HICUPY_IMPLICIT_COPY);
    hicupy_put(", \"constant\": %d, \"ranges\": [", array->kind == HICUPY_CONSTANT_COPY);
    for (int d = 0; d < section->rank; d++)
        hicupy_put("%s[%ld, %ld, %ld]", d ? ", " : "", section->range[d].low, section->range[d].high,
                   section->range[d].length);
    hicupy_put("]");
    hicupy_put_text("name", section->name);
    hicupy_put_text("alias", array->aliases[0]);
    hicupy_put_text("older_alias", array->aliases[1]);
    if (copy ? copy->parent : array->is_row) hicupy_put(", \"row\": %ld", copy ? copy->row : array->row);
    hicupy_put_site("site", array->site);
    hicupy_put("}");
}

/* The file is opened each time, as the program may close what it does not know. */
void hicupy_event_end(void)
{
    char path[4096];
    hicupy_put("}\n");
    snprintf(path, sizeof path, "%s/events", hicupy_folder);
    int file = open(path, O_WRONLY | O_APPEND | O_CREAT, 0600);
    line[used - 1] = '\n';
    if (write(file, line, used) != (ssize_t)used) hicupy_fail(HICUPY_NOWHERE, "cannot record a finding in %s", path);
    close(file);
}
