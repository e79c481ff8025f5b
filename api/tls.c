/* The certificate and key of a daemon that serves HTTPS. */
#include "guard.h"

bool ev_tls_read(ev_api *api, ev_error *error) {
    const ev_api_settings *settings = &api->settings;
    if (!settings->tls_cert && !settings->tls_key) {
        return true;
    }
    if (!settings->tls_cert || !settings->tls_key) {
        return EV_FAIL(error, EV_ERR_INVALID, "--tls-cert and --tls-key go together");
    }
    if (MHD_is_feature_supported(MHD_FEATURE_TLS) != MHD_YES) {
        return EV_FAIL(error, EV_ERR_INVALID, "this libmicrohttpd was built without TLS");
    }
    api->certificate = ev_secret_read("--tls-cert", settings->tls_cert, error);
    api->key = api->certificate ? ev_secret_read("--tls-key", settings->tls_key, error) : NULL;
    return api->key != NULL;
}

const char *ev_api_scheme(const ev_api *api) {
    return api->key ? "https" : "http";
}
