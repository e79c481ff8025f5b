#include "expand.h"

#include <limits.h>
#include <string.h>
#define ZLIB_CONST
#include <zlib.h>

enum { CHUNK = 32 * 1024 };

const char *ev_compression_of(ev_bytes bytes) {
    return bytes.size >= 2 && memcmp(bytes.data, "\x1f\x8b", 2) == 0 ? "gzip" : NULL;
}

/* Real tables shrink 3 to 50 times; gzip can reach 1000, letting a small body fill the memory. */
static size_t expansion_limit(size_t compressed) {
    const size_t mebibyte = (size_t)1 << 20U;
    return ev_min_size(ev_max_size(200 * compressed, 256 * mebibyte), 4096 * mebibyte);
}

static bool inflate_members(z_stream *stream, ev_bytes bytes, ev_buffer *out, ev_error *error) {
    const Bytef *end = (const Bytef *)bytes.data + bytes.size;
    size_t limit = expansion_limit(bytes.size);
    stream->next_in = bytes.data;
    for (;;) {
        Bytef chunk[CHUNK];
        stream->avail_in = (uInt)ev_min_size((size_t)(end - stream->next_in), UINT_MAX);
        stream->next_out = chunk;
        stream->avail_out = sizeof chunk;
        int status = inflate(stream, Z_NO_FLUSH);
        ev_buffer_append(out, chunk, sizeof chunk - stream->avail_out);
        if (status == Z_MEM_ERROR || out->failed) {
            return EV_OUT_OF_MEMORY(error);
        }
        if (out->size > limit) {
            ev_error_set(error, EV_ERR_TOO_LARGE, "the gzip data expands past %zu MiB",
                         limit >> 20U);
            ev_error_hint(error, "send the table uncompressed");
            return false;
        }
        if (status == Z_STREAM_END && stream->next_in == end) {
            return true;
        }
        if (status == Z_STREAM_END) {
            status = inflateReset(stream);
        }
        if (status != Z_OK) {
            ev_error_set(error, EV_ERR_BAD_TABLE, "the gzip data is %s",
                         status == Z_BUF_ERROR ? "truncated" : "damaged");
            ev_error_hint(error, "check it with gzip -t, and send it with curl --data-binary @FILE "
                                 "or -F data=@FILE, not -d");
            return false;
        }
    }
}

bool ev_expand(ev_bytes bytes, ev_buffer *out, ev_error *error) {
    enum { GZIP_WRAPPER = 16 };
    z_stream stream = {0};
    if (inflateInit2(&stream, GZIP_WRAPPER + MAX_WBITS) != Z_OK) {
        return EV_OUT_OF_MEMORY(error);
    }
    bool ok = inflate_members(&stream, bytes, out, error);
    inflateEnd(&stream);
    return ok;
}
