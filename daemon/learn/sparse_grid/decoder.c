#include "learn/sparse_grid/decoder.h"

#include "evolvd/json.h"
#include "learn/classes.h"
#include "learn/metrics.h"
#include "learn/votes.h"

#include <stdlib.h>

/* With fewer of any class, the code's own weights are kept and only a temperature is fitted. */
enum { FEWEST_ROWS_TO_REFIT = 10, MOST_ROWS = 1 << 16 };
enum { FEWEST_ROWS_TO_SOFTEN = 20 };

static const double ridge = 0.1;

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

/* The rows that calibrate, with their votes. */
typedef struct sample {
    size_t count;
    size_t *rows;
    int32_t *labels;
    double *weights;
    float *votes;
    size_t fewest_of_a_class;
} sample;

/* Thins only the common classes, and gives each row that stays the weight of those that go. */
static bool draw_sample(const ev_examples *examples, size_t classes, size_t inputs,
                        const double *class_weights, sample *drawn, ev_error *error) {
    size_t rows = examples->inputs->rows;
    size_t quota = rows > MOST_ROWS ? MOST_ROWS / classes : rows;
    size_t most = ev_min_size(rows, MOST_ROWS);
    *drawn = (sample){.rows = EV_NEW(size_t, most, error),
                      .labels = EV_NEW(int32_t, most, error),
                      .weights = EV_NEW(double, most, error),
                      .votes = EV_NEW(float, (most * inputs), error)};
    if (!drawn->rows || !drawn->labels || !drawn->weights || !drawn->votes) {
        return false;
    }
    size_t totals[EV_MAX_CLASSES] = {0};
    size_t seen[EV_MAX_CLASSES] = {0};
    for (size_t row = 0; row < rows; row++) {
        if (examples->labels[row] >= 0) {
            totals[examples->labels[row]]++;
        }
    }
    for (size_t row = 0; row < rows; row++) {
        int32_t label = examples->labels[row];
        size_t step = label < 0 ? 0 : (totals[label] + quota - 1) / quota;
        if (step > 0 && seen[label]++ % step == 0) {
            drawn->rows[drawn->count] = row;
            drawn->labels[drawn->count] = label;
            drawn->weights[drawn->count++] = (double)step * ev_example_weight(examples, row) *
                                             (class_weights ? class_weights[label] : 1);
        }
    }
    drawn->fewest_of_a_class = rows;
    for (size_t label = 0; label < classes; label++) {
        drawn->fewest_of_a_class = ev_min_size(drawn->fewest_of_a_class, totals[label]);
    }
    return true;
}

static void free_sample(sample *drawn) {
    free(drawn->rows);
    free(drawn->labels);
    free(drawn->weights);
    free(drawn->votes);
}

static bool refit_weights(const ev_dense_rows *votes, ev_grid_decoder *decoder, ev_error *error) {
    ev_logistic *fit = ev_logistic_open(votes, ridge, (ev_bytes){0}, error);
    bool ok = fit != NULL;
    for (double fraction = 0; ok && fraction < 1;) {
        ok = ev_logistic_iterate(fit, &fraction, error);
    }
    if (ok) {
        ev_logistic_read(fit, decoder->intercepts, decoder->weights);
    }
    if (fit) {
        ev_logistic_close(fit);
    }
    return ok;
}

static bool temper_code(const ev_dense_rows *votes, ev_grid_decoder *decoder, ev_error *error) {
    double temperature = 0;
    bool ok = ev_hamming_temperature(&decoder->code, votes, &temperature, error);
    for (size_t i = 0; i < votes->inputs * votes->classes; i++) {
        decoder->weights[i] = temperature * decoder->code.sides[i];
    }
    return ok;
}

/* The sides are 1 and -1, so one link suits every member. It is nearly straight between them. */
static const ev_link usual_link = {.centre = 0, .scale = 2};

ev_grid_decoder *ev_grid_decoder_fit(const ev_code *code, const ev_examples *examples,
                                     const double *class_weights, const double *values,
                                     ev_error *error) {
    size_t rows = examples->inputs->rows;
    sample drawn = {0};
    ev_grid_decoder *decoder = new_decoder(code, error);
    bool ok = decoder &&
              draw_sample(examples, code->classes, code->members, class_weights, &drawn, error);
    for (size_t member = 0; ok && member < code->members; member++) {
        decoder->links[member] = usual_link;
        for (size_t i = 0; i < drawn.count; i++) {
            double value = ev_made_finite(values[member * rows + drawn.rows[i]]);
            drawn.votes[member * drawn.count + i] = (float)ev_vote(usual_link, 0, value);
        }
    }
    ev_dense_rows votes = {drawn.count, code->members, code->classes,
                           drawn.votes, drawn.labels,  drawn.weights};
    ok = ok &&
         (drawn.fewest_of_a_class >= FEWEST_ROWS_TO_REFIT ? refit_weights(&votes, decoder, error)
                                                          : temper_code(&votes, decoder, error));
    free_sample(&drawn);
    return kept_if(ok, decoder);
}

static void find_scores(const ev_grid_decoder *decoder, const double *values, size_t stride,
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
    find_scores(decoder, values, stride, probabilities);
    (void)ev_softmax(probabilities, decoder->code.classes);
}

/* The scores stand as the votes of a code in which each class has a member to itself. */
bool ev_grid_decoder_soften(ev_grid_decoder *decoder, const ev_examples *held_out,
                            const double *class_weights, const double *values, ev_error *error) {
    size_t classes = decoder->code.classes;
    ev_code own = {classes, classes, ev_allocate(classes, classes, error)};
    sample drawn = {0};
    bool ok = own.sides && draw_sample(held_out, classes, classes, class_weights, &drawn, error);
    for (size_t i = 0; ok && i < drawn.count; i++) {
        double scores[EV_MAX_CLASSES] = {0};
        find_scores(decoder, values + drawn.rows[i], held_out->inputs->rows, scores);
        for (size_t label = 0; label < classes; label++) {
            own.sides[label * classes + label] = 1;
            drawn.votes[label * drawn.count + i] = (float)scores[label];
        }
    }
    ev_dense_rows votes = {drawn.count, classes, classes, drawn.votes, drawn.labels, drawn.weights};
    double factor = 1;
    ok = ok && (drawn.count < FEWEST_ROWS_TO_SOFTEN ||
                ev_hamming_temperature(&own, &votes, &factor, error));
    for (size_t i = 0; ok && factor < 1 && i < decoder->code.members * classes; i++) {
        decoder->weights[i] *= factor;
    }
    for (size_t label = 0; ok && factor < 1 && label < classes; label++) {
        decoder->intercepts[label] *= factor;
    }
    free_sample(&drawn);
    ev_code_free(&own);
    return ok;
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
