#include "learn/gp/boosted/breed.h"

#include <string.h>

typedef struct op_chance {
    uint32_t op;
    double weight;
} op_chance;

/* A logarithm has a pole where a term is centred, so it is applied only to skewed columns. */
static const op_chance chances[] = {
    {EV_OP_ADD, 4},    {EV_OP_MIN, 1.5},    {EV_OP_MAX, 1.5}, {EV_OP_MUL, 1.5}, {EV_OP_DIV, 1},
    {EV_OP_ABS, 3},    {EV_OP_SQUARE, 1.5}, {EV_OP_HINGE, 2}, {EV_OP_TANH, 1},  {EV_OP_CUBE, 1},
    {EV_OP_FOURTH, 1}, {EV_OP_SQRT, 1},     {EV_OP_EXP, 1},   {EV_OP_SIN, 1},   {EV_OP_COS, 1}};

typedef enum variation {
    JOIN_LEAF,
    JOIN_MATE,
    WRAP,
    GRAFT,
    NEW_LEAF,
    HOIST,
    SWAP_LOGS,
    NUDGE
} variation;

/* Each variation's chance, and its chance of working on the root rather than on a random node. */
static const struct {
    double chance, at_root;
} variations[] = {[JOIN_LEAF] = {0.35, 0.6}, [JOIN_MATE] = {0.2, 0.6}, [WRAP] = {0.05, 0.6},
                  [GRAFT] = {0.05, 0},       [NEW_LEAF] = {0.07, 0},   [HOIST] = {0.06, 0},
                  [SWAP_LOGS] = {0.04, 1},   [NUDGE] = {0.18, 1}};

/* Scales have signs, so sums cover subtraction and negation, and a minimum covers a maximum. */
static bool is_allowed(const ev_breeder *breeder, uint32_t op) {
    const bool *allowed = breeder->vocabulary.settings->allowed;
    if (op == EV_OP_HINGE || op == EV_OP_MIN || op == EV_OP_MAX) {
        return allowed[EV_OP_MIN] || allowed[EV_OP_MAX];
    }
    return allowed[op] || (op == EV_OP_ADD && allowed[EV_OP_SUB]);
}

static bool pick_op(ev_breeder *breeder, unsigned arity, uint32_t *op) {
    double total = 0;
    for (size_t i = 0; i < EV_COUNT_OF(chances); i++) {
        if (ev_term_arity(chances[i].op) == arity && is_allowed(breeder, chances[i].op)) {
            total += chances[i].weight;
            if (ev_random_unit(&breeder->random) * total < chances[i].weight) {
                *op = chances[i].op;
            }
        }
    }
    return total > 0;
}

static bool chance(ev_breeder *breeder, double probability) {
    return ev_random_unit(&breeder->random) < probability;
}

/* Bell-shaped with a deviation of 1, and cheaper than a normal. */
static double jitter(ev_breeder *breeder) {
    return 2.45 * (ev_random_unit(&breeder->random) - ev_random_unit(&breeder->random));
}

static double random_sign(ev_breeder *breeder) {
    return chance(breeder, 0.5) ? 1 : -1;
}

static size_t random_node(ev_breeder *breeder, const ev_term *term) {
    return ev_random_below(&breeder->random, term->length);
}

ev_term ev_breed_feature(size_t feature) {
    ev_term term;
    term.length = 1;
    term.nodes[0] = (ev_term_node){EV_OP_FEATURE, (uint32_t)feature, 1, 0};
    return term;
}

ev_term ev_breed_fragment(ev_breeder *breeder, const ev_term *term) {
    ev_term fragment;
    /* The later of two picks favours large parts, since a postfix root comes last. */
    size_t first = random_node(breeder, term);
    ev_term_subtree(term, ev_max_size(first, random_node(breeder, term)), &fragment);
    return fragment;
}

static bool push_op(ev_term *term, uint32_t op) {
    if (term->length >= EV_TERM_MAX_NODES) {
        return false;
    }
    term->nodes[term->length++] = (ev_term_node){op, 0, 1, 0};
    return true;
}

static void random_leaf(ev_breeder *breeder, ev_term *leaf) {
    const ev_features *features = breeder->vocabulary.features;
    size_t feature = ev_random_below(&breeder->random, features->count);
    leaf->length = 1;
    leaf->nodes[0] = (ev_term_node){EV_OP_FEATURE, (uint32_t)feature, 1, 0};
    if (features->items[feature].indicator) {
        ev_term_rescale(leaf->nodes, 3, -1.5);
        return;
    }
    size_t row = breeder->rows[ev_random_below(&breeder->random, breeder->row_count)];
    leaf->nodes[0].offset = -breeder->matrix->values[feature * breeder->matrix->rows + row];
    uint32_t op = 0;
    if (chance(breeder, 0.2) && pick_op(breeder, 1, &op) && push_op(leaf, op)) {
        leaf->nodes[0].scale *= (float)random_sign(breeder);
        leaf->nodes[0].offset *= leaf->nodes[0].scale;
        leaf->nodes[1].offset = (float)-ev_random_unit(&breeder->random);
    }
}

/* Laws multiply columns as they are, not less a threshold. A column far from zero is only centred,
 * since its product would be nearly a straight line. */
static void measure_from_zero(const ev_breeder *breeder, ev_term *part) {
    if (part->length == 1) {
        const ev_feature *feature = &breeder->vocabulary.features->items[part->nodes[0].feature];
        double zero = feature->centre / feature->spread;
        part->nodes[0].offset = fabs(zero) < 4 ? part->nodes[0].scale * (float)zero : 0;
    }
}

/* Makes `part` op(part, other), for a random operator. */
static bool join(ev_breeder *breeder, ev_term *part, ev_term *other) {
    uint32_t op = 0;
    if (!pick_op(breeder, 2, &op) || part->length + other->length >= EV_TERM_MAX_NODES) {
        return false;
    }
    if ((op == EV_OP_MUL || op == EV_OP_DIV) && chance(breeder, 0.5)) {
        measure_from_zero(breeder, part);
        measure_from_zero(breeder, other);
    }
    double weight = op == EV_OP_ADD ? 0.15 + 0.7 * ev_random_unit(&breeder->random) : 1;
    ev_term_rescale(ev_term_root(other), weight * random_sign(breeder), 0);
    memcpy(part->nodes + part->length, other->nodes, other->length * sizeof *part->nodes);
    part->length += other->length;
    return push_op(part, op);
}

static void nudge(ev_breeder *breeder, ev_term_node *node) {
    if (chance(breeder, 0.5)) {
        node->offset += (float)(0.25 * jitter(breeder));
    } else {
        ev_term_rescale(node, exp(0.5 * jitter(breeder)), 0);
    }
}

/* Puts one operand in its operator's place. */
static bool hoist(ev_breeder *breeder, ev_term *part) {
    if (part->length == 1) {
        return false;
    }
    const ev_term whole = *part;
    ev_term_node above = *ev_term_root(part);
    bool left = ev_term_arity(above.op) == 2 && chance(breeder, 0.5);
    size_t right = whole.length - 2;
    ev_term_subtree(&whole, left ? ev_term_subtree_start(&whole, right) - 1 : right, part);
    ev_term_rescale(ev_term_root(part), above.scale, above.offset);
    return true;
}

/* Takes the logarithm of every column that has one, or of none. A sum of logarithms is a power law,
 * and that shows only when all of them change together. */
static bool swap_logarithms(ev_breeder *breeder, ev_term *part) {
    const ev_features *features = breeder->vocabulary.features;
    bool wanted = chance(breeder, 0.5);
    bool changed = false;
    for (size_t i = 0; i < part->length; i++) {
        ev_term_node *node = &part->nodes[i];
        size_t logarithm = node->feature + wanted;
        if (node->op == EV_OP_FEATURE && logarithm > 0 && logarithm < features->count &&
            features->items[logarithm].logarithm) {
            node->feature = (uint32_t)(wanted ? logarithm : logarithm - 1);
            changed = true;
        }
    }
    return changed;
}

/* Changes `part`, a copy of one of the parent's subtrees. */
static bool vary(ev_breeder *breeder, variation kind, const ev_term *mate, ev_term *part) {
    ev_term other;
    uint32_t op = 0;
    switch (kind) {
    case JOIN_LEAF:
        random_leaf(breeder, &other);
        return join(breeder, part, &other);
    case JOIN_MATE:
        other = chance(breeder, 0.6) ? *mate : ev_breed_fragment(breeder, mate);
        return join(breeder, part, &other);
    case WRAP:
        ev_term_root(part)->offset += (float)(0.5 * jitter(breeder));
        return pick_op(breeder, 1, &op) && push_op(part, op);
    case GRAFT:
        *part = ev_breed_fragment(breeder, mate);
        return true;
    case NEW_LEAF:
        random_leaf(breeder, part);
        ev_term_rescale(ev_term_root(part), random_sign(breeder), 0);
        return true;
    case HOIST:
        return hoist(breeder, part);
    case SWAP_LOGS:
        return swap_logarithms(breeder, part);
    default:
        nudge(breeder, &part->nodes[random_node(breeder, part)]);
        nudge(breeder, &part->nodes[random_node(breeder, part)]);
        return part->length > 1;
    }
}

bool ev_breed(ev_breeder *breeder, const ev_term *parent, const ev_term *mate, ev_term *child) {
    variation kind = JOIN_LEAF;
    double roll = ev_random_unit(&breeder->random);
    for (; kind < NUDGE && roll >= variations[kind].chance; kind++) {
        roll -= variations[kind].chance;
    }
    size_t place = chance(breeder, variations[kind].at_root) ? parent->length - 1
                                                             : random_node(breeder, parent);
    ev_term part;
    ev_term_subtree(parent, place, &part);
    return vary(breeder, kind, mate, &part) && ev_term_replace(parent, place, &part, child) &&
           ev_term_size(child, breeder->vocabulary) <= breeder->vocabulary.settings->max_nodes;
}
