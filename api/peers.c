/* libmicrohttpd times only silence, and at its limit leaves new clients hanging. So every
 * connection is listed here with its lag: how long it has been the client's turn, less the time
 * that its bytes have paid for at the least rate. Headers pay for nothing.
 *
 * One that lags by --idle-seconds is shut down. When every place is taken, a newcomer gets that of
 * the one that lags most, and is refused only if all are keeping up. A socket is shut down under
 * the lock and unlisted before the library closes it, so its number is never stale. */
#include "peers.h"
#include "evolvd/log.h"
#include "evolvd/parallel.h"

#include <errno.h>
#include <math.h>
#include <netinet/tcp.h>
#include <stdlib.h>
#include <sys/epoll.h>
#include <sys/resource.h>
#include <unistd.h>

enum {
    MIN_BYTES_PER_SECOND = 1024,
    PATROL_MILLISECONDS = 500,
    MAX_UNPLACED = 256,
    OTHER_FILES = 128, /* the database, models, devices */
};

/* The lag that costs a connection its place when another needs it. */
static const double grace_seconds = 2;

struct ev_peer {
    ev_peers *all;
    int socket;
    _Atomic double paid_until; /* infinite during the daemon's turn */
    bool expects_more;
    /* Under the lock. */
    bool placed, dropped, hung_up;
    ev_peer *next, **link;
};

struct ev_peers {
    const ev_api_settings *settings;
    uv_timer_t patrol;
    ev_lingering lingering;
    pthread_mutex_t lock;
    int hang_ups; /* an epoll instance, since the library does not watch suspended connections */
    ev_peer *first;
    size_t placed;
};

static void give_up_place(ev_peer *peer) {
    peer->all->placed -= peer->placed;
    peer->placed = false;
}

static void drop(ev_peer *peer) {
    (void)shutdown(peer->socket, SHUT_RDWR);
    give_up_place(peer);
    peer->dropped = true;
}

static void on_patrol(uv_timer_t *patrol) {
    ev_peers *all = patrol->data;
    double now = ev_clock_seconds();
    pthread_mutex_lock(&all->lock);
    for (ev_peer *peer = all->first; peer; peer = peer->next) {
        double allowed = peer->placed ? (double)all->settings->idle_seconds : grace_seconds;
        if (!peer->dropped && now - peer->paid_until > allowed) {
            drop(peer);
        }
    }
    pthread_mutex_unlock(&all->lock);
    ev_lingering_expire(&all->lingering, now);
}

/* They are not dropped: a client may close its own half and still read the reply. */
static void unseat_those_gone(ev_peers *all) {
    struct epoll_event gone[64];
    int count = epoll_wait(all->hang_ups, gone, EV_COUNT_OF(gone), 0);
    for (int i = 0; i < count; i++) {
        ev_peer *peer = gone[i].data.ptr;
        peer->hung_up = true;
        give_up_place(peer);
    }
}

static void drop_slowest(ev_peers *all) {
    ev_peer *slowest = NULL;
    double earliest = ev_clock_seconds() - grace_seconds;
    for (ev_peer *peer = all->first; peer; peer = peer->next) {
        double paid_until = peer->paid_until;
        if (peer->placed && paid_until < earliest) {
            slowest = peer;
            earliest = paid_until;
        }
    }
    if (slowest) {
        drop(slowest);
    }
}

bool ev_peer_has_place(ev_peer *peer) {
    ev_peers *all = peer->all;
    pthread_mutex_lock(&all->lock);
    if (!peer->placed && all->placed >= all->settings->max_connections) {
        unseat_those_gone(all);
    }
    if (!peer->placed && !peer->dropped && !peer->hung_up) {
        if (all->placed >= all->settings->max_connections) {
            drop_slowest(all);
        }
        peer->placed = all->placed < all->settings->max_connections;
        all->placed += peer->placed;
    }
    bool placed = peer->placed || peer->hung_up;
    pthread_mutex_unlock(&all->lock);
    return placed;
}

/* A client whose machine or network vanishes sends nothing, and one that waits for a job is sent
 * nothing. These probes end its connection in two minutes. */
static void probe_when_quiet(int socket) {
    static const int options[][3] = {{SOL_SOCKET, SO_KEEPALIVE, 1},
                                     {IPPROTO_TCP, TCP_KEEPIDLE, 60},
                                     {IPPROTO_TCP, TCP_KEEPINTVL, 10},
                                     {IPPROTO_TCP, TCP_KEEPCNT, 6}};
    for (size_t i = 0; i < EV_COUNT_OF(options); i++) {
        (void)setsockopt(socket, options[i][0], options[i][1], &options[i][2], sizeof(int));
    }
}

static ev_peer *arrive(ev_peers *all, int socket) {
    ev_peer *peer = calloc(1, sizeof *peer);
    if (!peer) {
        return NULL;
    }
    probe_when_quiet(socket);
    peer->all = all;
    peer->socket = socket;
    ev_peer_set_turn(peer, EV_TURN_CLIENT);
    pthread_mutex_lock(&all->lock);
    peer->link = &all->first;
    peer->next = all->first;
    if (peer->next) {
        peer->next->link = &peer->next;
    }
    all->first = peer;
    /* Without it, the place is still freed, a little later. */
    struct epoll_event wanted = {.events = EPOLLRDHUP | EPOLLONESHOT, .data.ptr = peer};
    (void)epoll_ctl(all->hang_ups, EPOLL_CTL_ADD, socket, &wanted);
    pthread_mutex_unlock(&all->lock);
    (void)ev_peer_has_place(peer);
    return peer;
}

static void leave(ev_peer *peer) {
    ev_peers *all = peer->all;
    pthread_mutex_lock(&all->lock);
    give_up_place(peer);
    (void)epoll_ctl(all->hang_ups, EPOLL_CTL_DEL, peer->socket, NULL);
    *peer->link = peer->next;
    if (peer->next) {
        peer->next->link = peer->link;
    }
    pthread_mutex_unlock(&all->lock);
    if (peer->expects_more && !peer->dropped) {
        ev_linger(&all->lingering, peer->socket);
    }
    free(peer);
}

void ev_on_connection(void *context, struct MHD_Connection *connection, void **state,
                      enum MHD_ConnectionNotificationCode event) {
    const ev_api *api = context;
    if (event == MHD_CONNECTION_NOTIFY_STARTED) {
        const union MHD_ConnectionInfo *facts =
            MHD_get_connection_info(connection, MHD_CONNECTION_INFO_CONNECTION_FD);
        *state = facts ? arrive(api->peers, facts->connect_fd) : NULL;
    } else if (*state) {
        leave(*state);
        *state = NULL;
    }
}

ev_peer *ev_peer_of(struct MHD_Connection *connection) {
    const union MHD_ConnectionInfo *facts =
        MHD_get_connection_info(connection, MHD_CONNECTION_INFO_SOCKET_CONTEXT);
    return facts ? facts->socket_context : NULL;
}

void ev_peer_set_turn(ev_peer *peer, ev_turn turn) {
    peer->paid_until = turn == EV_TURN_CLIENT ? ev_clock_seconds() : INFINITY;
}

void ev_peer_moved(ev_peer *peer, size_t bytes) {
    /* A burst does not pay for a later silence. */
    peer->paid_until =
        fmin(peer->paid_until + (double)bytes / MIN_BYTES_PER_SECOND, ev_clock_seconds());
}

void ev_peer_expect_more(ev_peer *peer) {
    peer->expects_more = true;
}

unsigned ev_peers_capacity(const ev_api *api) {
    return (unsigned)api->settings.max_connections + MAX_UNPLACED;
}

/* Otherwise connections could leave no descriptor for a job's checkpoint. */
static void fit_file_limit(ev_api_settings *settings) {
    const size_t reserved = MAX_UNPLACED + EV_MAX_LINGERING + OTHER_FILES;
    struct rlimit limit;
    if (getrlimit(RLIMIT_NOFILE, &limit) != 0) {
        return;
    }
    /* Each may also have a spooled body. */
    size_t room = (ev_max_size(limit.rlim_cur, reserved + 16) - reserved) / 2;
    if (room < settings->max_connections) {
        ev_log("warning", "the limit of %zu open files allows only %zu connections",
               (size_t)limit.rlim_cur, room);
        settings->max_connections = room;
    }
}

bool ev_peers_open(ev_api *api, uv_loop_t *loop, ev_error *error) {
    ev_peers *all = api->peers = EV_NEW(ev_peers, 1, error);
    if (!all) {
        return false;
    }
    fit_file_limit(&api->settings);
    all->settings = &api->settings;
    pthread_mutex_init(&all->lock, NULL);
    int status = ev_lingering_open(&all->lingering, loop);
    all->hang_ups = epoll_create1(EPOLL_CLOEXEC);
    status = all->hang_ups < 0 ? uv_translate_sys_error(errno) : status;
    status = status ? status : uv_timer_init(loop, &all->patrol);
    if (status == 0) {
        all->patrol.data = all;
        status = uv_timer_start(&all->patrol, on_patrol, PATROL_MILLISECONDS, PATROL_MILLISECONDS);
    }
    return status == 0 ||
           EV_FAIL(error, EV_ERR_INTERNAL, "cannot watch connections: %s", uv_strerror(status));
}

void ev_peers_stop(ev_api *api) {
    if (api->peers) {
        ev_close_if_opened((uv_handle_t *)&api->peers->patrol);
        ev_close_if_opened((uv_handle_t *)&api->peers->lingering.watcher);
    }
}

void ev_peers_close(ev_api *api) {
    if (api->peers) {
        ev_lingering_close(&api->peers->lingering);
        if (api->peers->hang_ups >= 0) {
            close(api->peers->hang_ups);
        }
        pthread_mutex_destroy(&api->peers->lock);
        free(api->peers);
    }
}
