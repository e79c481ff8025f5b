#include "expand.h"

#include <limits.h>
#include <string.h>
#define ZLIB_CONST
#include <zlib.h>
#include <zstd.h>
#include <zstd_errors.h>

enum { CHUNK = 32 * 1024, MEBIBYTE = 1024 * 1024 };

/* Real tables shrink 3 to 50 times. gzip can reach 1000 and zstd 30,000, which would let a small
 * body fill the memory. */
size_t ev_expansion_limit(size_t size, const ev_read_options *options) {
    size_t limit = ev_max_size(200 * size, (size_t)256 * MEBIBYTE);
    return options->max_expanded_bytes ? ev_min_size(limit, options->max_expanded_bytes) : limit;
}

bool ev_fail_expansion(const char *what, size_t limit, ev_error *error) {
    ev_error_set(error, EV_ERR_TOO_LARGE, "%s expands past %.4g MiB", what,
                 (double)limit / MEBIBYTE);
    ev_error_hint(error, "send the table as plain CSV; a file may expand 200 times or to 256 MiB, "
                         "and never past the daemon's --max-expanded-bytes");
    return false;
}

static bool is_zstd(ev_bytes bytes) {
    const unsigned char *at = bytes.data;
    /* pzstd starts with a skippable frame. */
    return bytes.size >= 4 &&
           (memcmp(at, "\x28\xb5\x2f\xfd", 4) == 0 ||
            ((at[0] & 0xf0U) == 0x50U && memcmp(at + 1, "\x2a\x4d\x18", 3) == 0));
}

const char *ev_compression_of(ev_bytes bytes) {
    if (bytes.size >= 2 && memcmp(bytes.data, "\x1f\x8b", 2) == 0) {
        return "gzip";
    }
    return is_zstd(bytes) ? "zstd" : NULL;
}

static bool fail_stream(const char *tool, bool truncated, ev_error *error) {
    ev_error_set(error, EV_ERR_BAD_TABLE, "the %s data is %s", tool,
                 truncated ? "truncated" : "damaged");
    ev_error_hint(error,
                  "check it with %s -t, and send it with curl --data-binary @FILE or "
                  "-F data=@FILE, not -d",
                  tool);
    return false;
}

static bool inflate_members(z_stream *stream, ev_bytes bytes, size_t limit, ev_buffer *out,
                            ev_error *error) {
    const Bytef *end = (const Bytef *)bytes.data + bytes.size;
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
            return ev_fail_expansion("the gzip data", limit, error);
        }
        if (status == Z_STREAM_END && stream->next_in == end) {
            return true;
        }
        if (status == Z_STREAM_END) {
            status = inflateReset(stream);
        }
        if (status != Z_OK) {
            return fail_stream("gzip", status == Z_BUF_ERROR, error);
        }
    }
}

static bool expand_gzip(ev_bytes bytes, size_t limit, ev_buffer *out, ev_error *error) {
    enum { GZIP_WRAPPER = 16 };
    z_stream stream = {0};
    if (inflateInit2(&stream, GZIP_WRAPPER + MAX_WBITS) != Z_OK) {
        return EV_OUT_OF_MEMORY(error);
    }
    bool ok = inflate_members(&stream, bytes, limit, out, error);
    inflateEnd(&stream);
    return ok;
}

static bool fail_zstd(ZSTD_ErrorCode code, ev_error *error) {
    if (code == ZSTD_error_memory_allocation) {
        return EV_OUT_OF_MEMORY(error);
    }
    if (code == ZSTD_error_frameParameter_windowTooLarge || code == ZSTD_error_dictionary_wrong) {
        ev_error_set(error, EV_ERR_BAD_TABLE, "the zstd data needs %s",
                     code == ZSTD_error_dictionary_wrong ? "a dictionary"
                                                         : "a window of more than 128 MiB");
        ev_error_hint(error, "compress it again without --long or -D");
        return false;
    }
    return fail_stream("zstd", false, error);
}

static bool expand_frames(ZSTD_DCtx *stream, ev_bytes bytes, size_t limit, ev_buffer *out,
                          ev_error *error) {
    ZSTD_inBuffer input = {bytes.data, bytes.size, 0};
    for (;;) {
        char chunk[CHUNK];
        ZSTD_outBuffer output = {chunk, sizeof chunk, 0};
        size_t awaited = ZSTD_decompressStream(stream, &output, &input);
        if (ZSTD_isError(awaited)) {
            return fail_zstd(ZSTD_getErrorCode(awaited), error);
        }
        ev_buffer_append(out, chunk, output.pos);
        if (out->failed) {
            return EV_OUT_OF_MEMORY(error);
        }
        if (out->size > limit) {
            return ev_fail_expansion("the zstd data", limit, error);
        }
        if (input.pos == input.size && (awaited == 0 || output.pos < output.size)) {
            return awaited == 0 || fail_stream("zstd", true, error);
        }
    }
}

bool ev_expand(ev_bytes bytes, size_t limit, ev_buffer *out, ev_error *error) {
    if (!is_zstd(bytes)) {
        return expand_gzip(bytes, limit, out, error);
    }
    ZSTD_DCtx *stream = ZSTD_createDCtx();
    bool ok = stream ? expand_frames(stream, bytes, limit, out, error) : EV_OUT_OF_MEMORY(error);
    ZSTD_freeDCtx(stream);
    return ok;
}
