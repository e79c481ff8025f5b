/* The data directory's folders, and the drafts that become its files. */
#include "evolvd/random.h"
#include "store/internal.h"

#include <ctype.h>
#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/file.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

struct ev_draft {
    ev_store *store;
    int file;
    ev_id name; /* empty once published */
    ev_digest digest;
};

bool ev_files_open(ev_store *store, const char *directory, ev_error *error) {
    store->root = store->drafts = -1;
    for (size_t i = 0; i < EV_COLLECTION_COUNT; i++) {
        store->folders[i] = -1;
    }
    return ev_directory_claim(directory, &store->root, error);
}

bool ev_files_check_fresh(const ev_store *store, ev_error *error) {
    for (size_t i = 0; i < EV_COLLECTION_COUNT; i++) {
        const char *folder = ev_collections[i].table;
        if (unlinkat(store->root, folder, AT_REMOVEDIR) != 0 && errno != ENOENT) {
            ev_error_set(error, EV_ERR_CONFLICT, "the data directory has %s/ but no database",
                         folder);
            ev_error_hint(error, "restore evolvd.db, or choose another --data-dir");
            return false;
        }
    }
    return true;
}

void ev_files_close(ev_store *store) {
    for (size_t i = 0; i < EV_COLLECTION_COUNT; i++) {
        close(store->folders[i]);
    }
    close(store->drafts);
    close(store->root);
}

/* Whether no backup is copying files. If so, none can begin until the lock is dropped. */
static bool hold_off_backups(const ev_store *store, bool hold) {
    return flock(store->folders[EV_DATASETS], hold ? LOCK_EX | LOCK_NB : LOCK_UN) == 0;
}

void ev_files_tidy(ev_store *store, ev_collection collection, const char *id) {
    ev_error error;
    pthread_mutex_lock(&store->writer.lock);
    bool named = ev_item_exists(store->writer.db, collection, id, &error);
    if (!named && error.code == EV_ERR_NOT_FOUND) {
        if (hold_off_backups(store, true)) {
            (void)unlinkat(store->folders[collection], id, 0); /* the next start tries again */
            (void)hold_off_backups(store, false);
        } else {
            store->sweep_is_due = true;
        }
    }
    pthread_mutex_unlock(&store->writer.lock);
}

bool ev_looks_like_id(const char *name) {
    return strlen(name) == 26 && islower((unsigned char)name[0]) && name[1] == '_' &&
           strspn(name + 2, "0123456789abcdef") == 24;
}

/* `collection` is EV_COLLECTION_COUNT for the drafts, which no row names. */
static bool sweep_folder(ev_store *store, ev_collection collection, ev_error *error) {
    bool drafts = collection == EV_COLLECTION_COUNT;
    DIR *entries = ev_folder_list(drafts ? store->drafts : store->folders[collection],
                                  "the data directory", error);
    if (!entries) {
        return false;
    }
    for (const struct dirent *entry = readdir(entries); entry; entry = readdir(entries)) {
        /* The directory may be one that the operator also keeps other things in. */
        if (!ev_looks_like_id(entry->d_name)) {
            continue;
        }
        if (drafts) {
            (void)unlinkat(store->drafts, entry->d_name, 0);
        } else {
            ev_files_tidy(store, collection, entry->d_name);
        }
    }
    closedir(entries);
    return true;
}

bool ev_files_sweep(ev_store *store, ev_error *error) {
    bool ok = ev_folder_open(store->root, "drafts", &store->drafts, error) &&
              sweep_folder(store, EV_COLLECTION_COUNT, error);
    for (ev_collection each = 0; ok && each < EV_COLLECTION_COUNT; each++) {
        ok =
            ev_folder_open(store->root, ev_collections[each].table, &store->folders[each], error) &&
            sweep_folder(store, each, error);
    }
    return ok && (fsync(store->root) == 0 || ev_disk_fail("sync", "the data directory", error));
}

void ev_files_sweep_if_due(ev_store *store) {
    pthread_mutex_lock(&store->writer.lock);
    bool due = store->sweep_is_due && hold_off_backups(store, true);
    if (due) {
        store->sweep_is_due = false;
        (void)hold_off_backups(store, false);
    }
    pthread_mutex_unlock(&store->writer.lock);
    for (ev_collection each = 0; due && each < EV_COLLECTION_COUNT; each++) {
        ev_error ignored; /* the next start tries again */
        (void)sweep_folder(store, each, &ignored);
    }
}

ev_draft *ev_draft_open(ev_store *store, ev_error *error) {
    ev_draft *draft = EV_NEW(ev_draft, 1, error);
    if (draft && ev_id_draw(EV_DATASETS, &draft->name, error)) {
        draft->store = store;
        draft->file =
            openat(store->drafts, draft->name.text, O_RDWR | O_CREAT | O_EXCL | O_CLOEXEC, 0600);
        if (draft->file >= 0) {
            return draft;
        }
        (void)ev_disk_fail("create", "a file in the data directory", error);
    }
    free(draft);
    return NULL;
}

bool ev_draft_write(ev_draft *draft, ev_bytes bytes, ev_error *error) {
    return ev_file_write(draft->file, "the data directory", bytes, error);
}

static bool sync_draft(ev_draft *draft, ev_error *error) {
    return fsync(draft->file) == 0 || ev_disk_fail("sync", "a file in the data directory", error);
}

bool ev_upload_save(ev_store *store, ev_upload *upload, ev_error *error) {
    if (!upload->file) {
        upload->file = ev_draft_open(store, error);
        if (!upload->file || !ev_draft_write(upload->file, upload->bytes, error)) {
            return false;
        }
    }
    return sync_draft(upload->file, error);
}

void ev_upload_free(ev_upload *upload) {
    ev_draft_close(upload->file);
    json_decref(upload->record);
}

bool ev_draft_publish(ev_draft *draft, ev_collection collection, const char *id, ev_error *error) {
    int folder = draft->store->folders[collection];
    if (renameat(draft->store->drafts, draft->name.text, folder, id) != 0) {
        return ev_disk_fail("store", id, error);
    }
    draft->name.text[0] = '\0';
    return fsync(folder) == 0 || ev_disk_fail("sync", ev_collections[collection].table, error);
}

void ev_draft_close(ev_draft *draft) {
    if (!draft) {
        return;
    }
    if (draft->name.text[0]) {
        (void)unlinkat(draft->store->drafts, draft->name.text, 0);
    }
    close(draft->file);
    free(draft);
}

bool ev_draft_map(const ev_draft *draft, ev_bytes *bytes, ev_error *error) {
    return ev_file_map(draft->file, "a file in the data directory", bytes, error);
}

bool ev_draft_seal(ev_draft *draft, ev_error *error) {
    ev_bytes bytes;
    if (!sync_draft(draft, error) || !ev_draft_map(draft, &bytes, error)) {
        return false;
    }
    draft->digest = ev_digest_of(bytes);
    ev_unmap(&bytes);
    return true;
}

const char *ev_draft_digest(const ev_draft *draft) {
    return draft->digest.text;
}

static bool map_checked(ev_store *store, ev_collection collection, const char *id,
                        const char *digest, ev_bytes *bytes, ev_error *error) {
    const char *noun = ev_collections[collection].noun;
    int file = openat(store->folders[collection], id, O_RDONLY | O_CLOEXEC);
    if (file < 0 && errno != ENOENT) {
        return ev_disk_fail("open", id, error);
    }
    if (file < 0) {
        /* It is no damage if the item was deleted after its row was read. */
        return ev_store_has(store, collection, id, error) &&
               EV_FAIL(error, EV_ERR_DAMAGED, "the file of %s %s is gone", noun, id);
    }
    bool ok = ev_file_map(file, id, bytes, error);
    close(file);
    if (!ok) {
        return false;
    }
    if (!ev_bytes_have_digest(store, *bytes, digest)) {
        ev_unmap(bytes);
        return EV_FAIL(error, EV_ERR_DAMAGED, "the file of %s %s has been changed", noun, id);
    }
    return true;
}

bool ev_store_map(ev_store *store, ev_collection collection, const char *id, ev_bytes *bytes,
                  ev_error *error) {
    char query[64];
    (void)snprintf(query, sizeof query, "SELECT sha256 FROM %s WHERE id = ?",
                   ev_collections[collection].table);
    json_t *row = ev_read_row(store, SQL(query, SQL_TEXT(id)), error);
    const char *digest = ev_member_text(row, "sha256");
    bool ok = row && (digest ? map_checked(store, collection, id, digest, bytes, error)
                             : ev_item_absent(collection, id, error));
    json_decref(row);
    return ok;
}

uint64_t ev_store_file_stamp(const ev_store *store, ev_collection collection, const char *id) {
    struct stat status;
    if (fstatat(store->folders[collection], id, &status, 0) != 0) {
        return 0;
    }
    uint64_t changed =
        ev_derive_seed((uint64_t)status.st_ctim.tv_sec, (uint64_t)status.st_ctim.tv_nsec);
    return ev_derive_seed(changed, (uint64_t)status.st_size);
}

void ev_unmap(ev_bytes *bytes) {
    if (bytes->size > 0) {
        munmap((void *)bytes->data, bytes->size);
    }
    *bytes = (ev_bytes){0};
}
