/* The dashboard's files, which are compiled into the binary. */
#include "call.h"
#include "evolvd/embedded.h"

#include <stdio.h>
#include <string.h>

extern const ev_embedded_file ev_web_files[];

/* The page may load and call nothing but this daemon. Trusted Types make the browser refuse every
 * way of parsing a string as HTML, so a user's text cannot become markup. */
static const char policy[] = "default-src 'none'; script-src 'self'; style-src 'self'; "
                             "img-src 'self'; connect-src 'self'; base-uri 'none'; "
                             "form-action 'none'; frame-ancestors 'none'; "
                             "require-trusted-types-for 'script'; trusted-types 'none'";

static const char *type_of(const char *name) {
    static const char *const types[][2] = {
        {".html", "text/html; charset=utf-8"}, {".js", "text/javascript; charset=utf-8"},
        {".css", "text/css; charset=utf-8"},   {".svg", "image/svg+xml"},
        {".txt", "text/plain; charset=utf-8"},
    };
    const char *ending = strrchr(name, '.');
    for (size_t i = 0; ending && i < EV_COUNT_OF(types); i++) {
        if (strcmp(ending, types[i][0]) == 0) {
            return types[i][1];
        }
    }
    return "application/octet-stream";
}

static bool reply_file(ev_call *call, const ev_embedded_file *file, ev_error *error) {
    char tag[80];
    (void)snprintf(tag, sizeof tag, "\"%s\"", file->sha256);
    const char *cached = ev_call_header(call, "If-None-Match");
    unsigned status = cached && strstr(cached, tag) ? MHD_HTTP_NOT_MODIFIED : MHD_HTTP_OK;
    return ev_reply_constant(call, status, file->bytes, type_of(file->name), error) &&
           ev_reply_header(call, "ETag", tag, error) &&
           ev_reply_header(call, "Cache-Control", "no-cache", error) &&
           ev_reply_header(call, "Content-Security-Policy", policy, error);
}

/* Our own files are named from api/, and those of Chart.js have no folder. */
static const char *served_name(const ev_embedded_file *file) {
    const char *slash = strchr(file->name, '/');
    return slash ? slash + 1 : file->name;
}

bool ev_get_web_file(ev_call *call, ev_error *error) {
    char name[256];
    (void)snprintf(name, sizeof name, "%s%s%s", call->id ? call->id : "index.html",
                   call->name ? "/" : "", call->name ? call->name : "");
    for (const ev_embedded_file *file = ev_web_files; file->name; file++) {
        if (strcmp(served_name(file), name) == 0) {
            return reply_file(call, file, error);
        }
    }
    return EV_FAIL(error, EV_ERR_NOT_FOUND, "the dashboard has no file %s", name);
}
