#include "learn/resident.h"

void *ev_resident_on(ev_resident *resident, ev_stream *stream, ev_error *error) {
    pthread_mutex_lock(&resident->lock);
    size_t slot = 0;
    while (slot + 1 < EV_MAX_DEVICES && resident->copies[slot].device &&
           resident->copies[slot].device != stream->device) {
        slot++;
    }
    if (!resident->copies[slot].copy) {
        resident->copies[slot].device = stream->device;
        resident->copies[slot].copy = resident->open(resident->source, stream, error);
    }
    void *copy = resident->copies[slot].copy;
    pthread_mutex_unlock(&resident->lock);
    return copy;
}

void ev_resident_clear(ev_resident *resident) {
    for (size_t slot = 0; slot < EV_MAX_DEVICES && resident->copies[slot].device; slot++) {
        if (resident->copies[slot].copy) {
            resident->close(resident->copies[slot].copy, resident->copies[slot].device);
        }
        resident->copies[slot].device = NULL;
        resident->copies[slot].copy = NULL;
    }
}
