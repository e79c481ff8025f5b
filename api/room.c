/* What bodies and large replies may hold between them while their clients are slow. */
#include "call.h"

enum { MAX_HELD_MEBIBYTES = 256 };

bool ev_room_in_memory(ev_api *api, ev_room *room, size_t size) {
    /* The last to enter may overstep, so that one large reply need not go by way of the disk. */
    if (api->held_bytes >= (size_t)MAX_HELD_MEBIBYTES << 20U) {
        return false;
    }
    api->held_bytes += size;
    room->held += size;
    return true;
}

static bool fits(const ev_api *api, uint64_t total, ev_error *error) {
    size_t limit = ev_max_size(api->settings.max_spool_bytes, api->settings.max_body_bytes);
    if (total <= limit) {
        return true;
    }
    ev_error_set(error, EV_ERR_BUSY, "transfers in progress would take over %zu bytes of disk",
                 limit);
    ev_error_hint(error, "try again, or raise the daemon's --max-spool-bytes");
    return false;
}

bool ev_room_expect(const ev_api *api, uint64_t size, ev_error *error) {
    return fits(api, api->spooled_bytes + size, error);
}

bool ev_room_on_disk(ev_api *api, ev_room *room, size_t size, ev_error *error) {
    room->spooled += size;
    return fits(api, atomic_fetch_add(&api->spooled_bytes, size) + size, error);
}

void ev_room_release(ev_api *api, ev_room *room) {
    api->held_bytes -= room->held;
    api->spooled_bytes -= room->spooled;
    *room = (ev_room){0};
}
