/* The headers of glibc 2.38 and later redirect these functions to names that an older glibc lacks. The new ones differ
   only in reading a number that starts with 0b as binary. This is compiled as C11, which is not redirected. */

#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>

#define FORWARD_CONVERSION(result, name) \
    result __isoc23_##name(const char *text, char **end, int base) { return name(text, end, base); }

#define FORWARD_SCAN(source, name)                              \
    int __isoc23_##name(source from, const char *format, ...) { \
        va_list arguments;                                      \
        va_start(arguments, format);                            \
        int count = v##name(from, format, arguments);           \
        va_end(arguments);                                      \
        return count;                                           \
    }

FORWARD_CONVERSION(long, strtol)
FORWARD_CONVERSION(long long, strtoll)
FORWARD_CONVERSION(unsigned long, strtoul)
FORWARD_CONVERSION(unsigned long long, strtoull)
FORWARD_SCAN(const char *, sscanf)
FORWARD_SCAN(FILE *, fscanf)
