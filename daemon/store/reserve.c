/* Disk space set aside in a file. Deleting an item, recording a failure and starting up all write
 * to the database, so without it a full disk could be neither reported nor cleared through the API.
 */
#include "store/internal.h"

#include <fcntl.h>
#include <sys/stat.h>
#include <sys/statvfs.h>
#include <unistd.h>

enum { RESERVE_BYTES = 2 << 20, SLICE_BYTES = 128 << 10, JOB_BYTES = 256 << 10 };

static const char name[] = "evolvd.reserve";

static uint64_t free_bytes(const ev_store *store) {
    struct statvfs disk;
    return fstatvfs(store->root, &disk) == 0 ? (uint64_t)disk.f_bavail * disk.f_frsize : 0;
}

bool ev_disk_takes_a_job(ev_store *store, ev_error *error) {
    if (free_bytes(store) >= JOB_BYTES) {
        return true;
    }
    /* Some file systems report no size, and others keep blocks for root, so only a try can tell. */
    static char filler[JOB_BYTES];
    ev_draft *probe = ev_draft_open(store, error);
    bool ok = probe && ev_draft_write(probe, (ev_bytes){filler, sizeof filler}, error);
    ev_draft_close(probe);
    return ok;
}

void ev_reserve_fill(ev_store *store) {
    if (store->reserve_is_whole || free_bytes(store) < 2 * (uint64_t)RESERVE_BYTES) {
        return;
    }
    int file = openat(store->root, name, O_RDWR | O_CREAT | O_CLOEXEC, 0600);
    if (file >= 0) {
        store->reserve_is_whole = posix_fallocate(file, 0, RESERVE_BYTES) == 0;
        close(file);
    }
}

bool ev_reserve_spend(ev_store *store, const ev_error *failure) {
    int file = failure->code == EV_ERR_STORAGE ? openat(store->root, name, O_RDWR | O_CLOEXEC) : -1;
    if (file < 0) {
        return false;
    }
    pthread_mutex_lock(&store->writer.lock);
    struct stat status;
    bool spent = fstat(file, &status) == 0 && status.st_size > 0 &&
                 ftruncate(file, (status.st_size - 1) / SLICE_BYTES * SLICE_BYTES) == 0;
    store->reserve_is_whole = false;
    pthread_mutex_unlock(&store->writer.lock);
    close(file);
    return spent;
}
