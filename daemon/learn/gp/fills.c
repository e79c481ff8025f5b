#include "learn/gp/fills.h"

#include "learn/params.h"

json_t *ev_fills_to_json(const double *fills, const ev_signature *signature) {
    json_t *object = json_object();
    bool ok = true;
    for (size_t i = 0; ok && i < signature->input_count; i++) {
        ok = signature->inputs[i].type != EV_NUMBER ||
             json_object_set_new(object, signature->inputs[i].name, json_real(fills[i])) == 0;
    }
    return ev_json_if(ok, object);
}

bool ev_fills_from_json(const json_t *object, const ev_signature *signature, double *fills,
                        ev_error *error) {
    for (size_t i = 0; i < signature->input_count; i++) {
        const json_t *fill = json_object_get(object, signature->inputs[i].name);
        if (signature->inputs[i].type == EV_NUMBER && !json_is_number(fill)) {
            return EV_FAIL(error, EV_ERR_DAMAGED, "the stored model's fills are damaged");
        }
        fills[i] = json_number_value(fill);
    }
    return true;
}
