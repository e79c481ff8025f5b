#include "guard.h"
#include "evolvd/log.h"

#include <signal.h>
#include <string.h>

static void on_hangup(uv_signal_t *handle, int number) {
    (void)number;
    ev_api *api = handle->data;
    ev_error error;
    if (!api->settings.token_file) {
        ev_log("info", "there is no token file to read again");
    } else if (!ev_tokens_load(api, &error)) {
        ev_log("error", "%s; the earlier tokens stay in force", error.message);
    }
}

bool ev_guard_open(ev_api *api, uv_loop_t *loop, ev_error *error) {
    if (!ev_origins_check_list(api->settings.allow_origins, error) ||
        (api->settings.token_file && !ev_tokens_load(api, error))) {
        return false;
    }
    int status = uv_signal_init(loop, &api->hangup);
    if (status == 0) {
        api->hangup.data = api;
        status = uv_signal_start(&api->hangup, on_hangup, SIGHUP);
    }
    return status == 0 ||
           EV_FAIL(error, EV_ERR_INTERNAL, "cannot watch for SIGHUP: %s", uv_strerror(status));
}

void ev_guard_stop(ev_api *api) {
    ev_close_if_opened((uv_handle_t *)&api->hangup);
    /* libuv has put back the default, which would end the daemon before its checkpoints. */
    (void)signal(SIGHUP, SIG_IGN);
}

static bool is_loopback(const char *address) {
    static const char *const starts[] = {"127.", "[::1]:", "[::ffff:127."};
    for (size_t i = 0; i < EV_COUNT_OF(starts); i++) {
        if (strncmp(address, starts[i], strlen(starts[i])) == 0) {
            return true;
        }
    }
    return false;
}

bool ev_guard_listener(const ev_api *api, ev_error *error) {
    const ev_api_settings *settings = &api->settings;
    if (is_loopback(api->address)) {
        return true;
    }
    if (!settings->token_file && !settings->allow_anonymous) {
        ev_error_set(error, EV_ERR_INVALID, "other machines can reach %s, so it needs --token-file",
                     settings->listen);
        ev_error_hint(error,
                      "or pass --allow-anonymous to let them all read and delete everything");
        return false;
    }
    if (!settings->token_file) {
        ev_log("warning",
               "there is no authentication: anyone who can reach %s can read and delete everything",
               api->address);
    } else if (!settings->tls_cert) {
        ev_log("warning", "without --tls-cert or a proxy with TLS, tokens travel unencrypted");
    }
    return true;
}

bool ev_guard_admit(ev_call *call, const char *method, const char *url, ev_error *error) {
    /* A stranger is not told what is wrong with a URL. */
    ev_error misrouted;
    call->route = ev_preflight_route(call, method);
    bool routed = call->route || ev_call_route(call, method, url, &misrouted);
    if (!ev_host_check(call, error) || !ev_origin_check(call, error) ||
        !ev_tokens_check(call, error)) {
        return false;
    }
    if (!routed) {
        *error = misrouted;
    }
    return routed;
}
