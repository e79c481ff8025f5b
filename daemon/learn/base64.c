#include "learn/base64.h"

#include <nettle/base64.h>
#include <stdlib.h>

json_t *ev_base64_json(const void *items, size_t size) {
    ev_error unused;
    size_t length = BASE64_ENCODE_RAW_LENGTH(size);
    char *text = EV_NEW(char, length, &unused);
    if (!text) {
        return NULL;
    }
    if (size > 0) {
        base64_encode_raw(text, size, items);
    }
    json_t *string = json_stringn_nocheck(text, length);
    free(text);
    return string;
}

void *ev_base64_read(const json_t *text, size_t *size, ev_error *error) {
    size_t length = json_string_length(text);
    uint8_t *bytes = EV_NEW(uint8_t, BASE64_DECODE_LENGTH(length), error);
    if (!bytes) {
        return NULL;
    }
    struct base64_decode_ctx decoder;
    base64_decode_init(&decoder);
    if (json_is_string(text) &&
        base64_decode_update(&decoder, size, bytes, length, json_string_value(text)) &&
        base64_decode_final(&decoder)) {
        return bytes;
    }
    free(bytes);
    ev_error_set(error, EV_ERR_DAMAGED, "a member that should be Base64 is not");
    return NULL;
}
