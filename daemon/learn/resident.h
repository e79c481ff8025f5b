/* Something that is copied to each device once, when a task there first asks, and then shared. */
#ifndef EVOLVD_RESIDENT_H
#define EVOLVD_RESIDENT_H

#include "evolvd/device.h"

#include <pthread.h>

typedef struct ev_resident {
    void *(*open)(const void *source, ev_stream *stream, ev_error *error);
    void (*close)(void *copy, const ev_device *device);
    const void *source;
    pthread_mutex_t lock;
    struct {
        const ev_device *device;
        void *copy;
    } copies[EV_MAX_DEVICES];
} ev_resident;

#define EV_RESIDENT(open_copy, close_copy, original)                      \
    (ev_resident) {                                                       \
        .open = (open_copy), .close = (close_copy), .source = (original), \
        .lock = PTHREAD_MUTEX_INITIALIZER                                 \
    }

/* Any thread may call it. */
void *ev_resident_on(ev_resident *resident, ev_stream *stream, ev_error *error);

/* Closes the copies, once no task uses them. Accepts a zeroed one. */
void ev_resident_clear(ev_resident *resident);

#endif
