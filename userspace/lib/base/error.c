#include "lib/base/base.h"

static int negative(int code)
{
    if (code > 0)
        return -code;
    return code < 0 ? code : -EIO;
}

int fail(struct error *error, int code, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(error->text, sizeof error->text, format, arguments);
    va_end(arguments);
    return negative(code);
}

int fail_system(struct error *error, int code, const char *format, ...)
{
    char what[sizeof error->text];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(what, sizeof what, format, arguments);
    va_end(arguments);
    return fail(error, code, "%s: %s", what, strerror(abs(code)));
}

void complain(const char *format, ...)
{
    char text[2 * sizeof(struct error)];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(text, sizeof text, format, arguments);
    va_end(arguments);
    fprintf(stderr, "agentguard: %s\n", text);
}
