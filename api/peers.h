/* Open connections: how many there may be, and how slow. */
#ifndef EVOLVD_API_PEERS_H
#define EVOLVD_API_PEERS_H

#include "call.h"

/* peers.c */

/* Whose turn it is on a connection. */
typedef enum ev_turn {
    EV_TURN_DAEMON, /* also for a stream of events, which has no pace to keep */
    EV_TURN_CLIENT, /* to send headers or a body, or to read a large reply */
} ev_turn;

/* On the loop's thread. Lowers the API's `max_connections` to what the process can open. */
bool ev_peers_open(ev_api *api, uv_loop_t *loop, ev_error *error);
void ev_peers_stop(ev_api *api);
/* Once the server has stopped. */
void ev_peers_close(ev_api *api);
/* What libmicrohttpd must accept, so that those over the limit can be told so. */
unsigned ev_peers_capacity(const ev_api *api);
/* An MHD_NotifyConnectionCallback whose context is the API. */
void ev_on_connection(void *context, struct MHD_Connection *connection, void **state,
                      enum MHD_ConnectionNotificationCode event);

/* NULL if there was no memory for it. */
ev_peer *ev_peer_of(struct MHD_Connection *connection);
/* False if it came when every place was taken, and none has been freed since. */
bool ev_peer_has_place(ev_peer *peer);
void ev_peer_set_turn(ev_peer *peer, ev_turn turn);
void ev_peer_moved(ev_peer *peer, size_t bytes);
/* The reply will close the connection while the client may still be sending. */
void ev_peer_expect_more(ev_peer *peer);

/* linger.c */

enum { EV_MAX_LINGERING = 128 };

typedef struct ev_lingering {
    int events; /* an epoll instance */
    uv_poll_t watcher;
    pthread_mutex_t lock;
    struct {
        int socket;
        double deadline; /* 0 for a free slot */
    } slots[EV_MAX_LINGERING];
} ev_lingering;

/* Returns a libuv status. */
int ev_lingering_open(ev_lingering *all, uv_loop_t *loop);
/* Keeps a copy of `socket`. Any thread may call. */
void ev_linger(ev_lingering *all, int socket);
void ev_lingering_expire(ev_lingering *all, double now);
void ev_lingering_close(ev_lingering *all);

#endif
