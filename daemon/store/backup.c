/* Backing up and restoring, which are one copy: a database, and the files that its rows name.
 *
 * Stored files never change, so a snapshot of the database fixes the whole, as long as none is
 * removed before it is copied. A backup holds a shared lock on datasets/, and the daemon puts off
 * removing files while anyone does. The database gets its name last, so a copy that was cut short
 * is never taken for a whole one. */
#include "store/internal.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <string.h>
#include <sys/file.h>
#include <unistd.h>

#define CHECKSUMS "SHA256SUMS"
#define UNFINISHED EV_DATABASE ".partial"

enum { MAX_NAME = 128 };

typedef struct copy {
    const char *from, *to;
    int source, target;
    bool target_was_empty;
    ev_collection collection; /* the one being copied */
    ev_buffer checksums;      /* as sha256sum writes them */
    ev_copied *copied;
} copy;

static bool map_from(int folder, const char *directory, const char *name, ev_bytes *bytes,
                     ev_error *error) {
    int file = openat(folder, name, O_RDONLY | O_CLOEXEC);
    if (file < 0) {
        return EV_FAIL(error, errno == ENOENT ? EV_ERR_DAMAGED : EV_ERR_STORAGE,
                       "cannot read %s/%s: %s", directory, name, strerror(errno));
    }
    bool ok = ev_file_map(file, name, bytes, error);
    close(file);
    return ok;
}

static bool write_new(const copy *job, const char *name, ev_bytes bytes, ev_error *error) {
    int file = openat(job->target, name, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600);
    bool ok = (file >= 0 || ev_disk_fail("create a file in", job->to, error)) &&
              ev_file_write(file, job->to, bytes, error);
    close(file);
    return ok;
}

/* It is the copy that is checked, since that is what will be relied on. */
static bool take_digest(copy *job, const char *name, ev_digest *digest, ev_error *error) {
    ev_bytes bytes;
    if (!map_from(job->target, job->to, name, &bytes, error)) {
        return false;
    }
    *digest = ev_digest_of(bytes);
    job->copied->files++;
    job->copied->bytes += bytes.size;
    ev_unmap(&bytes);
    return true;
}

static bool copy_file(copy *job, const char *name, const char *new_name, const char *expected,
                      ev_error *error) {
    ev_bytes bytes = {0};
    ev_digest digest;
    bool ok =
        map_from(job->source, job->from, name, &bytes, error) &&
        write_new(job, new_name, bytes, error) && take_digest(job, new_name, &digest, error) &&
        (strcmp(digest.text, expected) == 0 ||
         EV_FAIL(error, EV_ERR_DAMAGED, "%s/%s does not match its checksum", job->from, name));
    ev_unmap(&bytes);
    return ok;
}

static bool copy_item(void *context, sqlite3_stmt *row, ev_error *error) {
    copy *job = context;
    const char *id = (const char *)sqlite3_column_text(row, 0);
    const char *digest = (const char *)sqlite3_column_text(row, 1);
    if (!id || !digest || !ev_looks_like_id(id)) {
        return EV_FAIL(error, EV_ERR_DAMAGED, "the database of %s has a row with no id", job->from);
    }
    char name[MAX_NAME];
    (void)snprintf(name, sizeof name, "%s/%s", ev_collections[job->collection].table, id);
    ev_buffer_printf(&job->checksums, "%s  %s\n", digest, name);
    return copy_file(job, name, name, digest, error);
}

static bool copy_items(copy *job, ev_error *error) {
    sqlite3 *db = NULL;
    size_t version = 0;
    bool ok = ev_database_open(job->to, UNFINISHED, SQLITE_OPEN_READONLY, &db, error) &&
              ev_schema_version(db, &version, error);
    for (ev_collection each = 0; ok && each < EV_COLLECTION_COUNT; each++) {
        char query[MAX_NAME];
        (void)snprintf(query, sizeof query, "SELECT id, sha256 FROM %s WHERE sha256 NOT NULL",
                       ev_collections[each].table);
        int folder = -1;
        job->collection = each;
        ok = ev_folder_open(job->target, ev_collections[each].table, &folder, error) &&
             ev_sql_visit(db, (ev_sql){.text = query}, copy_item, job, error);
        close(folder);
    }
    sqlite3_close(db);
    return ok;
}

static bool open_source(copy *job, const char *sign, const char *kind, ev_error *error) {
    job->source = open(job->from, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    if (job->source < 0) {
        return ev_disk_fail("open", job->from, error);
    }
    return faccessat(job->source, sign, F_OK, 0) == 0 ||
           EV_FAIL(error, EV_ERR_NOT_FOUND, "%s is not %s: it has no %s", job->from, kind, sign);
}

/* A volume of its own cannot be created, so an empty directory will do. */
static bool claim_target(copy *job, ev_error *error) {
    DIR *entries = ev_directory_claim(job->to, &job->target, error)
                       ? ev_folder_list(job->target, job->to, error)
                       : NULL;
    if (!entries) {
        return false;
    }
    const struct dirent *entry = readdir(entries);
    while (entry && (strcmp(entry->d_name, ".") == 0 || strcmp(entry->d_name, "..") == 0 ||
                     strcmp(entry->d_name, "lost+found") == 0)) {
        entry = readdir(entries);
    }
    job->target_was_empty = !entry;
    closedir(entries);
    if (!job->target_was_empty) {
        ev_error_set(error, EV_ERR_CONFLICT, "%s is not empty, and nothing is overwritten",
                     job->to);
        ev_error_hint(error, "name a new directory, or move that one aside");
    }
    return job->target_was_empty;
}

static bool complete(const copy *job, ev_error *error) {
    return (syncfs(job->target) == 0 &&
            renameat(job->target, UNFINISHED, job->target, EV_DATABASE) == 0 &&
            fsync(job->target) == 0) ||
           ev_disk_fail("sync", job->to, error);
}

static void remove_folder(int parent, const char *name) {
    ev_error ignored;
    int folder = openat(parent, name, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    DIR *entries = folder < 0 ? NULL : ev_folder_list(folder, name, &ignored);
    if (entries) {
        for (const struct dirent *entry = readdir(entries); entry; entry = readdir(entries)) {
            (void)unlinkat(folder, entry->d_name, 0);
        }
        closedir(entries);
    }
    close(folder);
    (void)unlinkat(parent, name, AT_REMOVEDIR);
}

/* A failure leaves the target empty, ready for another try. */
static bool finish(copy *job, bool ok) {
    if (!ok && job->target_was_empty) {
        (void)unlinkat(job->target, EV_DATABASE, 0);
        (void)unlinkat(job->target, UNFINISHED, 0);
        (void)unlinkat(job->target, CHECKSUMS, 0);
        for (size_t i = 0; i < EV_COLLECTION_COUNT; i++) {
            remove_folder(job->target, ev_collections[i].table);
        }
    }
    close(job->source);
    close(job->target);
    ev_buffer_free(&job->checksums);
    return ok;
}

static bool take_snapshot(copy *job, ev_error *error) {
    sqlite3 *db = NULL;
    ev_buffer path = {0};
    ev_digest digest;
    bool ok = write_new(job, UNFINISHED, (ev_bytes){0}, error) &&
              ev_database_path(job->to, UNFINISHED, &path, error) &&
              ev_database_open(job->from, EV_DATABASE, SQLITE_OPEN_READONLY, &db, error) &&
              ev_sql_run(db, SQL("VACUUM INTO ?", SQL_TEXT(path.data)), error) &&
              take_digest(job, UNFINISHED, &digest, error);
    if (ok) {
        ev_buffer_printf(&job->checksums, "%s  " EV_DATABASE "\n", digest.text);
    }
    sqlite3_close(db);
    ev_buffer_free(&path);
    return ok;
}

static bool keep_files(const copy *job, int *lock, ev_error *error) {
    *lock = openat(job->source, ev_collections[EV_DATASETS].table, O_RDONLY | O_CLOEXEC);
    return (*lock >= 0 && flock(*lock, LOCK_SH) == 0) ||
           ev_disk_fail("lock the files of", job->from, error);
}

bool ev_store_back_up(const char *directory, const char *backup, ev_copied *copied,
                      ev_error *error) {
    copy job = {.from = directory, .to = backup, .source = -1, .target = -1, .copied = copied};
    int lock = -1;
    bool ok = open_source(&job, EV_DATABASE, "a data directory", error) &&
              claim_target(&job, error) && keep_files(&job, &lock, error) &&
              take_snapshot(&job, error) && copy_items(&job, error);
    close(lock);
    if (!ok && error->code == EV_ERR_DAMAGED && job.checksums.size > 0) {
        ev_error_hint(error, "DELETE that item, or upload its table again, and repeat the backup");
    }
    return finish(&job, ok && ev_buffer_check(&job.checksums, error) &&
                            write_new(&job, CHECKSUMS, ev_buffer_bytes(&job.checksums), error) &&
                            complete(&job, error));
}

/* The first checksum is the database's, and the database has the others. */
static bool restore_database(copy *job, ev_error *error) {
    ev_bytes checksums;
    if (!map_from(job->source, job->from, CHECKSUMS, &checksums, error)) {
        return false;
    }
    ev_digest expected = {{0}};
    memcpy(expected.text, checksums.data, ev_min_size(checksums.size, sizeof expected.text - 1));
    ev_unmap(&checksums);
    return copy_file(job, EV_DATABASE, UNFINISHED, expected.text, error);
}

bool ev_store_restore(const char *directory, const char *backup, ev_copied *copied,
                      ev_error *error) {
    copy job = {.from = backup, .to = directory, .source = -1, .target = -1, .copied = copied};
    return finish(&job, open_source(&job, CHECKSUMS, "a whole backup", error) &&
                            claim_target(&job, error) && restore_database(&job, error) &&
                            copy_items(&job, error) && complete(&job, error));
}
