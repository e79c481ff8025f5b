/* Errors. A function that can fail takes an `ev_error *` last and returns false or NULL after
 * filling it. One list gives the enum, the JSON code, the HTTP status and the documentation. */
#ifndef EVOLVD_ERROR_H
#define EVOLVD_ERROR_H

#include <stdbool.h>
#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

#define EV_ERROR_LIST(X)                                                                          \
    X(MALFORMED, "malformed_request", 400, "The request could not be parsed.")                    \
    X(UNAUTHORIZED, "unauthorized", 401, "The bearer token is absent or wrong.")                  \
    X(FORBIDDEN, "forbidden", 403, "A read-only token, or a Host or origin that is not allowed.") \
    X(NOT_FOUND, "not_found", 404, "No such route, dataset, job, model or operating point.")      \
    X(METHOD, "method_not_allowed", 405, "The route exists, but not for this method.")            \
    X(CONFLICT, "conflict", 409, "The item is in use, not ready, or its name is taken.")          \
    X(TOO_LARGE, "too_large", 413, "The body or its expansion is over a limit.")                  \
    X(UNKNOWN_FIELD, "unknown_parameter", 422, "A field or parameter that does not exist.")       \
    X(INVALID, "invalid_parameter", 422, "A field or parameter is absent or has a bad value.")    \
    X(BAD_TABLE, "bad_table", 422, "The table could not be read.")                                \
    X(MISSING_COLUMN, "missing_column", 422, "The table lacks a column that is needed.")          \
    X(BAD_TARGET, "bad_target", 422, "The target column cannot be learned.")                      \
    X(NO_DEVICE, "device_unavailable", 422, "The requested device is not on this server.")        \
    X(QUEUE_FULL, "queue_full", 429, "Too many jobs are queued. Try again later.")                \
    X(HEADERS, "headers_too_large", 431, "The URL and the headers are over the limit.")           \
    X(DAMAGED, "damaged_data", 500, "A stored file or checkpoint is not what was written.")       \
    X(STORAGE, "storage_error", 500, "The database or the data directory failed.")                \
    X(DEVICE, "device_error", 500, "A GPU call failed.")                                          \
    X(INTERNAL, "internal_error", 500, "A fault in evolvd.")                                      \
    X(NO_MEMORY, "out_of_memory", 503, "Host or GPU memory ran out.")                             \
    X(BUSY, "busy", 503, "Too many connections, uploads or slow requests at once.")               \
    X(UNAVAILABLE, "unavailable", 503, "The daemon is starting or stopping.")

typedef enum ev_error_code {
    EV_OK,
#define EV_ERROR_ENUM(name, code, status, meaning) EV_ERR_##name,
    EV_ERROR_LIST(EV_ERROR_ENUM)
#undef EV_ERROR_ENUM
} ev_error_code;

/* Holds no pointers, so that it can be copied between threads and filled when memory is gone. */
typedef struct ev_error {
    ev_error_code code;
    int64_t row; /* counted from 1; 0 when no row applies */
    char message[512];
    char field[128];
    char column[256];
    char hint[256];
} ev_error;

#define EV_PRINTF(format_at) __attribute__((format(printf, format_at, (format_at) + 1)))

/* Replaces all of `error`. Text is cut to fit and made valid UTF-8, here and below. */
void ev_error_set(ev_error *error, ev_error_code code, const char *format, ...) EV_PRINTF(3);

/* Add detail to an error that is already set. */
void ev_error_field(ev_error *error, const char *format, ...) EV_PRINTF(2);
void ev_error_hint(ev_error *error, const char *format, ...) EV_PRINTF(2);
void ev_error_column(ev_error *error, const char *column);

/* For `return EV_FAIL(...)`. A macro, so that the static analyser sees the result. */
#define EV_FAIL(error, code, ...) (ev_error_set(error, code, __VA_ARGS__), false)
#define EV_OUT_OF_MEMORY(error) EV_FAIL(error, EV_ERR_NO_MEMORY, "the server is out of memory")

/* The same for EV_ERR_INVALID, naming the field. */
#define EV_FAIL_FIELD(error, field, ...) \
    (ev_error_set(error, EV_ERR_INVALID, __VA_ARGS__), ev_error_field(error, "%s", field), false)

const char *ev_error_name(ev_error_code code);
unsigned ev_error_http_status(ev_error_code code);

#ifdef __cplusplus
}
#endif
#endif
