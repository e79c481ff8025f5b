/* JSON that was pasted along with a Markdown fence or a comment. It does not start as JSON does, so
 * it would be taken for delimited text, and then be refused for its quotes or be misread. */
#include "evolvd/table.h"

#include <string.h>

enum { SAMPLE = 4096 };

static const char blanks[] = " \t\r\n";

static bool starts_with(const char *text, const char *mark) {
    return strncmp(text, mark, strlen(mark)) == 0;
}

/* Gives `at` itself if no comment starts there. */
static const char *after_comment(const char *at) {
    if (starts_with(at, "/*")) {
        const char *end = strstr(at + 2, "*/");
        return end ? end + 2 : at;
    }
    return starts_with(at, "//") || *at == '#' ? at + strcspn(at, "\r\n") : at;
}

static const char *next_token(const char *at, bool *commented) {
    for (at += strspn(at, blanks); after_comment(at) != at; at += strspn(at, blanks)) {
        at = after_comment(at);
        *commented = true;
    }
    return at;
}

/* Whether an object's first key comes next, perhaps within a list. */
static bool leads_to_key(const char *at, bool *commented) {
    at = next_token(at, commented);
    at = *at == '[' ? next_token(at + 1, commented) : at;
    return *at == '{' && *next_token(at + 1, commented) == '"';
}

/* What follows the first fence and the name of its language, or NULL. */
static const char *after_fence(const char *text) {
    const char *fence = starts_with(text, "```") ? text : strstr(text, "\n```");
    if (!fence) {
        return NULL;
    }
    fence += strspn(fence, "\n`");
    return fence + strcspn(fence, "[{\r\n");
}

bool ev_check_json_is_bare(ev_bytes bytes, ev_error_code code, ev_error *error) {
    char top[SAMPLE + 1] = "";
    if (bytes.size > 0) {
        memcpy(top, bytes.data, ev_min_size(bytes.size, SAMPLE));
    }
    bool commented = false;
    if (leads_to_key(top, &commented) && commented) {
        ev_error_set(error, code, "this is JSON with a comment, which JSON does not allow");
        ev_error_hint(error, "remove every comment");
        return false;
    }
    const char *fenced = after_fence(top);
    if (fenced && leads_to_key(fenced, &commented)) {
        ev_error_set(error, code, "this is JSON inside a Markdown fence (```)");
        ev_error_hint(error, "send only what is between the fences");
        return false;
    }
    return true;
}
