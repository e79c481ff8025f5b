#include "parse_double.h"

#include <fast_float/fast_float.h>

bool ev_parse_double(const char *text, size_t size, char decimal, double *value) {
    const char *end = text + size;
    if (size > 1 && text[0] == '+' && text[1] != '-') {
        text++;
    }
    const fast_float::parse_options options(fast_float::chars_format::general, decimal);
    const auto result = fast_float::from_chars_advanced(text, end, *value, options);
    // Newer versions call overflow and underflow errors, but still store the rounded value.
    return result.ec != std::errc::invalid_argument && result.ptr == end;
}
