#include "archive.h"

#include "expand.h"

#include <stdlib.h>
#include <string.h>
#include <zip.h>

enum { CHUNK = 256 * 1024 };

bool ev_is_archive(ev_bytes bytes) {
    return bytes.size >= 4 &&
           (memcmp(bytes.data, "PK\3\4", 4) == 0 || memcmp(bytes.data, "PK\5\6", 4) == 0);
}

static bool fail_zip(zip_error_t *fault, ev_error *error) {
    switch (zip_error_code_zip(fault)) {
    case ZIP_ER_MEMORY:
        return EV_OUT_OF_MEMORY(error);
    case ZIP_ER_NOPASSWD:
    case ZIP_ER_ENCRNOTSUPP:
    case ZIP_ER_COMPNOTSUPP:
        ev_error_set(error, EV_ERR_BAD_TABLE, "the zip archive %s",
                     zip_error_code_zip(fault) == ZIP_ER_COMPNOTSUPP
                         ? "uses a kind of compression that evolvd does not read"
                         : "needs a password");
        ev_error_hint(error, "unpack it, and send the table plain or with gzip or zstd");
        return false;
    default:
        ev_error_set(error, EV_ERR_BAD_TABLE,
                     "the zip archive or xlsx workbook is truncated or damaged (%s)",
                     zip_error_strerror(fault));
        ev_error_hint(error, "check it with unzip -t, and send it with curl --data-binary @FILE or "
                             "-F data=@FILE, not -d");
        return false;
    }
}

bool ev_archive_open(ev_bytes bytes, size_t limit, ev_archive *archive, ev_error *error) {
    zip_error_t fault;
    zip_error_init(&fault);
    zip_source_t *source = zip_source_buffer_create(bytes.data, bytes.size, 0, &fault);
    *archive = (ev_archive){.zip = source ? zip_open_from_source(source, ZIP_RDONLY, &fault) : NULL,
                            .size = bytes.size,
                            .limit = limit};
    if (!archive->zip) {
        zip_source_free(source);
        (void)fail_zip(&fault, error);
    }
    zip_error_fini(&fault);
    return archive->zip != NULL;
}

void ev_archive_close(ev_archive *archive) {
    if (archive->zip) {
        zip_discard(archive->zip);
    }
    archive->zip = NULL;
}

bool ev_archive_has(const ev_archive *archive, const char *name) {
    return zip_name_locate(archive->zip, name, ZIP_FL_NOCASE) >= 0;
}

/* The sizes that an archive states are not believed. */
static bool stream_member(ev_archive *archive, zip_uint64_t index, ev_chunk_taker *take,
                          void *context, ev_error *error) {
    zip_file_t *file = zip_fopen_index(archive->zip, index, 0);
    if (!file) {
        return fail_zip(zip_get_error(archive->zip), error);
    }
    char *chunk = malloc(CHUNK);
    bool ok = chunk || EV_OUT_OF_MEMORY(error);
    for (zip_int64_t size = 0; ok && (size = zip_fread(file, chunk, CHUNK)) != 0;) {
        if (size < 0) {
            ok = fail_zip(zip_file_get_error(file), error);
            break;
        }
        archive->expanded += (size_t)size;
        ok = archive->expanded <= archive->limit
                 ? take(context, (ev_bytes){chunk, (size_t)size}, error)
                 : ev_fail_expansion("the zip archive or xlsx workbook", archive->limit, error);
    }
    free(chunk);
    (void)zip_fclose(file);
    return ok;
}

bool ev_archive_stream(ev_archive *archive, const char *name, ev_chunk_taker *take, void *context,
                       ev_error *error) {
    zip_int64_t index = zip_name_locate(archive->zip, name, ZIP_FL_NOCASE);
    return index >= 0 ? stream_member(archive, (zip_uint64_t)index, take, context, error)
                      : EV_FAIL(error, EV_ERR_BAD_TABLE,
                                "the workbook is damaged: it lacks its part %.100s", name);
}

static bool is_clutter(const char *path) {
    const char *slash = strrchr(path, '/');
    const char *name = slash ? slash + 1 : path;
    return !name[0] || strncmp(name, "._", 2) == 0 || strcmp(name, ".DS_Store") == 0 ||
           strcmp(name, "Thumbs.db") == 0 || strcmp(name, "desktop.ini") == 0;
}

static bool append_chunk(void *out, ev_bytes chunk, ev_error *error) {
    ev_buffer_append(out, chunk.data, chunk.size);
    return ev_buffer_check(out, error);
}

bool ev_archive_read_only_file(ev_archive *archive, ev_buffer *out, ev_error *error) {
    const char *names[2] = {"", ""};
    zip_uint64_t last = 0;
    size_t files = 0;
    for (zip_int64_t i = 0; i < zip_get_num_entries(archive->zip, 0); i++) {
        const char *name = zip_get_name(archive->zip, (zip_uint64_t)i, 0);
        if (name && !is_clutter(name)) {
            names[files++ > 0] = name;
            last = (zip_uint64_t)i;
        }
    }
    if (files == 0) {
        return EV_FAIL(error, EV_ERR_BAD_TABLE, "the zip archive is empty");
    }
    if (files > 1) {
        ev_error_set(error, EV_ERR_BAD_TABLE,
                     "the zip archive holds %zu files, from \"%.100s\" to \"%.100s\"", files,
                     names[0], names[1]);
        ev_error_hint(error, "send one table, as in: unzip -p FILE.zip train.csv | curl "
                             "--data-binary @- URL");
        return false;
    }
    return stream_member(archive, last, append_chunk, out, error);
}
