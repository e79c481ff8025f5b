#include "moment.h"

#include "evolvd/table.h"

#include <ctype.h>
#include <string.h>
#include <strings.h>
#include <time.h>

void ev_write_clock(ev_buffer *out, int64_t milliseconds) {
    long long seconds = milliseconds / 1000;
    ev_buffer_printf(out, "%02lld:%02lld:%02lld", seconds / 3600, seconds / 60 % 60, seconds % 60);
    if (milliseconds % 1000 != 0) {
        ev_buffer_printf(out, ".%03d", (int)(milliseconds % 1000));
    }
}

void ev_write_moment(ev_buffer *out, int64_t milliseconds, bool with_time) {
    int64_t clock =
        (milliseconds % EV_MILLISECONDS_A_DAY + EV_MILLISECONDS_A_DAY) % EV_MILLISECONDS_A_DAY;
    time_t midnight = (milliseconds - clock) / 1000;
    struct tm day = {0};
    (void)gmtime_r(&midnight, &day);
    ev_buffer_printf(out, "%04d-%02d-%02d", day.tm_year + 1900, day.tm_mon + 1, day.tm_mday);
    if (with_time || clock != 0) {
        ev_buffer_append(out, " ", 1);
        ev_write_clock(out, clock);
    }
}

void ev_write_date(ev_buffer *out, double days) {
    const double first_of_year_1 = -719162;
    const double last_of_year_9999 = 2932896;
    double seconds = fmin(fmax(days, first_of_year_1), last_of_year_9999) * 24 * 60 * 60;
    ev_write_moment(out, llround(seconds) * 1000, false);
}

typedef struct moment {
    struct tm parts;
    int milliseconds;
    bool afternoon;
} moment;

/* The conversion of strptime for a run of one letter, or NULL. */
static const char *conversion(char letter, size_t run) {
    static const char *const pairs[] = {"d%d", "H%H", "h%I", "m%M", "s%S",
                                        "E%a", "Z%z", "X%z", "z%z"};
    if (letter == 'y' || letter == 'M') {
        return letter == 'y' ? (run == 2 ? "%y" : "%Y") : (run > 2 ? "%b" : "%m");
    }
    for (size_t i = 0; i < EV_COUNT_OF(pairs); i++) {
        if (pairs[i][0] == letter) {
            return pairs[i] + 1;
        }
    }
    return NULL;
}

/* Gives the text after the field, or NULL. */
static const char *read_field(const char *at, char letter, size_t run, moment *read) {
    if (letter == 'a') {
        read->afternoon = strncasecmp(at, "pm", 2) == 0;
        return read->afternoon || strncasecmp(at, "am", 2) == 0 ? at + 2 : NULL;
    }
    if (letter == 'S') {
        const char *start = at;
        for (read->milliseconds = 0; isdigit((unsigned char)*at) && at - start < 3; at++) {
            read->milliseconds = 10 * read->milliseconds + (*at - '0');
        }
        return at > start ? at : NULL;
    }
    if (letter == 'z' && (strncmp(at, "UTC", 3) == 0 || strncmp(at, "GMT", 3) == 0)) {
        return at + 3;
    }
    const char *format = conversion(letter, run);
    return format ? strptime(at, format, &read->parts) : NULL;
}

bool ev_parse_moment(ev_cell cell, const char *pattern, int64_t *milliseconds) {
    char text[96] = {0};
    if (cell.size >= sizeof text) {
        return false;
    }
    memcpy(text, cell.text, cell.size);
    moment read = {.parts = {.tm_year = 70, .tm_mday = 1}};
    const char *at = text;
    for (bool quoted = false; at && *pattern; pattern++) {
        if (*pattern == '\'') {
            quoted = !quoted;
        } else if (quoted || !isalpha((unsigned char)*pattern)) {
            at = *at == *pattern ? at + 1 : NULL;
        } else {
            size_t run = strspn(pattern, (char[]){*pattern, '\0'});
            at = read_field(at, *pattern, run, &read);
            pattern += run - 1;
        }
    }
    struct tm parts = read.parts;
    parts.tm_hour += read.afternoon && parts.tm_hour < 12 ? 12 : 0;
    *milliseconds = (timegm(&parts) - read.parts.tm_gmtoff) * 1000 + read.milliseconds;
    /* timegm turns 30 February into a day of March. */
    return at && !*at && parts.tm_mday == read.parts.tm_mday && parts.tm_year > -1900;
}
