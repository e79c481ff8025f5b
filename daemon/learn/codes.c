#include "learn/codes.h"

#include "evolvd/random.h"

#include <stdlib.h>
#include <string.h>

static bool allocate_code(size_t classes, size_t members, ev_code *code, ev_error *error) {
    *code = (ev_code){classes, members, ev_allocate(members, classes, error)};
    return code->sides != NULL;
}

void ev_code_free(ev_code *code) {
    free(code->sides);
    *code = (ev_code){0};
}

static int8_t side_of(bool positive) {
    return positive ? 1 : -1;
}

bool ev_code_one_versus_rest(size_t classes, ev_code *code, ev_error *error) {
    size_t first = classes == 2;
    if (!allocate_code(classes, classes - first, code, error)) {
        return false;
    }
    for (size_t i = 0; i < code->members * classes; i++) {
        code->sides[i] = side_of(i % classes == first + i / classes);
    }
    return true;
}

size_t ev_code_fewest_members(size_t classes) {
    size_t members = 1;
    while (((size_t)1 << members) < classes) {
        members++;
    }
    return members;
}

/* How much each pair of classes still wants separating, at [a * classes + b] and its mirror. Each
 * member that separates a pair lowers its need, and the first does so most by far. */
static const double unseparated = 1e6;

static double *new_needs(size_t classes, ev_error *error) {
    double *needs = ev_allocate(classes, classes * sizeof(double), error);
    for (size_t i = 0; needs && i < classes * classes; i++) {
        needs[i] = unseparated;
    }
    return needs;
}

typedef struct benefit {
    double need;
    size_t new_pairs;
} benefit;

static benefit benefit_of(const int8_t *sides, size_t classes, const double *needs) {
    benefit total = {0};
    for (size_t a = 0; a < classes; a++) {
        for (size_t b = 0; sides[a] > 0 && b < classes; b++) {
            double need = sides[b] < 0 ? needs[a * classes + b] : 0;
            total.need += need;
            total.new_pairs += need == unseparated;
        }
    }
    return total;
}

/* `strength` is above 0 and at most 1. */
static void meet_needs(const int8_t *sides, size_t classes, double strength, double *needs) {
    for (size_t a = 0; a < classes; a++) {
        for (size_t b = 0; sides[a] > 0 && b < classes; b++) {
            if (sides[b] < 0) {
                double need = fmin(needs[a * classes + b], 1) * (1 - strength / 2);
                needs[a * classes + b] = needs[b * classes + a] = need;
            }
        }
    }
}

/* The first class is always negative, so that a split has one spelling. */
static void draw_new_split(const ev_code *code, size_t member, ev_random *random, int8_t *sides) {
    for (bool fresh = false; !fresh;) {
        sides[0] = -1;
        for (size_t label = 1; label < code->classes; label++) {
            sides[label] = side_of(ev_random_below(random, 2));
            fresh = fresh || sides[label] > 0;
        }
        for (size_t earlier = 0; fresh && earlier < member; earlier++) {
            fresh = memcmp(sides, ev_code_sides(code, earlier), code->classes) != 0;
        }
    }
}

static void draw_best_split(ev_code *code, size_t member, const double *needs, ev_random *random,
                            int8_t *trial) {
    size_t tries = code->classes <= 100 ? 32 : 2;
    double best = -1;
    for (size_t i = 0; i < tries; i++) {
        draw_new_split(code, member, random, trial);
        double need = benefit_of(trial, code->classes, needs).need;
        if (need > best) {
            best = need;
            memcpy(code->sides + member * code->classes, trial, code->classes);
        }
    }
}

/* The first members are the binary digits of the class's index, which make the words distinct. */
static bool draw_code(ev_code *code, uint64_t seed, ev_error *error) {
    double *needs = new_needs(code->classes, error);
    int8_t *trial = EV_NEW(int8_t, code->classes, error);
    bool ok = needs && trial;
    ev_random random = ev_random_stream(seed, 0);
    size_t digits = ev_code_fewest_members(code->classes);
    for (size_t member = 0; ok && member < code->members; member++) {
        for (size_t label = 0; member < digits && label < code->classes; label++) {
            code->sides[member * code->classes + label] = side_of((label >> member) & 1U);
        }
        if (member >= digits) {
            draw_best_split(code, member, needs, &random, trial);
        }
        meet_needs(ev_code_sides(code, member), code->classes, 1, needs);
    }
    free(needs);
    free(trial);
    return ok;
}

bool ev_code_error_correcting(size_t classes, size_t members, uint64_t seed, ev_code *code,
                              ev_error *error) {
    size_t splits = classes <= 32 ? ((size_t)1 << (classes - 1)) - 1 : SIZE_MAX;
    if (members == 0) {
        members = splits <= EV_CODE_MAX_MEMBERS ? splits : EV_CODE_USUAL_MEMBERS;
    }
    members = ev_min_size(ev_max_size(members, ev_code_fewest_members(classes)), splits);
    if (!allocate_code(classes, members, code, error)) {
        return false;
    }
    if (members == splits) {
        for (size_t i = 0; i < members * classes; i++) {
            size_t positives = 2 * (i / classes + 1);
            code->sides[i] = side_of((positives >> (i % classes)) & 1U);
        }
    } else if (!draw_code(code, seed, error)) {
        ev_code_free(code);
        return false;
    }
    return true;
}

static bool read_sides(const json_t *matrix, ev_code *code, ev_error *error) {
    size_t count = code->members * code->classes;
    bool has_negative = false;
    for (size_t i = 0; i < count; i++) {
        size_t label = i % code->classes;
        const json_t *entry = json_array_get(json_array_get(matrix, label), i / code->classes);
        double side = json_is_number(entry) ? json_number_value(entry) : NAN;
        if (side != 1 && side != 0 && side != -1) {
            return EV_FAIL(error, EV_ERR_INVALID,
                           "row %zu, column %zu of the code is not 1, 0 or -1", label + 1,
                           i / code->classes + 1);
        }
        code->sides[i] = (int8_t)side;
        has_negative = has_negative || side < 0;
    }
    for (size_t i = 0; !has_negative && i < count; i++) {
        code->sides[i] = side_of(code->sides[i] > 0);
    }
    return true;
}

static bool separates(const ev_code *code, size_t a, size_t b) {
    for (size_t member = 0; member < code->members; member++) {
        if (ev_code_sides(code, member)[a] * ev_code_sides(code, member)[b] < 0) {
            return true;
        }
    }
    return false;
}

static bool check_code(const ev_code *code, char *const *names, ev_error *error) {
    for (size_t member = 0; member < code->members; member++) {
        const int8_t *sides = ev_code_sides(code, member);
        if (!memchr(sides, 1, code->classes) || !memchr(sides, -1, code->classes)) {
            return EV_FAIL(error, EV_ERR_INVALID,
                           "column %zu of the code needs a class on each side", member + 1);
        }
    }
    for (size_t a = 0; a < code->classes; a++) {
        for (size_t b = a + 1; b < code->classes; b++) {
            if (!separates(code, a, b)) {
                return EV_FAIL(error, EV_ERR_INVALID,
                               "no column of the code puts '%s' and '%s' on opposite sides",
                               names[a], names[b]);
            }
        }
    }
    return true;
}

bool ev_code_from_json(const json_t *matrix, const ev_signature *signature, ev_code *code,
                       ev_error *error) {
    *code = (ev_code){0};
    size_t members = json_array_size(json_array_get(matrix, 0));
    if (json_array_size(matrix) != signature->class_count) {
        return EV_FAIL(error, EV_ERR_INVALID,
                       "the code has %zu rows, and needs one for each of the %zu classes",
                       json_array_size(matrix), signature->class_count);
    }
    if (members == 0 || members > EV_CODE_MAX_MEMBERS) {
        return EV_FAIL(error, EV_ERR_INVALID, "the code has %zu columns, and needs 1 to %d",
                       members, EV_CODE_MAX_MEMBERS);
    }
    bool ok = allocate_code(signature->class_count, members, code, error) &&
              read_sides(matrix, code, error) && check_code(code, signature->classes, error);
    if (!ok) {
        ev_code_free(code);
    }
    return ok;
}

static double strength_of(double auc) {
    return fmax(2 * auc - 1, 0.01);
}

static void filter_members(const ev_code *code, const double *aucs, double min_auc, double *needs,
                           bool *kept) {
    for (size_t member = 0; member < code->members; member++) {
        kept[member] = aucs[member] >= min_auc;
        if (kept[member]) {
            meet_needs(ev_code_sides(code, member), code->classes, 1, needs);
        }
    }
    for (;;) {
        size_t best = SIZE_MAX;
        for (size_t member = 0; member < code->members; member++) {
            if (!kept[member] && (best == SIZE_MAX || aucs[member] > aucs[best]) &&
                benefit_of(ev_code_sides(code, member), code->classes, needs).new_pairs > 0) {
                best = member;
            }
        }
        if (best == SIZE_MAX) {
            return;
        }
        kept[best] = true;
        meet_needs(ev_code_sides(code, best), code->classes, 1, needs);
    }
}

static void rank_members(const ev_code *code, const double *aucs, double *needs, bool *waiting,
                         ev_code_ranking *ranking) {
    for (;;) {
        size_t best = SIZE_MAX;
        benefit most = {.need = -1};
        for (size_t member = 0; member < code->members; member++) {
            if (!waiting[member]) {
                continue;
            }
            benefit gain = benefit_of(ev_code_sides(code, member), code->classes, needs);
            gain.need *= strength_of(aucs[member]);
            if (gain.need > most.need) {
                best = member;
                most = gain;
            }
        }
        if (best == SIZE_MAX) {
            return;
        }
        waiting[best] = false;
        ranking->members[ranking->count++] = best;
        ranking->separating = most.new_pairs > 0 ? ranking->count : ranking->separating;
        meet_needs(ev_code_sides(code, best), code->classes, strength_of(aucs[best]), needs);
    }
}

bool ev_code_rank(const ev_code *code, const double *aucs, double min_auc, ev_code_ranking *ranking,
                  ev_error *error) {
    *ranking = (ev_code_ranking){.members = EV_NEW(size_t, code->members, error)};
    bool *kept = EV_NEW(bool, code->members, error);
    double *filter_needs = new_needs(code->classes, error);
    double *rank_needs = new_needs(code->classes, error);
    bool ok = ranking->members && kept && filter_needs && rank_needs;
    if (ok) {
        filter_members(code, aucs, min_auc, filter_needs, kept);
        rank_members(code, aucs, rank_needs, kept, ranking);
    }
    free(kept);
    free(filter_needs);
    free(rank_needs);
    return ok;
}
