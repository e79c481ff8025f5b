#include "learn/sparse_grid/decoder.h"

#include "evolvd/json.h"
#include "learn/metrics.h"
#include "learn/votes.h"

#include <stdlib.h>

void ev_grid_decoder_free(ev_grid_decoder *decoder) {
    if (decoder) {
        ev_code_free(&decoder->code);
        free(decoder->links);
        free(decoder->weights);
        free(decoder->intercepts);
        free(decoder);
    }
}

static ev_grid_decoder *new_decoder(const ev_code *code, ev_error *error) {
    ev_grid_decoder *decoder = EV_NEW(ev_grid_decoder, 1, error);
    if (!decoder) {
        return NULL;
    }
    size_t cells = code->members * code->classes;
    *decoder = (ev_grid_decoder){
        .code = {code->classes, code->members, ev_duplicate(code->sides, cells, 1, error)},
        .links = EV_NEW(ev_link, code->members, error),
        .weights = EV_NEW(double, cells, error),
        .intercepts = EV_NEW(double, code->classes, error)};
    if (!decoder->code.sides || !decoder->links || !decoder->weights || !decoder->intercepts) {
        ev_grid_decoder_free(decoder);
        return NULL;
    }
    return decoder;
}

static ev_grid_decoder *kept_if(bool ok, ev_grid_decoder *decoder) {
    if (!ok) {
        ev_grid_decoder_free(decoder);
    }
    return ok ? decoder : NULL;
}

ev_grid_decoder *ev_grid_decoder_copy(const ev_grid_decoder *decoder, ev_error *error) {
    const ev_code *code = &decoder->code;
    ev_grid_decoder *copy = new_decoder(code, error);
    for (size_t i = 0; copy && i < code->members * code->classes; i++) {
        copy->links[i / code->classes] = decoder->links[i / code->classes];
        copy->weights[i] = decoder->weights[i];
        copy->intercepts[i % code->classes] = decoder->intercepts[i % code->classes];
    }
    return copy;
}

/* The sides are 1 and -1, so one link suits every member. It is nearly straight between them. */
static const ev_link usual_link = {.centre = 0, .scale = 2};

ev_grid_decoder *ev_grid_decoder_new(const ev_code *code, ev_error *error) {
    ev_grid_decoder *decoder = new_decoder(code, error);
    for (size_t member = 0; decoder && member < code->members; member++) {
        decoder->links[member] = usual_link;
    }
    return decoder;
}

void ev_grid_decoder_save(const ev_grid_decoder *decoder, ev_buffer *out) {
    const ev_code *code = &decoder->code;
    ev_buffer_append(out, decoder->weights, code->members * code->classes * sizeof(double));
    ev_buffer_append(out, decoder->intercepts, code->classes * sizeof(double));
}

ev_grid_decoder *ev_grid_decoder_load(const ev_code *code, ev_bytes *saved, ev_error *error) {
    size_t word_bytes = code->classes * sizeof(double);
    ev_grid_decoder *decoder = ev_grid_decoder_new(code, error);
    return kept_if(decoder &&
                       ev_bytes_take(saved, decoder->weights, code->members * word_bytes, error) &&
                       ev_bytes_take(saved, decoder->intercepts, word_bytes, error),
                   decoder);
}

void ev_grid_scores(const ev_grid_decoder *decoder, const double *values, size_t stride,
                    double *scores) {
    size_t classes = decoder->code.classes;
    for (size_t label = 0; label < classes; label++) {
        scores[label] = decoder->intercepts[label];
    }
    for (size_t member = 0; member < decoder->code.members; member++) {
        double vote = ev_vote(decoder->links[member], 0, ev_made_finite(values[member * stride]));
        for (size_t label = 0; label < classes; label++) {
            scores[label] += decoder->weights[member * classes + label] * vote;
        }
    }
    for (size_t label = 0; label < classes; label++) {
        scores[label] = ev_made_finite(scores[label]);
    }
}

void ev_grid_decode(const ev_grid_decoder *decoder, const double *values, size_t stride,
                    double *probabilities) {
    ev_grid_scores(decoder, values, stride, probabilities);
    (void)ev_softmax(probabilities, decoder->code.classes);
}

static json_t *code_to_json(const ev_code *code, ev_error *error) {
    json_t *matrix = json_array();
    bool ok = true;
    for (size_t label = 0; ok && label < code->classes; label++) {
        json_t *word = json_array();
        ok = ev_json_push(matrix, word, error);
        for (size_t member = 0; ok && member < code->members; member++) {
            ok = ev_json_push(word, json_integer(ev_code_sides(code, member)[label]), error);
        }
    }
    return ev_json_if(ok, matrix);
}

json_t *ev_grid_decoder_to_json(const ev_grid_decoder *decoder, ev_error *error) {
    size_t classes = decoder->code.classes;
    json_t *members = json_array();
    bool ok = true;
    for (size_t i = 0; ok && i < decoder->code.members; i++) {
        ok = ev_json_push(members,
                          json_pack("{sf sf so}", "centre", decoder->links[i].centre, "scale",
                                    decoder->links[i].scale, "weights",
                                    ev_json_numbers(decoder->weights + i * classes, classes)),
                          error);
    }
    return ev_json_checked(json_pack("{so so so}", "code", code_to_json(&decoder->code, error),
                                     "members", ev_json_if(ok, members), "intercepts",
                                     ev_json_numbers(decoder->intercepts, classes)),
                           error);
}

static bool read_members(const json_t *members, ev_grid_decoder *decoder, ev_error *error) {
    size_t classes = decoder->code.classes;
    bool ok = json_array_size(members) == decoder->code.members;
    for (size_t i = 0; ok && i < decoder->code.members; i++) {
        const json_t *member = json_array_get(members, i);
        const json_t *centre = json_object_get(member, "centre");
        decoder->links[i] = (ev_link){json_number_value(centre),
                                      json_number_value(json_object_get(member, "scale"))};
        ok = json_is_number(centre) && decoder->links[i].scale > 0 &&
             ev_json_read_numbers(json_object_get(member, "weights"),
                                  decoder->weights + i * classes, classes, &(ev_error){0});
    }
    return ok || EV_FAIL(error, EV_ERR_DAMAGED,
                         "the decoder needs a member for each column of its code, with a centre, "
                         "a positive scale and a weight for each class");
}

ev_grid_decoder *ev_grid_decoder_from_json(const json_t *saved, const ev_signature *signature,
                                           ev_error *error) {
    ev_code code;
    if (!ev_code_from_json(json_object_get(saved, "code"), signature, &code, error)) {
        error->code = error->code == EV_ERR_INVALID ? EV_ERR_DAMAGED : error->code;
        return NULL;
    }
    ev_grid_decoder *decoder = new_decoder(&code, error);
    ev_code_free(&code);
    return kept_if(decoder && read_members(json_object_get(saved, "members"), decoder, error) &&
                       ev_json_read_numbers(json_object_get(saved, "intercepts"),
                                            decoder->intercepts, signature->class_count, error),
                   decoder);
}
