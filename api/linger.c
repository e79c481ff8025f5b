/* Closing a socket that has unread bytes resets it, and a client that sends its whole body before
 * it reads would never see why it was refused. So what it sends is dropped for a while. */
#include "evolvd/parallel.h"
#include "peers.h"

#include <errno.h>
#include <fcntl.h>
#include <math.h>
#include <sys/epoll.h>
#include <unistd.h>

static const double linger_seconds = 30;

enum { DROPPED_AT_ONCE = 64 * 1024 };

static void release(ev_lingering *all, size_t slot) {
    (void)epoll_ctl(all->events, EPOLL_CTL_DEL, all->slots[slot].socket, NULL);
    close(all->slots[slot].socket);
    all->slots[slot].deadline = 0;
}

static void on_readable(uv_poll_t *watcher, int status, int kinds) {
    (void)status, (void)kinds;
    ev_lingering *all = watcher->data;
    struct epoll_event ready[EV_MAX_LINGERING];
    char dropped[DROPPED_AT_ONCE];
    pthread_mutex_lock(&all->lock);
    int count = epoll_wait(all->events, ready, EV_MAX_LINGERING, 0);
    for (int i = 0; i < count; i++) {
        size_t slot = ready[i].data.u32;
        ssize_t size = recv(all->slots[slot].socket, dropped, sizeof dropped, MSG_DONTWAIT);
        if (size == 0 || (size < 0 && errno != EAGAIN && errno != EINTR)) {
            release(all, slot);
        }
    }
    pthread_mutex_unlock(&all->lock);
}

int ev_lingering_open(ev_lingering *all, uv_loop_t *loop) {
    pthread_mutex_init(&all->lock, NULL);
    all->events = epoll_create1(EPOLL_CLOEXEC);
    int status = all->events < 0 ? uv_translate_sys_error(errno)
                                 : uv_poll_init(loop, &all->watcher, all->events);
    if (status != 0) {
        return status;
    }
    all->watcher.data = all;
    return uv_poll_start(&all->watcher, UV_READABLE, on_readable);
}

void ev_linger(ev_lingering *all, int socket) {
    pthread_mutex_lock(&all->lock);
    /* A free slot, or else that of the client which has had longest to read its reply. */
    uint32_t slot = 0;
    for (uint32_t i = 1; i < EV_MAX_LINGERING; i++) {
        slot = all->slots[i].deadline < all->slots[slot].deadline ? i : slot;
    }
    if (all->slots[slot].deadline > 0) {
        release(all, slot);
    }
    int copy = fcntl(socket, F_DUPFD_CLOEXEC, 0);
    struct epoll_event wanted = {.events = EPOLLIN, .data.u32 = slot};
    if (copy >= 0 && epoll_ctl(all->events, EPOLL_CTL_ADD, copy, &wanted) == 0) {
        (void)shutdown(copy, SHUT_WR);
        all->slots[slot].socket = copy;
        all->slots[slot].deadline = ev_clock_seconds() + linger_seconds;
    } else if (copy >= 0) {
        close(copy);
    }
    pthread_mutex_unlock(&all->lock);
}

void ev_lingering_expire(ev_lingering *all, double now) {
    pthread_mutex_lock(&all->lock);
    for (size_t slot = 0; slot < EV_MAX_LINGERING; slot++) {
        if (all->slots[slot].deadline > 0 && all->slots[slot].deadline <= now) {
            release(all, slot);
        }
    }
    pthread_mutex_unlock(&all->lock);
}

void ev_lingering_close(ev_lingering *all) {
    ev_lingering_expire(all, INFINITY);
    if (all->events >= 0) {
        close(all->events);
    }
    pthread_mutex_destroy(&all->lock);
}
