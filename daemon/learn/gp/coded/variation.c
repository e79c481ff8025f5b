#include "learn/gp/coded/variation.h"

#include <string.h>

enum { RAMP_DEPTHS = 4, MUTATION_DEPTHS = 3, GRAFT_TRIES = 4 };

static bool chance(ev_variation *v, double probability) {
    return ev_random_unit(&v->random) < probability;
}

/* Features are standardised, so constants of about their size are the useful ones. */
static ev_gene random_leaf(ev_variation *v) {
    if (v->settings->constants && chance(v, 0.2)) {
        float constant = (float)(4 * ev_random_unit(&v->random) - 2);
        return (ev_gene){.op = EV_OP_CONSTANT, .constant = constant};
    }
    uint32_t feature = (uint32_t)ev_random_below(&v->random, v->features);
    return (ev_gene){.op = EV_OP_FEATURE, .feature = feature};
}

/* Mostly binary, however many unary functions are allowed: only they bring features together. */
static size_t random_arity(ev_variation *v, size_t room) {
    bool unary = v->settings->operator_counts[0] > 0 && room >= 2;
    bool binary = v->settings->operator_counts[1] > 0 && room >= 3;
    return binary && (!unary || chance(v, 0.8)) ? 2 : unary;
}

typedef struct shape {
    size_t depth;
    size_t room;
    double leaf_chance; /* below the root; 0 gives a full tree */
} shape;

static size_t grow(ev_variation *v, shape tree, ev_gene *out) {
    size_t arity = tree.depth > 0 ? random_arity(v, tree.room) : 0;
    if (arity == 0) {
        *out = random_leaf(v);
        return 1;
    }
    size_t length = 0;
    for (size_t left = arity; left > 0; left--) {
        size_t depth = chance(v, tree.leaf_chance) ? 0 : tree.depth - 1;
        shape operand = {depth, (tree.room - 1 - length) / left, tree.leaf_chance};
        length += grow(v, operand, out + length);
    }
    size_t pick = ev_random_below(&v->random, v->settings->operator_counts[arity - 1]);
    out[length] = (ev_gene){.op = v->settings->operators[arity - 1][pick]};
    return length + 1;
}

size_t ev_random_program(ev_variation *variation, size_t index, ev_gene *out) {
    const ev_coded_settings *settings = variation->settings;
    size_t depth = ev_min_size(1 + index / 2 % RAMP_DEPTHS, settings->max_depth);
    return grow(variation, (shape){depth, settings->max_nodes, index % 2 ? 0.35 : 0}, out);
}

/* SIZE_MAX unless the genes make one tree. */
static size_t depth_of(ev_program program) {
    uint8_t depths[EV_PROGRAM_MAX_NODES + 1] = {0};
    size_t top = 0;
    for (size_t i = 0; i < program.length; i++) {
        unsigned arity = ev_op_arity(program.genes[i].op);
        if (top < arity) {
            return SIZE_MAX;
        }
        size_t below = ev_max_size(depths[top], depths[top - arity / 2]);
        top = top + 1 - arity;
        depths[top] = (uint8_t)(arity > 0 ? below + 1 : 0);
    }
    return top == 1 ? depths[1] : SIZE_MAX;
}

bool ev_program_is_valid(const ev_variation *variation, ev_program program) {
    for (size_t i = 0; i < program.length; i++) {
        ev_gene gene = program.genes[i];
        if (gene.op > EV_OP_FEATURE || (gene.op == EV_OP_CONSTANT && !isfinite(gene.constant)) ||
            (gene.op == EV_OP_FEATURE && gene.feature >= variation->features)) {
            return false;
        }
    }
    return program.length <= variation->settings->max_nodes &&
           depth_of(program) <= variation->settings->max_depth;
}

static ev_program random_subtree(ev_variation *v, ev_program program) {
    size_t root = ev_random_below(&v->random, program.length);
    size_t start = root;
    for (size_t lacking = ev_op_arity(program.genes[root].op); lacking > 0; lacking--) {
        lacking += ev_op_arity(program.genes[--start].op);
    }
    return (ev_program){program.genes + start, root + 1 - start};
}

/* Puts `scion` in the place of a random subtree of `parent`, or beside it under an operator. */
static size_t graft(ev_variation *v, ev_program parent, ev_program scion, ev_gene *out) {
    ev_program cut = random_subtree(v, parent);
    size_t binaries = v->settings->operator_counts[1];
    bool joins = v->joining > 0 && binaries > 0 && chance(v, v->joining);
    size_t end = (size_t)(cut.genes - parent.genes) + cut.length;
    size_t before = joins ? end : end - cut.length;
    size_t after = parent.length - end;
    size_t length = before + scion.length + joins + after;
    if (length > v->settings->max_nodes) {
        return 0;
    }
    memcpy(out, parent.genes, before * sizeof *out);
    memcpy(out + before, scion.genes, scion.length * sizeof *out);
    if (joins) {
        out[before + scion.length] =
            (ev_gene){.op = v->settings->operators[1][ev_random_below(&v->random, binaries)]};
    }
    memcpy(out + length - after, parent.genes + end, after * sizeof *out);
    size_t limit = v->settings->max_depth;
    return length <= limit + 1 || depth_of((ev_program){out, length}) <= limit ? length : 0;
}

static size_t cross_programs(ev_variation *variation, ev_program parent, ev_program donor,
                             ev_gene *out) {
    size_t length = 0;
    for (int i = 0; length == 0 && i < GRAFT_TRIES; i++) {
        length = graft(variation, parent, random_subtree(variation, donor), out);
    }
    return length;
}

static size_t mutate_subtree(ev_variation *variation, ev_program parent, ev_gene *out) {
    ev_gene scion[EV_PROGRAM_MAX_NODES];
    size_t length = 0;
    for (int i = 0; length == 0 && i < GRAFT_TRIES; i++) {
        shape tree = {ev_random_below(&variation->random, MUTATION_DEPTHS),
                      variation->settings->max_nodes, 0.35};
        length = graft(variation, parent, (ev_program){scion, grow(variation, tree, scion)}, out);
    }
    return length;
}

static size_t mutate_constant(ev_variation *variation, ev_program parent, ev_gene *out) {
    size_t first = ev_random_below(&variation->random, parent.length);
    for (size_t i = 0; i < parent.length; i++) {
        size_t place = (first + i) % parent.length;
        if (parent.genes[place].op == EV_OP_CONSTANT) {
            double reach = ldexp(1, -(int)ev_random_below(&variation->random, 5));
            memcpy(out, parent.genes, parent.length * sizeof *out);
            out[place].constant += (float)(reach * ev_random_normal(&variation->random));
            return parent.length;
        }
    }
    return 0;
}

ev_change ev_draw_change(ev_variation *variation) {
    const ev_coded_settings *settings = variation->settings;
    double draw = ev_random_unit(&variation->random) - settings->crossover;
    if (draw < settings->mutation) {
        return draw < 0 ? EV_CROSS : EV_MUTATE_SUBTREE;
    }
    return draw < settings->mutation + settings->constant_mutation ? EV_MUTATE_CONSTANT
                                                                   : EV_NO_CHANGE;
}

size_t ev_vary(ev_variation *variation, ev_change change, ev_program parent, ev_program donor,
               ev_gene *out) {
    switch (change) {
    case EV_CROSS:
        return cross_programs(variation, parent, donor, out);
    case EV_MUTATE_SUBTREE:
        return mutate_subtree(variation, parent, out);
    case EV_MUTATE_CONSTANT:
        return mutate_constant(variation, parent, out);
    default:
        return 0;
    }
}

size_t ev_hold_tournament(ev_variation *variation, size_t count) {
    size_t winner = count - 1;
    for (size_t i = 0; i < variation->settings->tournament; i++) {
        winner = ev_min_size(winner, ev_random_below(&variation->random, count));
    }
    return winner;
}
