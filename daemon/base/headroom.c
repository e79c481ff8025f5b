#include "evolvd/headroom.h"

#include <limits.h>
#include <malloc.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum {
    LEAST_COUNTED = 16 << 10, /* smaller allocations would only fight over the counter */
    LOOK_EVERY = 16 << 20,
    MOST_SPARE = 256 << 20, /* left for small allocations, stacks and SQLite */
};

static _Atomic uint64_t process_limit;
static _Atomic uint64_t claimed;
static _Atomic uint64_t unexamined; /* bytes admitted since the last look */

typedef struct cgroup_files {
    const char *mount, *limit, *usage, *active_cache, *inactive_cache;
} cgroup_files;

static const cgroup_files version_2 = {"/sys/fs/cgroup", "memory.max", "memory.current",
                                       "active_file ", "inactive_file "};
static const cgroup_files version_1 = {"/sys/fs/cgroup/memory", "memory.limit_in_bytes",
                                       "memory.usage_in_bytes", "total_active_file ",
                                       "total_inactive_file "};

static FILE *open_in(const char *folder, const char *name) {
    char path[PATH_MAX];
    bool fits = snprintf(path, sizeof path, "%s/%s", folder, name) < (int)sizeof path;
    return fits ? fopen(path, "re") : NULL;
}

/* The bytes on the line that starts with `key`, or `otherwise`. */
static uint64_t figure(const char *folder, const char *name, const char *key, uint64_t otherwise) {
    FILE *file = open_in(folder, name);
    if (!file) {
        return otherwise;
    }
    char line[256];
    bool found = false;
    while (!found && fgets(line, sizeof line, file)) {
        found = strncmp(line, key, strlen(key)) == 0;
    }
    (void)fclose(file);
    if (!found) {
        return otherwise;
    }
    char *start = line + strlen(key);
    char *end = NULL;
    uint64_t value = strtoull(start, &end, 10);
    return end == start ? otherwise : value * (strstr(end, "kB") ? 1024 : 1);
}

static uint64_t left_of(uint64_t whole, uint64_t part) {
    return whole > part ? whole - part : 0;
}

static void tighten(ev_headroom *room, uint64_t limit, uint64_t used) {
    room->total = limit < room->total ? limit : room->total;
    room->free = left_of(limit, used) < room->free ? left_of(limit, used) : room->free;
}

/* The limit may be on any ancestor, and a container may have its own group as the mount's root. */
static void tighten_by_group(ev_headroom *room, const char *root, const cgroup_files *files,
                             char *group) {
    for (char *end = group + strlen(group); end; end = strrchr(group, '/')) {
        *end = '\0';
        char folder[PATH_MAX];
        if (snprintf(folder, sizeof folder, "%s%s%s", root, files->mount, group) >= PATH_MAX) {
            continue;
        }
        uint64_t limit = figure(folder, files->limit, "", UINT64_MAX);
        if (limit < INT64_MAX / 2) { /* version 1 writes "none" as a huge number */
            uint64_t cache = figure(folder, "memory.stat", files->active_cache, 0) +
                             figure(folder, "memory.stat", files->inactive_cache, 0);
            tighten(room, limit, left_of(figure(folder, files->usage, "", 0), cache));
        }
    }
}

static void tighten_by_groups(ev_headroom *room, const char *root) {
    static const char unified[] = "0::";
    static const char separate[] = ":memory:";
    FILE *file = open_in(root, "proc/self/cgroup");
    if (!file) {
        return;
    }
    char line[PATH_MAX];
    while (fgets(line, sizeof line, file)) {
        line[strcspn(line, "\n")] = '\0';
        char *controller = strstr(line, separate);
        if (strncmp(line, unified, strlen(unified)) == 0) {
            tighten_by_group(room, root, &version_2, line + strlen(unified));
        } else if (controller) {
            tighten_by_group(room, root, &version_1, controller + strlen(separate));
        }
    }
    (void)fclose(file);
}

ev_headroom ev_headroom_read(const char *root, uint64_t own_limit) {
    ev_headroom room = {UINT64_MAX, UINT64_MAX};
    if (own_limit > 0) {
        tighten(&room, own_limit, figure(root, "proc/self/status", "RssAnon:", 0));
    } else {
        room.total = figure(root, "proc/meminfo", "MemTotal:", UINT64_MAX);
        room.free = figure(root, "proc/meminfo", "MemAvailable:", UINT64_MAX);
    }
    tighten_by_groups(&room, root);
    return room;
}

void ev_headroom_set_limit(uint64_t bytes) {
    process_limit = bytes;
}

static ev_headroom usable_room(void) {
    ev_headroom room = ev_headroom_read("", process_limit);
    uint64_t spare = room.total / 16 < MOST_SPARE ? room.total / 16 : MOST_SPARE;
    return (ev_headroom){room.total - spare, left_of(room.free, spare)};
}

uint64_t ev_headroom_total(void) {
    return usable_room().total;
}

/* What the allocator holds after a free counts as used until it is handed back. */
static ev_headroom room_for(uint64_t bytes) {
    ev_headroom room = usable_room();
    return bytes > room.free && malloc_trim(0) ? usable_room() : room;
}

static double gigabytes(uint64_t bytes) {
    return (double)bytes / 1e9;
}

bool ev_headroom_admit(size_t bytes, ev_error *error) {
    if (bytes < LEAST_COUNTED ||
        (bytes < LOOK_EVERY && atomic_fetch_add(&unexamined, bytes) + bytes < LOOK_EVERY)) {
        return true;
    }
    ev_headroom room = room_for(bytes);
    if (bytes <= room.free) {
        unexamined = 0;
        return true;
    }
    ev_error_set(error, EV_ERR_NO_MEMORY,
                 "the server is out of memory: of its %.2f GB, %.2f GB are free, and another %.3g "
                 "GB were needed",
                 gigabytes(room.total), gigabytes(room.free), gigabytes(bytes));
    ev_error_hint(error, "use fewer rows, ignore some columns, or run fewer jobs at once");
    return false;
}

bool ev_headroom_claim(uint64_t bytes, const char *what, ev_error *error) {
    uint64_t others = atomic_fetch_add(&claimed, bytes);
    if (bytes < LOOK_EVERY) {
        return true;
    }
    ev_headroom room = room_for(bytes + others);
    if (bytes + others <= room.free) {
        return true;
    }
    ev_headroom_release(bytes);
    if (bytes > room.total) {
        ev_error_set(error, EV_ERR_TOO_LARGE, "%s needs %.2f GB of memory; the server has %.2f GB",
                     what, gigabytes(bytes), gigabytes(room.total));
        ev_error_hint(error, "send fewer rows or columns, or give the server more memory");
    } else {
        ev_error_set(error, EV_ERR_NO_MEMORY, "%s needs %.2f GB of memory; %.2f GB are free now",
                     what, gigabytes(bytes), gigabytes(left_of(room.free, others)));
        ev_error_hint(error, "try again when other jobs and uploads have finished");
    }
    return false;
}

void ev_headroom_release(uint64_t bytes) {
    claimed -= bytes;
}

bool ev_headroom_check(uint64_t bytes, const char *what, const char *hint, ev_error *error) {
    if (!ev_headroom_claim(bytes, what, error)) {
        ev_error_hint(error, "%s", hint);
        return false;
    }
    ev_headroom_release(bytes);
    return true;
}
