#include "text.h"

#include "evolvd/json.h"
#include "evolvd/parallel.h"
#include "rows.h"

#include <errno.h>
#include <iconv.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>
#include <utf8proc.h>

enum { CHUNK = 32 * 1024 };

typedef struct signature {
    const char *bytes;
    size_t size;
    const char *name;
} signature;

#define SIGNATURE(bytes, name) \
    { bytes, sizeof(bytes) - 1, name }

static const signature utf8_mark = SIGNATURE("\xef\xbb\xbf", "utf-8");
static const char windows_1252[] = "windows-1252";

static const signature wide_marks[] = {
    SIGNATURE("\xff\xfe\0\0", "utf-32le"), SIGNATURE("\0\0\xfe\xff", "utf-32be"),
    SIGNATURE("\xff\xfe", "utf-16le"), SIGNATURE("\xfe\xff", "utf-16be")};

static bool starts_with(ev_bytes bytes, const signature *mark) {
    return bytes.size >= mark->size && memcmp(bytes.data, mark->bytes, mark->size) == 0;
}

static const char *recognise(ev_bytes bytes, const signature *marks, size_t count) {
    for (size_t i = 0; i < count; i++) {
        if (starts_with(bytes, &marks[i])) {
            return marks[i].name;
        }
    }
    return NULL;
}

static bool open_converter(const char *encoding, iconv_t *converter) {
    *converter = iconv_open("UTF-8", encoding);
    return (intptr_t)*converter != -1;
}

bool ev_encoding_exists(const char *encoding) {
    iconv_t converter = NULL;
    /* To iconv, an empty name is the locale's, and a suffix such as //IGNORE drops bytes. */
    return encoding[0] && !strchr(encoding, '/') && open_converter(encoding, &converter) &&
           iconv_close(converter) == 0;
}

static bool convert(ev_bytes bytes, const char *encoding, ev_buffer *out, ev_error *error) {
    iconv_t converter = NULL;
    if (!open_converter(encoding, &converter)) {
        return EV_FAIL(error, EV_ERR_BAD_TABLE, "this server cannot read %s text", encoding);
    }
    char *at = (char *)bytes.data;
    bool valid = true;
    bool flushed = false;
    while (valid && !flushed && !out->failed) {
        char chunk[CHUNK];
        char *next = chunk;
        size_t room = sizeof chunk;
        flushed = bytes.size == 0;
        valid = iconv(converter, flushed ? NULL : &at, &bytes.size, &next, &room) != SIZE_MAX ||
                errno == E2BIG;
        ev_buffer_append(out, chunk, sizeof chunk - room);
    }
    iconv_close(converter);
    if (!ev_buffer_check(out, error)) {
        return false;
    }
    if (!valid) {
        ev_text done = {.start = out->data, .end = out->data + out->size};
        ev_error_set(error, EV_ERR_BAD_TABLE, "the table is not valid %s (line %zu)", encoding,
                     ev_text_line(&done, done.end));
        ev_error_hint(error, "name the table's encoding, as in encoding=windows-1252");
    }
    return valid;
}

static bool is_plain_ascii(const char *eight_bytes) {
    uint64_t word = 0;
    memcpy(&word, eight_bytes, sizeof word);
    /* Subtracting one sets the top bit of a NUL. */
    return ((word | (word - 0x0101010101010101U)) & 0x8080808080808080U) == 0;
}

static const char *find_flaw(const char *at, const char *end) {
    while (at < end) {
        if (end - at >= 8 && is_plain_ascii(at)) {
            at += 8;
            continue;
        }
        utf8proc_int32_t character = 0;
        utf8proc_ssize_t size =
            utf8proc_iterate((const utf8proc_uint8_t *)at, end - at, &character);
        if (size < 1 || character == 0) {
            return at;
        }
        at += size;
    }
    return NULL;
}

typedef struct flaw_search {
    const ev_text *text;
    size_t piece_bytes;
    const char **flaws; /* the first in each piece */
} flaw_search;

/* Steps past the rest of a character that the piece before has begun. */
static const char *piece_start(const flaw_search *search, size_t index) {
    const ev_text *text = search->text;
    const char *at =
        text->start + ev_min_size(index * search->piece_bytes, (size_t)(text->end - text->start));
    for (int i = 0; index > 0 && i < 3 && at < text->end; i++) {
        at += ((unsigned char)*at & 0xc0U) == 0x80U;
    }
    return at;
}

static bool search_piece(void *context, size_t index, ev_error *unused) {
    (void)unused;
    const flaw_search *search = context;
    search->flaws[index] = find_flaw(piece_start(search, index), piece_start(search, index + 1));
    return true;
}

static bool find_first_flaw(ev_text *text, size_t piece_bytes, ev_error *error) {
    size_t count = (size_t)(text->end - text->start) / piece_bytes + 1;
    flaw_search search = {text, piece_bytes, EV_NEW(const char *, count, error)};
    bool ok = search.flaws && ev_parallel_for(count, search_piece, &search, error);
    for (size_t i = 0; ok && !text->flaw && i < count; i++) {
        text->flaw = search.flaws[i];
    }
    free((void *)search.flaws);
    return ok;
}

/* Tables are mostly digits and punctuation, so in UTF-16 every other byte tends to be zero. */
static const char *guess_unmarked_utf16(ev_bytes bytes) {
    enum { SAMPLE = 1024 };
    const unsigned char *data = bytes.data;
    size_t size = ev_min_size(bytes.size, SAMPLE);
    size_t zeros[2] = {0};
    for (size_t i = 0; i < size; i++) {
        zeros[i % 2] += data[i] == 0;
    }
    size_t most = ev_max_size(zeros[0], zeros[1]);
    if (bytes.size % 2 != 0 || most < 2 || 8 * most < size ||
        8 * ev_min_size(zeros[0], zeros[1]) > most) {
        return NULL;
    }
    return most == zeros[1] ? "utf-16le" : "utf-16be";
}

/* Text that has UTF-8 characters beside its flaws is damaged or mixed, and text with control codes
 * is binary. Neither is to be read as anything else. */
static bool may_be_windows_1252(const ev_text *text) {
    size_t flaws = 0;
    size_t characters = 0;
    for (const char *at = text->start; at < text->end;) {
        unsigned char byte = (unsigned char)*at;
        utf8proc_int32_t character = 0;
        utf8proc_ssize_t size = byte < 0x80 ? 1
                                            : utf8proc_iterate((const utf8proc_uint8_t *)at,
                                                               text->end - at, &character);
        if (byte < ' ' && (byte == 0 || !strchr("\t\n\v\f\r\x1a", byte))) {
            return false;
        }
        flaws += size < 1;
        characters += size > 1;
        at += size < 1 ? 1 : size;
    }
    /* A pair such as "ß“" is UTF-8 by chance. */
    return 20 * characters < flaws;
}

static bool decode(ev_bytes bytes, const char *encoding, size_t piece_bytes, ev_text *text,
                   ev_error *error) {
    *text = (ev_text){0};
    if (encoding) {
        if (!convert(bytes, encoding, &text->owned, error)) {
            return false;
        }
        bytes = ev_buffer_bytes(&text->owned);
    }
    text->start = bytes.size > 0 ? bytes.data : "";
    text->end = text->start + bytes.size;
    while (starts_with((ev_bytes){text->start, (size_t)(text->end - text->start)}, &utf8_mark)) {
        text->start += utf8_mark.size;
    }
    return find_first_flaw(text, piece_bytes, error);
}

/* Any bytes are text in some encoding, so the user is shown what came of them. */
static bool decode_as_windows_1252(ev_bytes bytes, const ev_read_options *options, ev_text *text,
                                   ev_error *error) {
    enum { BEFORE = 15 };
    size_t offset = (size_t)(text->flaw - text->start);
    if (!decode(bytes, windows_1252, ev_piece_bytes(options), text, error)) {
        return false;
    }
    const char *at = text->start + offset;
    const char *start = at;
    while (start > text->start && at - start < BEFORE && (unsigned char)start[-1] > ' ') {
        start--;
    }
    ev_cell shown = {.text = start, .size = strcspn(start, "\r\n")};
    return ev_warn(options->warnings, error, "encoding_guessed", NULL,
                   "the table is not UTF-8 and was read as Windows-1252, so line %zu has "
                   "\"%.*s\"; if that is wrong, set encoding",
                   ev_text_line(text, at), EV_EXCERPT(shown));
}

bool ev_text_decode(ev_bytes bytes, const ev_read_options *options, ev_text *text,
                    ev_error *error) {
    const char *encoding = ev_override_text(options, "encoding");
    encoding = encoding ? encoding : ev_member_text(options->accepted, "encoding");
    encoding = encoding ? encoding : recognise(bytes, wide_marks, EV_COUNT_OF(wide_marks));
    encoding = starts_with(bytes, &utf8_mark) ? utf8_mark.name : encoding;
    encoding = encoding ? encoding : guess_unmarked_utf16(bytes);
    bool converts = encoding && strcasecmp(encoding, utf8_mark.name) != 0;
    if (!decode(bytes, converts ? encoding : NULL, ev_piece_bytes(options), text, error)) {
        return false;
    }
    if (!encoding && text->flaw && may_be_windows_1252(text)) {
        encoding = windows_1252;
        if (!decode_as_windows_1252(bytes, options, text, error)) {
            return false;
        }
    }
    return ev_report_dialect(options, "encoding", encoding ? encoding : utf8_mark.name, error);
}

size_t ev_text_line(const ev_text *text, const char *position) {
    size_t line = 1;
    for (const char *at = text->start; at < position; at++) {
        line += *at == '\n' || (*at == '\r' && (at + 1 == text->end || at[1] != '\n'));
    }
    return line;
}

void ev_text_report_flaw(const ev_text *text, ev_error *error) {
    size_t line = ev_text_line(text, text->flaw);
    if (*text->flaw == '\0') {
        ev_error_set(error, EV_ERR_BAD_TABLE, "line %zu has a NUL byte, so the table is not text",
                     line);
        ev_error_hint(error, "if it is UTF-16, add encoding=utf-16le or encoding=utf-16be");
    } else {
        ev_error_set(error, EV_ERR_BAD_TABLE, "line %zu has the byte 0x%02X, which is not UTF-8",
                     line, (unsigned char)*text->flaw);
        ev_error_hint(error, "name the table's encoding, as in encoding=windows-1252");
    }
}
