#include "evolvd/log.h"

#include <stdarg.h>
#include <stdio.h>
#include <time.h>

void ev_log(const char *level, const char *format, ...) {
    char message[1024] = "";
    va_list arguments;
    va_start(arguments, format);
    (void)vsnprintf(message, sizeof message, format, arguments);
    va_end(arguments);
    /* Messages quote users' text, which must not be able to start a line of its own. */
    for (char *at = message; *at; at++) {
        if ((unsigned char)*at < ' ') {
            *at = '?';
        }
    }
    char stamp[32] = "";
    time_t now = time(NULL);
    struct tm parts;
    if (gmtime_r(&now, &parts)) {
        (void)strftime(stamp, sizeof stamp, "%Y-%m-%dT%H:%M:%SZ", &parts);
    }
    (void)fprintf(stderr, "%s %s: %s\n", stamp, level, message);
}
