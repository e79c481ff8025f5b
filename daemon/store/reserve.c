/* Disk space set aside in a file. Deleting an item, recording a failure and starting up all write
 * to the database, so without it a full disk could be neither reported nor cleared through the API.
 */
#include "store/internal.h"

#include <fcntl.h>
#include <sys/stat.h>
#include <sys/statvfs.h>
#include <unistd.h>

enum { RESERVE_BYTES = 2 << 20, SLICE_BYTES = 128 << 10 };

static const char name[] = "evolvd.reserve";

void ev_reserve_fill(ev_store *store) {
    struct statvfs disk;
    if (store->reserve_is_whole || fstatvfs(store->root, &disk) != 0 ||
        (uint64_t)disk.f_bavail * disk.f_frsize < 2 * (uint64_t)RESERVE_BYTES) {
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
