/* The subspace kernel: a tile of rows walks the tree of grid_plan.h together, and passes over a
 * subtree when none of them has a point at its top. The walk leaves a trail of what it found, so
 * the fused product needs no second one. */
#ifndef EVOLVD_CPU_GRID_SUBSPACE_H
#define EVOLVD_CPU_GRID_SUBSPACE_H

#include "cpu/grid_lookup.h"
#include "evolvd/memory.h"

enum { TILE_VECTORS = EV_GRID_TILE_ROWS / WIDTH, SLOT_VECTORS = EV_GRID_TILE_ROWS / EV_LANES };

typedef struct step {
    wide_slots slots[SLOT_VECTORS];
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
        root->values[part] = value;
    }
    for (size_t part = 0; part < SLOT_VECTORS; part++) {
        root->slots[part] = EV_GRID_ROOT_SLOT + (wide_slots){0};
    }
}

/* What the subspace's own dimension multiplies by. Plain hats replace the root's, so they are
 * divided by it; where that is zero, so are they. */
EV_INLINE reals factor_at(reals x, reals cell, real cells, bool modified) {
    reals rising = x * cells - cell;
    reals falling = 1 - rising;
    if (modified) {
        return 2 * lesser(rising + only_where(cell == 0, splat(1)),
                          falling + only_where(cell == cells - 1, splat(1)));
    }
    return 2 * lesser(rising, falling) / (widest_hat(x) + (real)1e-30);
}

/* Where a walk last was at one depth. */
typedef struct place {
    const step *step;
    span slots;
} place;

EV_INLINE span slots_of(const ev_subspace *subspace) {
    return (span){subspace->vacant, subspace[1].vacant - subspace->vacant};
}

/* Returns whether any row has a point in the subspace. */
EV_INLINE bool take_step(const ev_subspace_tree *tree, const ev_subspace *subspace,
                         const float *columns, const place *latest, bool modified, step *next) {
    const float *column = columns + (size_t)subspace->dimension * EV_GRID_BLOCK_ROWS;
    place parent = latest[subspace->depth - (subspace->level == 2)];
    span entries = {subspace->table + 2 * parent.slots.first, 2 * parent.slots.count};
    float cells = (float)(1 << (subspace->level - 1));
    float cell[EV_GRID_TILE_ROWS];
    wide_slots any = {0};
    for (size_t part = 0; part < SLOT_VECTORS; part++) {
        ev_floats scaled = ev_min(ev_load(column + part * EV_LANES) * cells, ev_splat(cells - 1));
        ev_ints whole = __builtin_convertvector(scaled, ev_ints);
        ev_store(cell + part * EV_LANES, __builtin_convertvector(whole, ev_floats));
        wide_slots entry = subspace->table + 2 * parent.step->slots[part] + ((wide_slots)whole & 1);
        next->slots[part] = look_up_slots(tree->children, entries, entry);
        any |= next->slots[part] ^ subspace->vacant;
    }
    if (!any_lane(any)) {
        return false;
    }
    const step *prefix = latest[subspace->depth - 1].step;
    for (size_t part = 0; part < TILE_VECTORS; part++) {
        next->values[part] =
            prefix->values[part] * factor_at(load_column(column + part * WIDTH),
                                             load_column(cell + part * WIDTH), cells, modified);
    }
    return true;
}

EV_INLINE void add_outputs(const real *coefficients, place found, reals *totals) {
    const uint32_t *slots = (const uint32_t *)found.step->slots;
    for (size_t part = 0; coefficients && part < TILE_VECTORS; part++) {
        totals[part] += found.step->values[part] *
                        look_up_coefficients(coefficients, found.slots, slots + part * WIDTH);
    }
}

/* Returns the length of the trail. Writes the outputs if there are coefficients. */
EV_INLINE size_t walk_basis(const ev_grid_work *work, const float *columns, bool modified,
                            real *outputs) {
    const ev_subspace_tree tree = work->plan->tree;
    const real *coefficients = work->coefficients;
    step *trail = work->trail;
    place latest[EV_GRID_MAX_DEPTH + 1];
    for (size_t depth = 0; depth < EV_COUNT_OF(latest); depth++) {
        latest[depth] = (place){trail, slots_of(tree.subspaces)};
    }
    reals totals[TILE_VECTORS] = {{0}};
    start_at_root(work->plan, columns, trail);
    add_outputs(coefficients, latest[0], totals);
    size_t length = 1;
    for (size_t at = 1; at < tree.count;) {
        const ev_subspace *subspace = &tree.subspaces[at];
        if (!take_step(&tree, subspace, columns, latest, modified, &trail[length])) {
            at = subspace->skip;
            continue;
        }
        place found = {&trail[length++], slots_of(subspace)};
        add_outputs(coefficients, found, totals);
        latest[subspace->depth] = found;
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
        for (size_t part = 0; part < TILE_VECTORS; part++) {
            reals value = found->values[part];
            reals term = (squared ? value * value : value) * ((const reals *)amounts)[part];
            ((reals *)terms)[part] = term;
        }
        wide_slots differences = {0};
        for (size_t part = 0; part < SLOT_VECTORS; part++) {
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
