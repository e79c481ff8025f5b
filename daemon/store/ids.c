/* Digests, and the ids made from them or drawn at random. */
#include "store/internal.h"

#include <errno.h>
#include <nettle/base16.h>
#include <nettle/sha2.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/random.h>

const ev_collection_facts ev_collections[EV_COLLECTION_COUNT] = {
    [EV_DATASETS] = {"datasets", "dataset", "d"},
    [EV_MODELS] = {"models", "model", "m"},
    [EV_JOBS] = {"jobs", "job", "j"},
};

ev_digest ev_digest_of(ev_bytes bytes) {
    struct sha256_ctx context;
    uint8_t sum[SHA256_DIGEST_SIZE];
    sha256_init(&context);
    if (bytes.size > 0) {
        sha256_update(&context, bytes.size, bytes.data);
    }
    sha256_digest(&context, sizeof sum, sum);
    ev_digest digest = {{0}};
    base16_encode_update(digest.text, sizeof sum, sum);
    return digest;
}

bool ev_digest_json(const json_t *value, ev_digest *digest, ev_error *error) {
    char *text = json_dumps(value, JSON_COMPACT | JSON_SORT_KEYS | JSON_ENCODE_ANY);
    if (!text) {
        return EV_OUT_OF_MEMORY(error);
    }
    *digest = ev_digest_of((ev_bytes){text, strlen(text)});
    free(text);
    return true;
}

static ev_id id_from(ev_collection collection, const ev_digest *digest) {
    ev_id id;
    (void)snprintf(id.text, sizeof id.text, "%.1s_%.24s", ev_collections[collection].id_prefix,
                   digest->text);
    return id;
}

bool ev_id_draw(ev_collection collection, ev_id *id, ev_error *error) {
    uint8_t noise[16];
    if (getrandom(noise, sizeof noise, 0) != (ssize_t)sizeof noise) {
        return EV_FAIL(error, EV_ERR_INTERNAL, "cannot draw an id: %s", strerror(errno));
    }
    ev_digest digest = ev_digest_of((ev_bytes){noise, sizeof noise});
    *id = id_from(collection, &digest);
    return true;
}

bool ev_upload_identify(ev_upload *upload, const json_t *overrides, ev_error *error) {
    upload->digest = ev_digest_of(upload->bytes);
    json_t *identity = ev_json_checked(json_pack("[sO]", upload->digest.text, overrides), error);
    ev_digest digest;
    bool ok = identity && ev_digest_json(identity, &digest, error);
    if (ok) {
        upload->id = id_from(EV_DATASETS, &digest);
    }
    json_decref(identity);
    return ok;
}
