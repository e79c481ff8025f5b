#include "evolvd/log.h"

#include "evolvd/memory.h"

#include <errno.h>
#include <limits.h>
#include <math.h>
#include <poll.h>
#include <pthread.h>
#include <stdarg.h>
#include <stdatomic.h>
#include <stdio.h>
#include <string.h>
#include <time.h>
#include <unistd.h>
#include <utf8proc.h>

enum { MESSAGE_BYTES = 1024, FIELD_BYTES = 200, PATIENCE_MILLISECONDS = 200 };

/* A pipe takes this much whole, and without blocking once it says that it has room. */
typedef struct line {
    char text[PIPE_BUF];
    size_t size;
} line;

_Static_assert(160 + MESSAGE_BYTES + EV_LOG_FIELDS * (FIELD_BYTES + 32) < PIPE_BUF,
               "the longest line must fit");

static const char *const levels[] = {"debug", "info", "warning", "error"};

static struct {
    size_t least_level;
    bool as_text;
    pthread_mutex_t lock;
    uint64_t unreported; /* lines dropped since the last that was written */
    _Atomic uint64_t dropped;
} sink = {.least_level = 1, .lock = PTHREAD_MUTEX_INITIALIZER};

static size_t rank_of(const char *level) {
    size_t rank = 0;
    while (rank < EV_COUNT_OF(levels) && strcmp(levels[rank], level) != 0) {
        rank++;
    }
    return rank;
}

bool ev_log_configure(const char *level, const char *format, ev_error *error) {
    bool automatic = strcmp(format, "auto") == 0;
    sink.least_level = rank_of(level);
    sink.as_text = automatic ? isatty(STDERR_FILENO) : strcmp(format, "text") == 0;
    if (sink.least_level == EV_COUNT_OF(levels)) {
        return EV_FAIL(error, EV_ERR_INVALID,
                       "--log-level must be debug, info, warning or error, not \"%s\"", level);
    }
    return automatic || sink.as_text || strcmp(format, "json") == 0 ||
           EV_FAIL(error, EV_ERR_INVALID, "--log-format must be auto, json or text, not \"%s\"",
                   format);
}

EV_PRINTF(2) static void put(line *out, const char *format, ...) {
    size_t room = sizeof out->text - out->size;
    va_list arguments;
    va_start(arguments, format);
    int size = vsnprintf(out->text + out->size, room, format, arguments);
    va_end(arguments);
    out->size += size > 0 ? ev_min_size((size_t)size, room - 1) : 0;
}

/* What could end a line, steer a terminal, or turn the text's direction. */
static bool is_unsafe(utf8proc_int32_t character) {
    utf8proc_category_t category = utf8proc_category(character);
    return category == UTF8PROC_CATEGORY_CC || category == UTF8PROC_CATEGORY_ZL ||
           category == UTF8PROC_CATEGORY_ZP ||
           (category == UTF8PROC_CATEGORY_CF && character <= UINT16_MAX);
}

/* Cuts the text once it has taken `most` bytes of the line. */
static void put_escaped(line *out, const char *text, size_t most) {
    size_t end = out->size + most;
    utf8proc_ssize_t left = (utf8proc_ssize_t)strlen(text);
    while (left > 0 && out->size < end) {
        utf8proc_int32_t character = 0;
        utf8proc_ssize_t size = utf8proc_iterate((const utf8proc_uint8_t *)text, left, &character);
        if (size < 1) {
            put(out, "?");
            size = 1;
        } else if (is_unsafe(character)) {
            put(out, "\\u%04x", (unsigned)character);
        } else if (!sink.as_text && (character == '"' || character == '\\')) {
            put(out, "\\%c", *text);
        } else {
            memcpy(out->text + out->size, text, (size_t)size);
            out->size += (size_t)size;
        }
        text += size;
        left -= size;
    }
    put(out, "%s", left > 0 ? "..." : "");
}

static void put_time(line *out) {
    struct timespec now = {0};
    struct tm parts;
    char stamp[32] = "";
    if (clock_gettime(CLOCK_REALTIME, &now) == 0 && gmtime_r(&now.tv_sec, &parts)) {
        (void)strftime(stamp, sizeof stamp, "%Y-%m-%dT%H:%M:%S", &parts);
    }
    put(out, "%s.%03ldZ", stamp, now.tv_nsec / 1000000);
}

static void put_field(line *out, const ev_log_field *field) {
    if (field->is_number && isfinite(field->number)) {
        put(out, ",\"%s\":%.15g", field->name, round(field->number * 1e6) / 1e6);
    } else if (field->text) {
        put(out, ",\"%s\":\"", field->name);
        put_escaped(out, field->text, FIELD_BYTES);
        put(out, "\"");
    }
}

static void compose(line *out, const char *level, const ev_log_facts *facts, const char *message) {
    out->size = 0;
    put(out, "%s", sink.as_text ? "" : "{\"time\":\"");
    put_time(out);
    if (sink.as_text) {
        put(out, " %s: ", level);
        put_escaped(out, message, MESSAGE_BYTES);
        put(out, "\n");
        return;
    }
    put(out, "\",\"level\":\"%s\",\"event\":\"%s\",\"message\":\"", level, facts->event);
    put_escaped(out, message, MESSAGE_BYTES);
    put(out, "\"");
    for (size_t i = 0; i < EV_LOG_FIELDS; i++) {
        put_field(out, &facts->fields[i]);
    }
    put(out, "}\n");
}

static bool send_line(const line *sent, int milliseconds) {
    struct pollfd reader = {.fd = STDERR_FILENO, .events = POLLOUT};
    int ready = 0;
    do {
        ready = poll(&reader, 1, milliseconds);
    } while (ready < 0 && errno == EINTR);
    return ready > 0 && write(STDERR_FILENO, sent->text, sent->size) == (ssize_t)sent->size;
}

/* Under the lock. A reader that has fallen behind is not waited for until it has caught up. */
static bool own_up_to_gap(void) {
    line notice;
    ev_log_facts facts = {"log_gap", {EV_LOG_NUMBER("lines", sink.unreported)}};
    compose(&notice, "warning", &facts, "lines were dropped, because the log could not be written");
    sink.unreported = send_line(&notice, 0) ? 0 : sink.unreported;
    return sink.unreported == 0;
}

static void write_line(const char *level, const ev_log_facts *facts, const char *format,
                       va_list arguments) {
    if (rank_of(level) < sink.least_level) {
        return;
    }
    char message[2 * MESSAGE_BYTES] = "";
    (void)vsnprintf(message, sizeof message, format, arguments);
    line out;
    compose(&out, level, facts, message);
    pthread_mutex_lock(&sink.lock);
    if ((sink.unreported > 0 && !own_up_to_gap()) || !send_line(&out, PATIENCE_MILLISECONDS)) {
        sink.unreported++;
        sink.dropped++;
    }
    pthread_mutex_unlock(&sink.lock);
}

void ev_log(const char *level, const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    write_line(level, &(ev_log_facts){.event = "daemon"}, format, arguments);
    va_end(arguments);
}

void ev_log_event(const char *level, const ev_log_facts *facts, const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    write_line(level, facts, format, arguments);
    va_end(arguments);
}

uint64_t ev_log_lines_dropped(void) {
    return sink.dropped;
}
