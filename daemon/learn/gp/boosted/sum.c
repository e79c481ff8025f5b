#include "learn/gp/boosted/sum.h"

#include "evolvd/parallel.h"

#include <stdlib.h>
#include <string.h>

bool ev_sum_create(size_t outputs, ev_sum *sum, ev_error *error) {
    *sum = (ev_sum){.outputs = outputs, .intercepts = EV_NEW(float, outputs, error)};
    return sum->intercepts != NULL;
}

bool ev_sum_copy(const ev_sum *sum, ev_sum *copy, ev_error *error) {
    *copy = (ev_sum){sum->outputs,
                     sum->count,
                     sum->count,
                     ev_duplicate(sum->terms, sum->count, sizeof(ev_term), error),
                     ev_duplicate(sum->weights, sum->count * sum->outputs, sizeof(float), error),
                     ev_duplicate(sum->intercepts, sum->outputs, sizeof(float), error)};
    if (!copy->terms || !copy->weights || !copy->intercepts) {
        ev_sum_free(copy);
        return false;
    }
    return true;
}

void ev_sum_free(ev_sum *sum) {
    free(sum->terms);
    free(sum->weights);
    free(sum->intercepts);
    *sum = (ev_sum){0};
}

bool ev_sum_append(ev_sum *sum, const ev_term *term, ev_error *error) {
    if (sum->count == sum->capacity) {
        size_t capacity = 2 * sum->capacity + 16;
        ev_term *terms = reallocarray(sum->terms, capacity, sizeof *terms);
        sum->terms = terms ? terms : sum->terms;
        float *weights = reallocarray(sum->weights, capacity * sum->outputs, sizeof *weights);
        sum->weights = weights ? weights : sum->weights;
        if (!terms || !weights) {
            return EV_OUT_OF_MEMORY(error);
        }
        sum->capacity = capacity;
    }
    sum->terms[sum->count] = *term;
    memset(ev_sum_weights(sum, sum->count++), 0, sum->outputs * sizeof(float));
    return true;
}

/* Hands a bare feature's weights to the same feature among the first `count` terms, if it is there.
 */
static void merge_feature(ev_sum *sum, size_t term, size_t count) {
    const ev_term_node *leaf = sum->terms[term].nodes;
    for (size_t other = 0; sum->terms[term].length == 1 && other < count; other++) {
        const ev_term_node *twin = sum->terms[other].nodes;
        if (sum->terms[other].length > 1 || twin->feature != leaf->feature ||
            fabsf(twin->scale) < 0.01F * fabsf(leaf->scale) || twin->scale == 0) {
            continue;
        }
        float ratio = leaf->scale / twin->scale;
        float *weights = ev_sum_weights(sum, term);
        for (size_t output = 0; output < sum->outputs; output++) {
            ev_sum_weights(sum, other)[output] += ratio * weights[output];
            sum->intercepts[output] += weights[output] * (leaf->offset - ratio * twin->offset);
            weights[output] = 0;
        }
        return;
    }
}

void ev_sum_tidy(ev_sum *sum) {
    size_t kept = 0;
    for (size_t term = 0; term < sum->count; term++) {
        merge_feature(sum, term, kept);
        const float *weights = ev_sum_weights(sum, term);
        bool used = false;
        for (size_t output = 0; output < sum->outputs; output++) {
            used = used || weights[output] != 0;
        }
        if (used) {
            sum->terms[kept] = sum->terms[term];
            memmove(ev_sum_weights(sum, kept++), weights, sum->outputs * sizeof *weights);
        }
    }
    sum->count = kept;
}

void ev_term_save(const ev_term *term, ev_buffer *out) {
    EV_BUFFER_PUT(out, term->length);
    ev_buffer_append(out, term->nodes, term->length * sizeof *term->nodes);
}

static bool is_well_formed(const ev_term *term, size_t feature_count) {
    size_t depth = 0;
    for (size_t i = 0; i < term->length; i++) {
        const ev_term_node *node = &term->nodes[i];
        unsigned arity = ev_term_arity(node->op);
        if (arity > depth ||
            (arity == 0 && (node->op != EV_OP_FEATURE || node->feature >= feature_count))) {
            return false;
        }
        depth = depth - arity + 1;
    }
    return depth == 1;
}

bool ev_term_load(ev_bytes *saved, size_t feature_count, ev_term *term, ev_error *error) {
    return (EV_BYTES_TAKE(saved, term->length, error) && term->length <= EV_TERM_MAX_NODES &&
            ev_bytes_take(saved, term->nodes, term->length * sizeof *term->nodes, error) &&
            is_well_formed(term, feature_count)) ||
           EV_FAIL(error, EV_ERR_DAMAGED, "a saved term is damaged");
}

void ev_sum_save(const ev_sum *sum, ev_buffer *out) {
    EV_BUFFER_PUT(out, sum->count);
    ev_buffer_append(out, sum->intercepts, sum->outputs * sizeof(float));
    for (size_t term = 0; term < sum->count; term++) {
        ev_term_save(&sum->terms[term], out);
        ev_buffer_append(out, ev_sum_weights(sum, term), sum->outputs * sizeof(float));
    }
}

bool ev_sum_load(ev_bytes *saved, size_t outputs, size_t feature_count, ev_sum *sum,
                 ev_error *error) {
    size_t count = 0;
    bool ok = ev_sum_create(outputs, sum, error) && EV_BYTES_TAKE(saved, count, error) &&
              ev_bytes_take(saved, sum->intercepts, outputs * sizeof(float), error);
    for (size_t i = 0; ok && i < count; i++) {
        ev_term term = {0};
        ok = ev_term_load(saved, feature_count, &term, error) && ev_sum_append(sum, &term, error) &&
             ev_bytes_take(saved, ev_sum_weights(sum, i), outputs * sizeof(float), error);
    }
    if (!ok) {
        ev_sum_free(sum);
    }
    return ok;
}

void ev_sum_score_batch(const ev_sum *sum, const ev_batch *batch, size_t known, float *scores) {
    const ev_tune_kernels *kernels = ev_tune_kernels_for_host();
    if (known == 0) {
        kernels->total(sum->intercepts, sum->outputs, NULL, 0, scores);
    }
    for (size_t term = known; term < sum->count; term++) {
        kernels->add_scores(&sum->terms[term], ev_sum_weights(sum, term), sum->outputs, batch,
                            scores);
    }
}

typedef struct scoring {
    const ev_sum *sum;
    const ev_boost_rows *rows;
    float *scores;
} scoring;

static bool score_batch(void *context, size_t index, ev_error *error) {
    (void)error;
    const scoring *job = context;
    ev_batch batch = ev_boost_batch(job->rows, index);
    ev_sum_score_batch(job->sum, &batch, 0,
                       job->scores + index * job->sum->outputs * EV_BATCH_ROWS);
    return true;
}

float *ev_sum_scores(const ev_sum *sum, const ev_boost_rows *rows, ev_error *error) {
    scoring job = {sum, rows, ev_allocate(rows->count, sum->outputs * sizeof(float), error)};
    if (job.scores && !ev_parallel_for(rows->batches, score_batch, &job, error)) {
        free(job.scores);
        return NULL;
    }
    return job.scores;
}
