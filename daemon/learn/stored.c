#include "learn/stored.h"

#include <string.h>

bool ev_stored_version_is(const json_t *saved, int version, const char *kind, ev_error *error) {
    return json_integer_value(json_object_get(saved, "version")) == version ||
           EV_FAIL(error, EV_ERR_DAMAGED, "this evolvd reads only %s of version %d", kind, version);
}

bool ev_stored_choice(const json_t *saved, const char *key, const char *const *names,
                      unsigned *choice, ev_error *error) {
    const char *text = ev_member_text(saved, key);
    ev_buffer listed = {0};
    for (*choice = 0; names[*choice] && !(text && strcmp(text, names[*choice]) == 0); ++*choice) {
        ev_buffer_printf(&listed, "%s%s", *choice ? ", " : "", names[*choice]);
    }
    bool ok = names[*choice] ||
              (ev_buffer_check(&listed, error) &&
               EV_FAIL(error, EV_ERR_DAMAGED, "%s must be one of %s", key, listed.data));
    ev_buffer_free(&listed);
    return ok;
}

bool ev_stored_count(const json_t *value, json_int_t least, json_int_t most, size_t *count) {
    json_int_t number = json_integer_value(value);
    *count = (size_t)number;
    return json_is_integer(value) && number >= least && number <= most;
}

bool ev_stored_number(const json_t *value, double least, double most, double *number) {
    *number = json_number_value(value);
    return json_is_number(value) && *number >= least && *number <= most;
}
