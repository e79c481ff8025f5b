/* Every use of a file checks all its bytes. SHA-256 cannot be shared among threads, so once bytes
 * are known to have a digest, the store remembers a fingerprint that can: the digest of their
 * blocks' digests. Later checks compare that instead. */
#include "evolvd/parallel.h"
#include "store/internal.h"

#include <stdlib.h>
#include <string.h>

enum { BLOCK_BYTES = 1024 * 1024 };

typedef struct blocks {
    ev_bytes bytes;
    ev_digest *digests;
} blocks;

static bool digest_block(void *context, size_t index, ev_error *unused) {
    (void)unused;
    const blocks *job = context;
    size_t start = index * BLOCK_BYTES;
    job->digests[index] = ev_digest_of((ev_bytes){
        (const char *)job->bytes.data + start, ev_min_size(job->bytes.size - start, BLOCK_BYTES)});
    return true;
}

/* False if a fingerprint would be no quicker, or there is no memory for it. */
static bool take_fingerprint(ev_bytes bytes, ev_digest *fingerprint) {
    size_t count = bytes.size / BLOCK_BYTES + 1;
    if (count == 1 || ev_parallel_threads() == 1) {
        return false;
    }
    ev_error ignored;
    blocks job = {bytes, EV_NEW(ev_digest, count, &ignored)};
    bool ok = job.digests && ev_parallel_for(count, digest_block, &job, &ignored);
    if (ok) {
        *fingerprint = ev_digest_of((ev_bytes){job.digests, count * sizeof(ev_digest)});
    }
    free(job.digests);
    return ok;
}

static void remember(ev_known_files *known, const ev_known_file *file) {
    pthread_mutex_lock(&known->lock);
    known->files[known->added++ % EV_COUNT_OF(known->files)] = *file;
    pthread_mutex_unlock(&known->lock);
}

static bool recall(ev_known_files *known, const char *digest, const ev_digest *fingerprint) {
    bool found = false;
    pthread_mutex_lock(&known->lock);
    for (size_t i = 0; !found && i < EV_COUNT_OF(known->files); i++) {
        found = strcmp(known->files[i].digest.text, digest) == 0 &&
                strcmp(known->files[i].fingerprint.text, fingerprint->text) == 0;
    }
    pthread_mutex_unlock(&known->lock);
    return found;
}

void ev_upload_remember(ev_store *store, const ev_upload *upload) {
    ev_known_file file = {.digest = upload->digest};
    if (take_fingerprint(upload->bytes, &file.fingerprint)) {
        remember(&store->known, &file);
    }
}

bool ev_bytes_have_digest(ev_store *store, ev_bytes bytes, const char *digest) {
    ev_known_file file;
    bool taken = take_fingerprint(bytes, &file.fingerprint);
    if (taken && recall(&store->known, digest, &file.fingerprint)) {
        return true;
    }
    file.digest = ev_digest_of(bytes);
    if (taken) {
        remember(&store->known, &file);
    }
    return strcmp(file.digest.text, digest) == 0;
}
