/* The subspace kernel: a tile of rows walks the tree of grid_plan.h together, and passes over a
 * subtree when none of them has a point at its top. The walk leaves a trail of what it found, so
 * the fused product needs no second one. */
#ifndef EVOLVD_CPU_GRID_SUBSPACE_H
#define EVOLVD_CPU_GRID_SUBSPACE_H

#include "cpu/grid_vector.h"

enum { TILE_VECTORS = EV_GRID_TILE_ROWS / WIDTH };

typedef struct step {
    slots slots[TILE_VECTORS];
    reals values[TILE_VECTORS];
} step;

EV_INLINE reals widest_hat(reals x) {
    return 2 * lesser(x, 1 - x);
}

EV_INLINE void start_at_root(const ev_grid_plan *plan, const float *columns, step *root) {
    for (size_t part = 0; part < TILE_VECTORS; part++) {
        reals value = splat(1);
        for (size_t at = 0; plan->basis == EV_GRID_LINEAR && at < plan->dimensions; at++) {
            value *= widest_hat(load_column(columns + at * EV_GRID_BLOCK_ROWS + part * WIDTH));
        }
        root->slots[part] = EV_GRID_ROOT_SLOT + (slots){0};
        root->values[part] = value;
    }
}

/* What the subspace's own dimension multiplies by. Plain hats replace the root's, so they are
 * divided by it; where that is zero, so are they. */
EV_INLINE reals factor_at(reals x, real cells, bool modified, slots *side) {
    reals scaled = x * cells;
    ints whole = __builtin_convertvector(lesser(scaled, splat(cells - 1)), ints);
    reals cell = __builtin_convertvector(whole, reals);
    reals rising = scaled - cell;
    reals falling = 1 - rising;
    *side = (slots)whole & 1;
    if (modified) {
        return 2 * lesser(rising + only_where(cell == 0, splat(1)),
                          falling + only_where(cell == cells - 1, splat(1)));
    }
    return 2 * lesser(rising, falling) / (widest_hat(x) + (real)1e-30);
}

/* Returns whether any row has a point in the subspace. */
EV_INLINE bool take_step(const ev_subspace_tree *tree, const ev_subspace *subspace,
                         const float *columns, const step *const *latest, bool modified,
                         step *next) {
    const float *column = columns + (size_t)subspace->dimension * EV_GRID_BLOCK_ROWS;
    const step *parent = latest[subspace->parent_depth];
    const step *prefix = latest[subspace->depth - 1];
    slots any = {0};
    for (size_t part = 0; part < TILE_VECTORS; part++) {
        slots side;
        reals factor =
            factor_at(load_column(column + part * WIDTH), subspace->cells, modified, &side);
        slots above = parent->slots[part];
        slots entry = (subspace->table + 2 * above + side) & (slots)(above != EV_GRID_NO_SLOT);
        next->values[part] = prefix->values[part] * factor;
        any |= next->slots[part] = gather_slots(tree->children, entry);
    }
    return any_lane(any);
}

EV_INLINE void add_outputs(const real *coefficients, const step *found, reals *totals) {
    for (size_t part = 0; coefficients && part < TILE_VECTORS; part++) {
        totals[part] += found->values[part] * gather_reals(coefficients, found->slots[part]);
    }
}

/* Returns the length of the trail. Writes the outputs if there are coefficients. */
EV_INLINE size_t walk_basis(const ev_grid_work *work, const float *columns, bool modified,
                            real *outputs) {
    const ev_subspace_tree tree = work->plan->tree;
    const real *coefficients = work->coefficients;
    step *trail = work->trail;
    const step *latest[EV_GRID_MAX_DEPTH + 1] = {trail};
    reals totals[TILE_VECTORS] = {{0}};
    start_at_root(work->plan, columns, trail);
    add_outputs(coefficients, trail, totals);
    size_t length = 1;
    for (size_t at = 1; at < tree.count;) {
        const ev_subspace *subspace = &tree.subspaces[at];
        if (!take_step(&tree, subspace, columns, latest, modified, &trail[length])) {
            at = subspace->skip;
            continue;
        }
        add_outputs(coefficients, &trail[length], totals);
        latest[subspace->depth] = &trail[length++];
        at++;
    }
    memcpy(outputs, totals, sizeof totals);
    return length;
}

static size_t walk_tile(const ev_grid_work *work, const float *columns, real *outputs) {
    return work->plan->basis == EV_GRID_MODIFIED ? walk_basis(work, columns, true, outputs)
                                                 : walk_basis(work, columns, false, outputs);
}

static void add_along_trail(const ev_grid_work *work, size_t length, const real *amounts,
                            bool squared) {
    const step *trail = work->trail;
    uint64_t *sums = work->sums;
    for (const step *found = trail; found < trail + length; found++) {
        const uint32_t *slot = (const uint32_t *)found->slots;
        alignas(reals) real terms[EV_GRID_TILE_ROWS];
        slots differences = {0};
        for (size_t part = 0; part < TILE_VECTORS; part++) {
            reals value = found->values[part];
            reals term = (squared ? value * value : value) * ((const reals *)amounts)[part];
            ((reals *)terms)[part] = term;
            differences |= found->slots[part] ^ slot[0];
        }
        uint64_t fixed[EV_GRID_TILE_ROWS];
        for (size_t row = 0; row < EV_GRID_TILE_ROWS; row++) {
            fixed[row] = to_fixed(terms[row]);
        }
        if (any_lane(differences)) {
            /* Neighbours often share a slot, and would wait for each other's additions. */
            for (size_t turn = 0; turn < EV_GRID_TILE_ROWS; turn++) {
                size_t row = turn * 13 % EV_GRID_TILE_ROWS;
                sums[slot[row]] += fixed[row];
            }
        } else {
            uint64_t total = 0;
            for (size_t row = 0; row < EV_GRID_TILE_ROWS; row++) {
                total += fixed[row];
            }
            sums[slot[0]] += total;
        }
    }
}

#endif
