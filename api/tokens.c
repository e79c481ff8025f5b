/* Bearer tokens. Only their digests are kept, and no message quotes a line of their file. */
#include "evolvd/log.h"
#include "guard.h"

#include <errno.h>
#include <nettle/memops.h>
#include <nettle/sha2.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>
#include <sys/stat.h>

enum { MAX_SECRET_FILE = 1024 * 1024, MAX_TOKEN = 1024, GUESSABLE_BELOW = 16 };

typedef struct token {
    uint8_t digest[SHA256_DIGEST_SIZE];
    ev_access grants;
} token;

static void digest_of(const char *text, size_t size, uint8_t digest[SHA256_DIGEST_SIZE]) {
    struct sha256_ctx hash;
    sha256_init(&hash);
    sha256_update(&hash, size, (const uint8_t *)text);
    sha256_digest(&hash, SHA256_DIGEST_SIZE, digest);
}

char *ev_secret_read(const char *flag, const char *path, ev_error *error) {
    char *text = EV_NEW(char, MAX_SECRET_FILE + 1, error);
    if (!text) {
        return NULL;
    }
    FILE *file = fopen(path, "re");
    size_t size = file ? fread(text, 1, MAX_SECRET_FILE + 1, file) : 0;
    const char *fault = !file || ferror(file)    ? strerror(errno)
                        : size > MAX_SECRET_FILE ? "it is too large"
                        : strlen(text) != size   ? "it is not ASCII text"
                                                 : NULL;
    if (file) {
        (void)fclose(file);
    }
    if (fault) {
        ev_error_set(error, EV_ERR_INVALID, "cannot read %s %s: %s", flag, path, fault);
        free(text);
        return NULL;
    }
    return text;
}

void ev_secret_free(char *text) {
    if (text) {
        explicit_bzero(text, MAX_SECRET_FILE);
        free(text);
    }
}

static bool can_be_sent(const char *word) {
    size_t size = 0;
    while (word[size] > ' ' && word[size] <= '~') {
        size++;
    }
    return !word[size] && size <= MAX_TOKEN;
}

static bool read_line(char *line, size_t number, ev_buffer *tokens, ev_error *error) {
    static const char blanks[] = " \t\r";
    char *rest = NULL;
    const char *word = strtok_r(line, blanks, &rest);
    if (!word || word[0] == '#') {
        return true;
    }
    const char *role = strtok_r(NULL, blanks, &rest);
    const char *after = role && role[0] != '#' ? strtok_r(NULL, blanks, &rest) : NULL;
    bool reads = role && strcmp(role, "read") == 0;
    bool full = !role || role[0] == '#' || strcmp(role, "full") == 0;
    if (!can_be_sent(word) || !(reads || full) || (after && after[0] != '#')) {
        ev_error_set(error, EV_ERR_INVALID, "line %zu of the token file is not a token", number);
        ev_error_hint(error,
                      "write up to %d ASCII characters with no spaces, then \"read\" or \"full\"",
                      MAX_TOKEN);
        return false;
    }
    if (strlen(word) < GUESSABLE_BELOW) {
        ev_log("warning", "the token on line %zu is short enough to be guessed", number);
    }
    token made = {.grants = reads ? EV_ACCESS_READ : EV_ACCESS_WRITE};
    digest_of(word, strlen(word), made.digest);
    EV_BUFFER_PUT(tokens, made);
    return ev_buffer_check(tokens, error);
}

static bool read_tokens(const char *path, ev_buffer *tokens, ev_error *error) {
    static const char mark[] = "\xef\xbb\xbf";
    char *text = ev_secret_read("--token-file", path, error);
    if (!text) {
        return false;
    }
    char *rest = text + (strncmp(text, mark, strlen(mark)) == 0 ? strlen(mark) : 0);
    bool ok = true;
    for (size_t number = 1; ok && rest; number++) {
        ok = read_line(strsep(&rest, "\n"), number, tokens, error);
    }
    ev_secret_free(text);
    struct stat facts;
    if (stat(path, &facts) == 0 && (facts.st_mode & S_IROTH)) {
        ev_log("warning", "every user of this machine can read %s", path);
    }
    return ok &&
           (tokens->size > 0 || EV_FAIL(error, EV_ERR_INVALID, "there is no token in %s", path));
}

bool ev_tokens_load(ev_api *api, ev_error *error) {
    ev_buffer tokens = {0};
    bool ok = read_tokens(api->settings.token_file, &tokens, error);
    if (ok) {
        pthread_mutex_lock(&api->tokens_lock);
        ev_buffer earlier = api->tokens;
        api->tokens = tokens;
        pthread_mutex_unlock(&api->tokens_lock);
        ev_log("info", "tokens read: %zu", tokens.size / sizeof(token));
        tokens = earlier;
    }
    ev_buffer_free(&tokens);
    return ok;
}

/* Digests have one length and every one is compared whole, so the time tells nothing of them. */
static ev_access granted_to(ev_api *api, const char *given) {
    size_t size = strlen(given);
    while (size > 0 && strchr(" \t", given[size - 1])) {
        size--;
    }
    uint8_t digest[SHA256_DIGEST_SIZE];
    digest_of(given, size, digest);
    unsigned grants = 0;
    pthread_mutex_lock(&api->tokens_lock);
    const token *tokens = (const token *)api->tokens.data;
    for (size_t i = 0; i < api->tokens.size / sizeof *tokens; i++) {
        grants |= (unsigned)memeql_sec(tokens[i].digest, digest, sizeof digest) << tokens[i].grants;
    }
    pthread_mutex_unlock(&api->tokens_lock);
    /* A token that is listed both ways gets the lesser. */
    return grants & 1U << EV_ACCESS_READ ? EV_ACCESS_READ
           : grants                      ? EV_ACCESS_WRITE
                                         : EV_ACCESS_OPEN;
}

/* NULL if the call has none. */
static const char *token_of(const ev_call *call) {
    static const char scheme[] = "Bearer ";
    const char *given = ev_call_header(call, "Authorization");
    if (!given || strncasecmp(given, scheme, strlen(scheme)) != 0) {
        return NULL;
    }
    given += strlen(scheme);
    return given + strspn(given, " ");
}

bool ev_get_access(ev_call *call, ev_error *error) {
    static const char *const names[] = {
        [EV_ACCESS_OPEN] = "none", [EV_ACCESS_READ] = "read", [EV_ACCESS_WRITE] = "full"};
    bool needs_token = call->api->settings.token_file != NULL;
    const char *given = token_of(call);
    ev_access granted = !needs_token ? EV_ACCESS_WRITE
                        : given      ? granted_to(call->api, given)
                                     : EV_ACCESS_OPEN;
    json_t *access = json_pack("{ss sb}", "access", names[granted], "needs_token", needs_token);
    return ev_reply_json(call, MHD_HTTP_OK, ev_json_checked(access, error), error);
}

bool ev_tokens_check(const ev_call *call, ev_error *error) {
    ev_access needed = call->route ? ev_route_access(call->route) : EV_ACCESS_READ;
    if (!call->api->settings.token_file || needed == EV_ACCESS_OPEN) {
        return true;
    }
    const char *given = token_of(call);
    if (!given) {
        ev_error_set(error, EV_ERR_UNAUTHORIZED, "this daemon needs a token");
        ev_error_hint(error, "send the header \"Authorization: Bearer TOKEN\"");
        return false;
    }
    ev_access granted = granted_to(call->api, given);
    if (granted == EV_ACCESS_OPEN) {
        return EV_FAIL(error, EV_ERR_UNAUTHORIZED, "the token is not one of this daemon's");
    }
    return !call->route || granted >= needed ||
           EV_FAIL(error, EV_ERR_FORBIDDEN, "the token is read-only, and %s %s needs a full one",
                   call->route->method, call->route->path);
}
