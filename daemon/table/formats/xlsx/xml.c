#include "xml.h"

#include <expat.h>
#include <stdlib.h>
#include <utf8proc.h>

/* Expat keeps every open tag, and scans an unfinished one again with each chunk. */
enum { MOST_DEPTH = 64, LONGEST_TAG = 4 * 1024 * 1024 };

typedef struct walk {
    XML_Parser parser;
    const char *part;
    ev_xml_visitor visitor;
    ev_buffer text;
    size_t depth;
    size_t since_event; /* bytes */
    ev_error *error;
    bool failed;
} walk;

static const char *without_prefix(const char *name) {
    const char *colon = strchr(name, ':');
    return colon ? colon + 1 : name;
}

const char *ev_xml_attribute(const ev_xml_element *element, const char *name) {
    for (const char **at = element->attributes; *at; at += 2) {
        if (ev_xml_is(without_prefix(at[0]), name) && strncmp(at[0], "xmlns:", 6) != 0) {
            return at[1];
        }
    }
    return "";
}

static bool fail_part(const walk *state, const char *problem) {
    return EV_FAIL(state->error, EV_ERR_BAD_TABLE, "the workbook is damaged in its part %.100s: %s",
                   state->part, problem);
}

/* Expat may call a few handlers more after it is stopped. */
static void end_event(walk *state, bool ok) {
    state->since_event = 0;
    if (!ok && !state->failed) {
        state->failed = true;
        (void)XML_StopParser(state->parser, XML_FALSE);
    }
}

static void on_open(void *context, const char *name, const char **attributes) {
    walk *state = context;
    ev_xml_element element = {without_prefix(name), attributes};
    state->text.size = 0;
    end_event(state, !state->failed &&
                         (++state->depth <= MOST_DEPTH || fail_part(state, "it nests too deep")) &&
                         state->visitor.open(state->visitor.context, &element, state->error));
}

static void on_close(void *context, const char *name) {
    walk *state = context;
    ev_bytes text = {state->text.size > 0 ? state->text.data : "", state->text.size};
    end_event(state,
              !state->failed && (!state->visitor.close ||
                                 state->visitor.close(state->visitor.context, without_prefix(name),
                                                      text, state->error)));
    state->depth--;
    state->text.size = 0;
}

static void on_text(void *context, const char *text, int size) {
    walk *state = context;
    ev_buffer_append(&state->text, text, (size_t)size);
    end_event(state, !state->failed && ev_buffer_check(&state->text, state->error));
}

static void on_document_type(void *context, const char *name, const char *system_id,
                             const char *public_id, int has_subset) {
    (void)name, (void)system_id, (void)public_id, (void)has_subset;
    end_event(context, fail_part(context, "it has a DOCTYPE, which xlsx does not allow"));
}

static bool parse(walk *state, ev_bytes chunk, bool last) {
    state->since_event += chunk.size;
    if (XML_Parse(state->parser, chunk.data, (int)chunk.size, last) == XML_STATUS_OK) {
        return state->since_event <= LONGEST_TAG || fail_part(state, "a tag is too long");
    }
    enum XML_Error code = XML_GetErrorCode(state->parser);
    return !state->failed &&
           (code == XML_ERROR_NO_MEMORY ? EV_OUT_OF_MEMORY(state->error)
                                        : fail_part(state, XML_ErrorString(code)));
}

static bool take_chunk(void *context, ev_bytes chunk, ev_error *unused) {
    (void)unused;
    return parse(context, chunk, false);
}

bool ev_xml_walk(ev_archive *archive, const char *part, ev_xml_visitor visitor, ev_error *error) {
    walk state = {
        .parser = XML_ParserCreate(NULL), .part = part, .visitor = visitor, .error = error};
    if (!state.parser) {
        return EV_OUT_OF_MEMORY(error);
    }
    XML_SetUserData(state.parser, &state);
    XML_SetElementHandler(state.parser, on_open, on_close);
    XML_SetCharacterDataHandler(state.parser, on_text);
    XML_SetStartDoctypeDeclHandler(state.parser, on_document_type);
    bool ok = ev_archive_stream(archive, part, take_chunk, &state, error) &&
              parse(&state, (ev_bytes){"", 0}, true);
    XML_ParserFree(state.parser);
    ev_buffer_free(&state.text);
    return ok;
}

void ev_xml_append_string(ev_buffer *out, ev_bytes text) {
    enum { ESCAPE_SIZE = sizeof "_x000D_" - 1, REPLACEMENT = 0xfffd };
    const char *done = text.data;
    for (const char *at = strstr(done, "_x"); at; at = strstr(at, "_x")) {
        if (strspn(at + 2, "0123456789abcdefABCDEF") != 4 || at[ESCAPE_SIZE - 1] != '_') {
            at += 2;
            continue;
        }
        utf8proc_int32_t character = (utf8proc_int32_t)strtol(at + 2, NULL, 16);
        utf8proc_uint8_t bytes[4];
        bool valid = character != 0 && utf8proc_codepoint_valid(character);
        ev_buffer_append(out, done, (size_t)(at - done));
        ev_buffer_append(out, bytes,
                         (size_t)utf8proc_encode_char(valid ? character : REPLACEMENT, bytes));
        done = at += ESCAPE_SIZE;
    }
    ev_buffer_append(out, done, text.size - (size_t)(done - (const char *)text.data));
}
