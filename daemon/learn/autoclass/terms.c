#include "learn/autoclass/terms.h"

#include <stdlib.h>

ev_class_terms *ev_class_terms_new(size_t inputs, ev_error *error) {
    ev_class_terms *terms = EV_NEW(ev_class_terms, 1, error);
    if (!terms) {
        return NULL;
    }
    terms->reals = EV_NEW(ev_class_real, inputs, error);
    terms->discretes = EV_NEW(ev_class_discrete, inputs, error);
    terms->blocks = EV_NEW(ev_class_block, inputs, error);
    terms->ignored = ev_json_checked(json_object(), error);
    if (!terms->reals || !terms->discretes || !terms->blocks || !terms->ignored) {
        ev_class_terms_free(terms);
        return NULL;
    }
    return terms;
}

ev_class_terms *ev_class_terms_copy(const ev_class_terms *terms, ev_error *error) {
    ev_class_terms *copy = ev_duplicate(terms, 1, sizeof *terms, error);
    if (!copy) {
        return NULL;
    }
    copy->reals = ev_duplicate(terms->reals, terms->real_count, sizeof *terms->reals, error);
    copy->blocks = ev_duplicate(terms->blocks, terms->block_count, sizeof *terms->blocks, error);
    copy->discretes = EV_NEW(ev_class_discrete, terms->discrete_count, error);
    copy->ignored =
        ev_json_checked(terms->ignored ? json_deep_copy(terms->ignored) : json_object(), error);
    bool ok = copy->reals && copy->blocks && copy->discretes && copy->ignored;
    for (size_t i = 0; ok && i < terms->discrete_count; i++) {
        const ev_class_discrete *discrete = &terms->discretes[i];
        copy->discretes[i] = *discrete;
        copy->discretes[i].values =
            ev_duplicate(discrete->values, ev_class_value_count(discrete), sizeof(double), error);
        ok = copy->discretes[i].values != NULL;
    }
    if (!ok) {
        ev_class_terms_free(copy);
        return NULL;
    }
    return copy;
}

void ev_class_terms_free(ev_class_terms *terms) {
    if (!terms) {
        return;
    }
    for (size_t i = 0; terms->discretes && i < terms->discrete_count; i++) {
        free(terms->discretes[i].values);
    }
    free(terms->reals);
    free(terms->discretes);
    free(terms->blocks);
    json_decref(terms->ignored);
    free(terms);
}

size_t ev_class_code(const ev_class_discrete *discrete, double value) {
    size_t count = ev_class_value_count(discrete);
    if (isnan(value)) {
        return count;
    }
    size_t at = ev_class_place(discrete->values, count, value);
    return at < count && discrete->values[at] == value ? at : discrete->level_count;
}

void ev_class_encode_reals(const ev_class_real *real, const ev_table *table, size_t first,
                           size_t count, float *out) {
    const double *numbers = table->columns[real->input].numbers + first;
    for (size_t i = 0; i < count; i++) {
        out[i] = (float)ev_class_encoded(real, numbers[i]);
    }
}

void ev_class_encode_codes(const ev_class_discrete *discrete, const ev_table *table, size_t first,
                           size_t count, uint16_t *out) {
    const ev_column *column = &table->columns[discrete->input];
    for (size_t i = 0; i < count; i++) {
        out[i] = (uint16_t)ev_class_code(discrete, ev_class_cell(column, first + i));
    }
}
