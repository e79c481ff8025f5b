/* A model's file is its published blobs, each after its 64-bit size. A cached model keeps the file
 * mapped, so the blobs that prediction does not need cost no memory until they are read. */
#include "evolvd/catalog.h"

#include "evolvd/headroom.h"

#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

/* A loaded forest takes about six times its stored bytes, so the cache holds a fifth of memory. */
enum { MEMORY_PER_STORED_BYTE = 32, SMALL_MODEL_BYTES = 4 << 20 };

typedef struct entry {
    ev_stored_model stored; /* first, so that a pointer to it is a pointer to the entry */
    ev_id id;
    ev_bytes file;
    size_t model_bytes; /* of the blob that is loaded */
    uint64_t stamp;
    size_t holders; /* the list is one of them */
    struct entry *older;
} entry;

struct ev_model_cache {
    ev_store *store;
    size_t capacity;
    uint64_t most_model_bytes;
    pthread_mutex_t lock;
    entry *newest;
};

bool ev_model_draft(ev_store *store, const ev_published *published, ev_new_model *out,
                    ev_error *error) {
    *out = (ev_new_model){.file = ev_draft_open(store, error),
                          .record = published->description,
                          .operating_points = published->operating_points};
    const ev_buffer *blobs[] = {&published->model, &published->scores, &published->curves,
                                &published->smaller};
    bool ok = out->file && ev_id_draw(EV_MODELS, &out->id, error);
    for (size_t i = 0; ok && i < EV_COUNT_OF(blobs); i++) {
        uint64_t size = blobs[i]->size;
        ok = ev_draft_write(out->file, (ev_bytes){&size, sizeof size}, error) &&
             ev_draft_write(out->file, ev_buffer_bytes(blobs[i]), error);
    }
    return ok && ev_draft_seal(out->file, error);
}

static void let_go(entry *item) {
    if (item && --item->holders == 0) {
        ev_model_free(item->stored.model);
        ev_unmap(&item->file);
        free(item);
    }
}

static entry *load(ev_store *store, const char *id, uint64_t stamp, ev_error *error) {
    entry *item = EV_NEW(entry, 1, error);
    if (!item) {
        return NULL;
    }
    item->holders = 1;
    item->stamp = stamp;
    (void)snprintf(item->id.text, sizeof item->id.text, "%s", id);
    ev_stored_model *stored = &item->stored;
    if (ev_store_map(store, EV_MODELS, id, &item->file, error)) {
        ev_bytes rest = item->file;
        ev_bytes model;
        if (ev_bytes_take_part(&rest, &model, error) &&
            ev_bytes_take_part(&rest, &stored->scores, error) &&
            ev_bytes_take_part(&rest, &stored->curves, error) &&
            ev_bytes_take_part(&rest, &stored->smaller, error)) {
            stored->model = ev_model_load(model, error);
            item->model_bytes = model.size;
        }
    }
    if (!stored->model) {
        let_go(item);
        return NULL;
    }
    return item;
}

static entry **find(ev_model_cache *cache, const char *id) {
    entry **link = &cache->newest;
    while (*link && strcmp((*link)->id.text, id) != 0) {
        link = &(*link)->older;
    }
    return link;
}

/* The list's hold on the result passes to the caller. */
static entry *unlink_entry(entry **link) {
    entry *item = *link;
    if (item) {
        *link = item->older;
    }
    return item;
}

static void put_first(ev_model_cache *cache, entry *item) {
    item->holders++;
    item->older = cache->newest;
    cache->newest = item;
    entry **link = &item->older;
    uint64_t bytes = item->model_bytes;
    for (size_t kept = 1; *link;) {
        if (kept < cache->capacity && bytes + (*link)->model_bytes <= cache->most_model_bytes) {
            kept++;
            bytes += (*link)->model_bytes;
            link = &(*link)->older;
        } else {
            let_go(unlink_entry(link));
        }
    }
}

const ev_stored_model *ev_model_acquire(ev_model_cache *cache, const char *id, ev_error *error) {
    /* The store has the last word, since a load can overtake a deletion. */
    if (!ev_store_has(cache->store, EV_MODELS, id, error)) {
        return NULL;
    }
    uint64_t stamp = ev_store_file_stamp(cache->store, EV_MODELS, id);
    pthread_mutex_lock(&cache->lock);
    entry *item = unlink_entry(find(cache, id));
    if (!item || item->stamp != stamp) {
        let_go(item);
        pthread_mutex_unlock(&cache->lock);
        item = load(cache->store, id, stamp, error);
        pthread_mutex_lock(&cache->lock);
        let_go(unlink_entry(find(cache, id)));
    }
    if (item) {
        put_first(cache, item);
    }
    pthread_mutex_unlock(&cache->lock);
    return item ? &item->stored : NULL;
}

void ev_model_release(ev_model_cache *cache, const ev_stored_model *model) {
    pthread_mutex_lock(&cache->lock);
    let_go((entry *)model);
    pthread_mutex_unlock(&cache->lock);
}

bool ev_model_is_quick(ev_model_cache *cache, const char *id) {
    pthread_mutex_lock(&cache->lock);
    const entry *item = *find(cache, id);
    bool quick = item && item->model_bytes <= SMALL_MODEL_BYTES;
    pthread_mutex_unlock(&cache->lock);
    return quick;
}

void ev_model_forget(ev_model_cache *cache, const char *id) {
    pthread_mutex_lock(&cache->lock);
    let_go(unlink_entry(find(cache, id)));
    pthread_mutex_unlock(&cache->lock);
}

ev_model_cache *ev_model_cache_open(ev_store *store, size_t capacity, ev_error *error) {
    ev_model_cache *cache = EV_NEW(ev_model_cache, 1, error);
    if (cache) {
        cache->store = store;
        cache->capacity = capacity;
        cache->most_model_bytes = ev_headroom_total() / MEMORY_PER_STORED_BYTE;
        pthread_mutex_init(&cache->lock, NULL);
    }
    return cache;
}

void ev_model_cache_close(ev_model_cache *cache) {
    if (!cache) {
        return;
    }
    while (cache->newest) {
        let_go(unlink_entry(&cache->newest));
    }
    pthread_mutex_destroy(&cache->lock);
    free(cache);
}

json_t *ev_chosen_point(ev_store *store, const char *model, const json_t *options,
                        ev_error *error) {
    const char *name = ev_member_text(options, "operating_point");
    json_t *point = name ? ev_store_get_point(store, model, name, error) : json_null();
    if (!point) {
        ev_error_field(error, "operating_point");
    }
    return point;
}
