#include "learn/votes.h"

#include "evolvd/parallel.h"
#include "learn/metrics.h"

#include <stdlib.h>

static double threshold_at(const ev_roc *roc, size_t point) {
    if (roc->count < 2) {
        return 0;
    }
    double highest = roc->points[1].threshold;
    double lowest = roc->points[roc->count - 1].threshold;
    double gap = highest > lowest ? (highest - lowest) / (double)roc->count : 1;
    if (point == 0) {
        return nextafter(highest + gap, INFINITY);
    }
    double accepted = roc->points[point].threshold;
    if (point == roc->count - 1) {
        return accepted - gap;
    }
    double refused = roc->points[point + 1].threshold;
    double middle = accepted / 2 + refused / 2;
    return middle > refused ? middle : accepted;
}

double ev_least_risk_threshold(const ev_roc *roc, ev_costs costs) {
    return threshold_at(roc, ev_roc_least_risk(roc, costs));
}

/* The distance from `centre` of the positive or the negative rows' median. */
static double median_distance(const ev_roc *roc, bool positive, double centre) {
    double half = (positive ? roc->positives : roc->negatives) / 2;
    for (size_t i = 1; i < roc->count; i++) {
        if ((positive ? roc->points[i].tp : roc->points[i].fp) >= half) {
            return fabs(roc->points[i].threshold - centre);
        }
    }
    return 0;
}

/* A geometric mean, as one side may lie orders of magnitude further out than the other. */
static double typical_distance(const ev_roc *roc, double centre) {
    double positive = median_distance(roc, true, centre);
    double negative = median_distance(roc, false, centre);
    double distance = sqrt(positive) * sqrt(negative);
    distance = distance > 1e-290 ? distance : fmax(positive, negative);
    return distance > 1e-290 ? distance : 1;
}

bool ev_link_for_refit(const ev_binary_rows *rows, ev_link *link, ev_error *error) {
    ev_roc roc;
    if (!ev_roc_make(rows, &roc, error)) {
        return false;
    }
    link->centre = ev_least_risk_threshold(&roc, (ev_costs){1, 1, 0.5});
    link->scale = 2 * typical_distance(&roc, link->centre);
    ev_roc_free(&roc);
    return true;
}

/* A floor under the probabilities keeps outliers from deciding it. */
static double link_loss(const ev_roc *roc, ev_link link) {
    double loss = 0;
    for (size_t i = 1; i < roc->count; i++) {
        const ev_roc_point *point = &roc->points[i];
        double probability = 0.5 + 0.4995 * ev_vote(link, 0, point->threshold);
        loss -= (point->tp - point[-1].tp) * log(probability) +
                (point->fp - point[-1].fp) * log(1 - probability);
    }
    return loss;
}

bool ev_link_for_hamming(const ev_binary_rows *rows, double threshold, ev_link *link,
                         ev_error *error) {
    ev_roc roc;
    if (!ev_roc_make(rows, &roc, error)) {
        return false;
    }
    double distance = typical_distance(&roc, threshold);
    *link = (ev_link){threshold, distance};
    double least = INFINITY;
    for (int half_octaves = 6; half_octaves >= -8; half_octaves--) {
        ev_link trial = {threshold, distance * exp2(half_octaves / 2.0)};
        double loss = link_loss(&roc, trial);
        if (loss < least) {
            least = loss;
            *link = trial;
        }
    }
    ev_roc_free(&roc);
    return true;
}

/* A vote's magnitude lies between the hardness and 1, so the class with more of the votes on which
 * two words differ stays ahead if the hardness is at least the ratio of the fewer to the more. */
double ev_hamming_hardness(const ev_code *code) {
    double hardness = 0;
    for (size_t a = 0; a < code->classes; a++) {
        for (size_t b = 0; b < a; b++) {
            int total = 0;
            int unit = 2;
            for (size_t member = 0; member < code->members; member++) {
                int difference =
                    abs(ev_code_sides(code, member)[a] - ev_code_sides(code, member)[b]);
                total += difference;
                unit = difference == 1 ? 1 : unit;
            }
            int votes = total / unit;
            int fewer = (votes - 1) / 2;
            hardness = votes > 0 ? fmax(hardness, (double)fewer / (votes - fewer)) : hardness;
        }
    }
    return hardness;
}

enum { PARTS = 16, BISECTIONS = 14 };

typedef struct calibration {
    const ev_code *code;
    const ev_dense_rows *votes;
    double *agreements; /* [row * classes + class] */
    double temperature;
    double slopes[PARTS];
} calibration;

static bool add_up_votes(void *context, size_t part, ev_error *error) {
    (void)error;
    const calibration *job = context;
    size_t rows = job->votes->rows;
    size_t classes = job->code->classes;
    for (size_t row = rows * part / PARTS; row < rows * (part + 1) / PARTS; row++) {
        for (size_t member = 0; member < job->code->members; member++) {
            double vote = job->votes->values[member * rows + row];
            for (size_t c = 0; c < classes; c++) {
                job->agreements[row * classes + c] += vote * ev_code_sides(job->code, member)[c];
            }
        }
    }
    return true;
}

static bool find_slope(void *context, size_t part, ev_error *error) {
    calibration *job = context;
    size_t rows = job->votes->rows;
    size_t classes = job->code->classes;
    double *probabilities = EV_NEW(double, classes, error);
    if (!probabilities) {
        return false;
    }
    double slope = 0;
    for (size_t row = rows * part / PARTS; row < rows * (part + 1) / PARTS; row++) {
        const double *agreements = job->agreements + row * classes;
        for (size_t c = 0; c < classes; c++) {
            probabilities[c] = job->temperature * agreements[c];
        }
        (void)ev_softmax(probabilities, classes);
        probabilities[job->votes->labels[row]] -= 1;
        for (size_t c = 0; c < classes; c++) {
            slope += job->votes->weights[row] * probabilities[c] * agreements[c];
        }
    }
    job->slopes[part] = slope;
    free(probabilities);
    return true;
}

/* The loss is convex in the temperature. The upper bound keeps a model that makes no mistake on
 * these rows short of certainty. */
bool ev_hamming_temperature(const ev_code *code, const ev_dense_rows *votes, double *temperature,
                            ev_error *error) {
    calibration job = {code, votes,
                       .agreements = EV_NEW(double, (votes->rows * code->classes), error)};
    bool ok = job.agreements && ev_parallel_for(PARTS, add_up_votes, &job, error);
    double low = 1e-4;
    double high = 5;
    for (int i = 0; ok && i < BISECTIONS; i++) {
        job.temperature = sqrt(low * high);
        ok = ev_parallel_for(PARTS, find_slope, &job, error);
        double slope = 0;
        for (size_t part = 0; part < PARTS; part++) {
            slope += job.slopes[part];
        }
        *(slope > 0 ? &high : &low) = job.temperature;
    }
    *temperature = job.temperature;
    free(job.agreements);
    return ok;
}
