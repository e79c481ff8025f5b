#include "learn/autoclass/wishes.h"

#include "evolvd/suggest.h"
#include "learn/autoclass/terms.h"
#include "learn/name_index.h"
#include "learn/params.h"

#include <float.h>
#include <math.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static const char *const model_names[] = {"auto",
                                          "ignore",
                                          "multinomial",
                                          "normal",
                                          "single_normal_cn",
                                          "single_normal_cm",
                                          "multi_normal",
                                          "log_normal",
                                          "single_multinomial",
                                          "multi_normal_cn",
                                          NULL};
static const ev_term_model named_models[] = {
    EV_MODEL_AUTO,        EV_MODEL_IGNORE,      EV_MODEL_MULTINOMIAL,  EV_MODEL_NORMAL,
    EV_MODEL_NORMAL_CN,   EV_MODEL_NORMAL_CM,   EV_MODEL_MULTI_NORMAL, EV_MODEL_NORMAL,
    EV_MODEL_MULTINOMIAL, EV_MODEL_MULTI_NORMAL};

static const ev_param members[] = {
    {"model", EV_PARAM_CHOICE, "\"auto\"", .choices = model_names},
    {"error", EV_PARAM_NUMBER, "null", .minimum = -DBL_MAX, .maximum = DBL_MAX},
    {"zero_point", EV_PARAM_NUMBER, "null", .minimum = -DBL_MAX, .maximum = DBL_MAX},
    {"rel_error", EV_PARAM_NUMBER, "null", .minimum = -DBL_MAX, .maximum = DBL_MAX},
    {"block", EV_PARAM_INTEGER, "null", .minimum = 1, .maximum = EV_MOST_WISHED_BLOCKS},
};

void ev_wish_refuse(ev_error *error, const char *column, const char *member, const char *format,
                    ...) {
    char cause[sizeof error->message];
    va_list arguments;
    va_start(arguments, format);
    (void)vsnprintf(cause, sizeof cause, format, arguments);
    va_end(arguments);
    ev_error_set(error, EV_ERR_INVALID, "params.terms: column \"%.200s\" %s", column, cause);
    ev_error_field(error, "params.terms.%s%s%s", column, member ? "." : "", member ? member : "");
    ev_error_column(error, column);
}

static bool check_members(const json_t *term, const ev_wish *wish, const ev_field *field,
                          ev_error *error) {
    const char *name = field->name;
    const char *model = ev_member_text(term, "model");
    bool real = wish->model >= EV_MODEL_NORMAL;
    for (size_t i = 1; i < EV_COUNT_OF(members); i++) {
        const char *member = members[i].name;
        const json_t *value = ev_member(term, member);
        if (value && !real) {
            return EV_FAIL_WISH(error, name, member, "has the model %s, which takes no %s", model,
                                member);
        }
        if (value && strstr(member, "error") && json_number_value(value) <= 0) {
            return EV_FAIL_WISH(error, name, member, "needs its %s to be above 0", member);
        }
    }
    if (real && field->type != EV_NUMBER) {
        return EV_FAIL_WISH(error, name, "model",
                            "holds categories, so it can only be a multinomial or be ignored");
    }
    if (wish->logarithmic && ev_member(term, "error")) {
        return EV_FAIL_WISH(error, name, "error",
                            "is modelled by its logarithm, so it takes rel_error and not error");
    }
    return wish->model == EV_MODEL_MULTI_NORMAL || !ev_member(term, "block") ||
           EV_FAIL_WISH(error, name, "block", "has a block, which needs the model multi_normal");
}

static ev_wish wish_of(const json_t *term) {
    const char *model = ev_member_text(term, "model");
    const json_t *zero_point = ev_member(term, "zero_point");
    const json_t *absolute = ev_member(term, "error");
    const json_t *relative = ev_member(term, "rel_error");
    const json_t *block = ev_member(term, "block");
    ev_wish wish = {.model = named_models[ev_choice_index(model_names, model)],
                    .logarithmic = zero_point || relative || strcmp(model, "log_normal") == 0,
                    .zero_point = json_number_value(zero_point),
                    .error = relative ? log1p(json_number_value(relative))
                                      : json_number_value(absolute)};
    if (wish.model == EV_MODEL_AUTO && (block || wish.logarithmic || absolute)) {
        wish.model = block ? EV_MODEL_MULTI_NORMAL : EV_MODEL_NORMAL;
    }
    if (wish.model == EV_MODEL_MULTI_NORMAL) {
        wish.block = block ? (size_t)json_integer_value(block) : 1;
    }
    return wish;
}

static bool read_wish(const json_t *given, const ev_field *field, ev_wish *wish, ev_error *error) {
    if (!json_is_object(given) && !json_is_string(given)) {
        return json_is_null(given) ||
               EV_FAIL_WISH(error, field->name, NULL,
                            "needs a model's name, or an object such as {\"model\": \"normal\"}");
    }
    char prefix[sizeof error->field];
    (void)snprintf(prefix, sizeof prefix, "params.terms.%.100s.", field->name);
    json_t *object = ev_json_checked(
        json_is_string(given) ? json_pack("{sO}", "model", given) : json_deep_copy(given), error);
    json_t *term = object
                       ? ev_params_complete((ev_param_table){members, EV_COUNT_OF(members), prefix},
                                            object, error)
                       : NULL;
    if (term) {
        *wish = wish_of(term);
    } else {
        ev_error_column(error, field->name);
    }
    bool ok = term && check_members(term, wish, field, error);
    json_decref(term);
    json_decref(object);
    return ok;
}

static bool refuse_stranger(const char *name, const ev_signature *signature, ev_error *error) {
    const char **names = EV_NEW(const char *, signature->input_count, error);
    if (!names) {
        return false;
    }
    for (size_t i = 0; i < signature->input_count; i++) {
        names[i] = signature->inputs[i].name;
    }
    ev_wish_refuse(error, name, NULL,
                   "is not an input: the table lacks it, or it is listed in ignore or has a role");
    ev_hint_names(error, name, names, signature->input_count);
    free((void *)names);
    return false;
}

static bool check_together(const ev_wish *wishes, const ev_signature *signature, ev_error *error) {
    size_t sizes[EV_MOST_WISHED_BLOCKS + 1] = {0};
    bool any = false;
    for (size_t i = 0; i < signature->input_count; i++) {
        sizes[wishes[i].block]++;
        any = any || wishes[i].model != EV_MODEL_IGNORE;
    }
    for (size_t i = 0; i < signature->input_count; i++) {
        size_t size = sizes[wishes[i].block];
        if (wishes[i].block && (size < 2 || size > EV_CLASS_MAX_BLOCK)) {
            return EV_FAIL_WISH(error, signature->inputs[i].name, "block",
                                "is in a block of %zu, and a multi_normal needs 2 to %d columns",
                                size, EV_CLASS_MAX_BLOCK);
        }
    }
    return any || EV_FAIL_FIELD(error, "params.terms", "params.terms ignores every column");
}

ev_wish *ev_wishes_read(const json_t *terms, const ev_signature *signature, ev_error *error) {
    ev_signature indexed = {.inputs = signature->inputs, .input_count = signature->input_count};
    ev_wish *wishes = EV_NEW(ev_wish, signature->input_count, error);
    bool ok = wishes && (json_object_size(terms) == 0 || ev_signature_index(&indexed, error));
    const char *name = NULL;
    json_t *given = NULL;
    json_object_foreach((json_t *)terms, name, given) {
        uint32_t input = 0;
        ok = ok && (ev_find_input(&indexed, name, &input)
                        ? read_wish(given, &signature->inputs[input], &wishes[input], error)
                        : refuse_stranger(name, signature, error));
    }
    free(indexed.index);
    if (!ok || !check_together(wishes, signature, error)) {
        free(wishes);
        return NULL;
    }
    return wishes;
}

bool ev_class_terms_check(const json_t *wishes, const ev_signature *signature, ev_error *error) {
    ev_wish *read = ev_wishes_read(wishes, signature, error);
    bool ok = read != NULL;
    free(read);
    return ok;
}
