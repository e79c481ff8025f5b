/* Who may call the daemon. */
#ifndef EVOLVD_API_GUARD_H
#define EVOLVD_API_GUARD_H

#include "call.h"

/* guard.c */

/* Reads the tokens, checks the lists of hosts and origins, and watches for SIGHUP. */
bool ev_guard_open(ev_api *api, uv_loop_t *loop, ev_error *error);
void ev_guard_stop(ev_api *api);
/* Refuses to serve other machines without a token, unless that was asked for. */
bool ev_guard_listener(const ev_api *api, ev_error *error);
/* Routes a call whose headers have arrived, and decides whether its client may make it. */
bool ev_guard_admit(ev_call *call, const char *method, const char *url, ev_error *error);

/* tokens.c */

/* The text of the file that `flag` names, to be released with ev_secret_free, which wipes it. */
char *ev_secret_read(const char *flag, const char *path, ev_error *error);
void ev_secret_free(char *text);
/* A failure leaves the earlier tokens in force. */
bool ev_tokens_load(ev_api *api, ev_error *error);
bool ev_tokens_check(const ev_call *call, ev_error *error);

/* tls.c */

/* Sets the API's `certificate` and `key`, if the settings name them. */
bool ev_tls_read(ev_api *api, ev_error *error);

/* browsers.c */

bool ev_origins_check_list(const char *list, ev_error *error);
bool ev_host_check(const ev_call *call, ev_error *error);
/* Sets the call's `allowed_origin`. */
bool ev_origin_check(ev_call *call, ev_error *error);
/* The route that answers a browser's question before a request, or NULL if this is none. */
const ev_route *ev_preflight_route(const ev_call *call, const char *method);
/* Adds those of the headers that restrain a browser which the reply does not already have. */
bool ev_reply_add_safety(ev_call *call, ev_error *error);

#endif
