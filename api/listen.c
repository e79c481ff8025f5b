#include "call.h"

#include <errno.h>
#include <netdb.h>
#include <netinet/in.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

static bool resolve(const char *wanted, struct addrinfo **found, ev_error *error) {
    const char *colon = strrchr(wanted, ':');
    const char *port = colon ? colon + 1 : "";
    size_t digits = strspn(port, "0123456789");
    if (digits == 0 || digits > 5 || port[digits] || strtol(port, NULL, 10) > UINT16_MAX) {
        return EV_FAIL(error, EV_ERR_INVALID,
                       "--listen takes HOST:PORT, such as 127.0.0.1:8080, not \"%s\"", wanted);
    }
    int bracket = wanted[0] == '[' && colon[-1] == ']';
    char host[256];
    (void)snprintf(host, sizeof host, "%.*s", (int)(colon - wanted) - 2 * bracket,
                   wanted + bracket);
    struct addrinfo hints = {.ai_flags = AI_PASSIVE | AI_NUMERICSERV, .ai_socktype = SOCK_STREAM};
    int status = getaddrinfo(host[0] ? host : NULL, port, &hints, found);
    return status == 0 ||
           EV_FAIL(error, EV_ERR_INVALID, "cannot listen on %s: %s", wanted, gai_strerror(status));
}

/* Leaves the cause in errno. */
static int open_socket(const struct addrinfo *place) {
    int on = 1;
    int listener = socket(place->ai_family, SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0);
    if (listener < 0) {
        return -1;
    }
    if (setsockopt(listener, SOL_SOCKET, SO_REUSEADDR, &on, sizeof on) != 0 ||
        bind(listener, place->ai_addr, place->ai_addrlen) != 0 ||
        listen(listener, SOMAXCONN) != 0) {
        int cause = errno;
        close(listener);
        errno = cause;
        return -1;
    }
    return listener;
}

static bool name_socket(int listener, char *address, size_t address_size) {
    struct sockaddr_storage bound = {0};
    socklen_t size = sizeof bound;
    char host[64];
    char port[8];
    if (getsockname(listener, (struct sockaddr *)&bound, &size) != 0 ||
        getnameinfo((struct sockaddr *)&bound, size, host, sizeof host, port, sizeof port,
                    NI_NUMERICHOST | NI_NUMERICSERV) != 0) {
        return false;
    }
    (void)snprintf(address, address_size, strchr(host, ':') ? "[%s]:%s" : "%s:%s", host, port);
    return true;
}

int ev_listen(const ev_api_settings *settings, char *address, size_t address_size,
              ev_error *error) {
    if (settings->listener > 0 && name_socket(settings->listener, address, address_size)) {
        return settings->listener;
    }
    const char *wanted = settings->listen;
    struct addrinfo *found = NULL;
    if (!resolve(wanted, &found, error)) {
        return -1;
    }
    int listener = -1;
    for (const struct addrinfo *place = found; place && listener < 0; place = place->ai_next) {
        listener = open_socket(place);
        if (listener < 0 && errno == EADDRINUSE) {
            break; /* the name's other addresses would only hide the clash */
        }
    }
    if (listener < 0 || !name_socket(listener, address, address_size)) {
        ev_error_set(error, EV_ERR_UNAVAILABLE, "cannot listen on %s: %s", wanted, strerror(errno));
        if (listener >= 0) {
            close(listener);
        }
        listener = -1;
    }
    freeaddrinfo(found);
    return listener;
}
