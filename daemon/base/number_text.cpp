// C has no call that finds a double's shortest digits; the C++ library does.
#include "evolvd/text.h"

#include <array>
#include <charconv>
#include <cmath>

void ev_write_number(ev_buffer *out, double value) {
    if (!std::isfinite(value)) {
        ev_write_text(out, "null");
        return;
    }
    std::array<char, 32> digits{};
    const char *end = std::to_chars(digits.data(), digits.data() + digits.size(), value).ptr;
    ev_buffer_append(out, digits.data(), static_cast<size_t>(end - digits.data()));
}
