/* The tree of a grid's subspaces. A subspace has a table with two entries for each point of its
 * parent, so one that is thinly filled costs no more than its parent does, and nothing is hashed
 * during a walk. */
#include "scoring/grid_plan.h"

#include "evolvd/memory.h"
#include "evolvd/random.h"

#include <stdlib.h>
#include <string.h>

/* The points of one subspace. */
typedef struct group {
    const uint8_t *levels;
    uint32_t size;
    uint32_t found_as; /* its number before sorting */
    uint32_t first_slot;
    uint32_t parent;
} group;

typedef struct builder {
    const ev_grid *grid;
    ev_grid_plan *plan;
    group *groups;
    uint32_t *group_of; /* by point: its group's `found_as` */
    uint32_t *point_in; /* by slot */
} builder;

static bool lacks_parent(ev_error *error) {
    return EV_FAIL(error, EV_ERR_INVALID, "a grid point is repeated, or lacks a parent");
}

static uint64_t hash_levels(const uint8_t *levels, size_t dimensions) {
    uint64_t hash = 0;
    for (size_t dimension = 0; dimension < dimensions; dimension++) {
        hash = hash * 131 + levels[dimension];
    }
    return ev_mix_bits(hash);
}

static bool find_groups(builder *build, ev_error *error) {
    const ev_grid *grid = build->grid;
    size_t buckets = 2;
    while (buckets < 2 * grid->points) {
        buckets *= 2;
    }
    uint32_t *found = EV_NEW(uint32_t, buckets, error); /* a group's number, plus one */
    if (!found) {
        return false;
    }
    uint32_t count = 0;
    for (size_t point = 0; point < grid->points; point++) {
        const uint8_t *levels = grid->levels + point * grid->dimensions;
        size_t at = hash_levels(levels, grid->dimensions) & (buckets - 1);
        while (found[at] &&
               memcmp(build->groups[found[at] - 1].levels, levels, grid->dimensions) != 0) {
            at = (at + 1) & (buckets - 1);
        }
        if (!found[at]) {
            build->groups[count] = (group){.levels = levels, .found_as = count};
            found[at] = ++count;
        }
        build->groups[found[at] - 1].size++;
        build->group_of[point] = found[at] - 1;
    }
    free(found);
    build->plan->tree.count = count;
    return true;
}

/* The dictionary order of level vectors is the tree's preorder. */
static int compare_groups(const void *left, const void *right, void *dimensions) {
    return memcmp(((const group *)left)->levels, ((const group *)right)->levels,
                  *(const size_t *)dimensions);
}

static bool assign_slots(builder *build, ev_error *error) {
    ev_grid_plan *plan = build->plan;
    plan->slots = plan->points + plan->tree.count;
    qsort_r(build->groups, plan->tree.count, sizeof(group), compare_groups, &plan->dimensions);
    uint32_t *next_slot = EV_NEW(uint32_t, plan->tree.count, error);
    plan->slot_of = EV_NEW(uint32_t, plan->slots, error);
    build->point_in = EV_NEW(uint32_t, plan->slots, error);
    bool ok = next_slot && plan->slot_of && build->point_in;
    uint32_t slot = 0;
    for (size_t at = 0; ok && at < plan->tree.count; at++) {
        group *own = &build->groups[at];
        plan->slot_of[plan->points + at] = slot++;
        own->first_slot = next_slot[own->found_as] = slot;
        slot += own->size;
    }
    for (size_t point = 0; ok && point < plan->points; point++) {
        slot = plan->slot_of[point] = next_slot[build->group_of[point]]++;
        build->point_in[slot] = (uint32_t)point;
    }
    free(next_slot);
    return ok;
}

static ev_subspace describe(const uint8_t *levels, size_t dimensions) {
    ev_subspace subspace = {.level = 1};
    for (size_t dimension = 0; dimension < dimensions; dimension++) {
        if (levels[dimension] > 1 && subspace.depth <= EV_GRID_MAX_DEPTH) {
            subspace.dimension = (uint16_t)dimension;
            subspace.level = levels[dimension];
            subspace.depth++;
        }
    }
    return subspace;
}

static bool is_parent(const uint8_t *parent, const uint8_t *child, size_t last, size_t dimensions) {
    return parent[last] + 1 == child[last] && memcmp(parent, child, last) == 0 &&
           memcmp(parent + last + 1, child + last + 1, dimensions - last - 1) == 0;
}

static bool link_subspaces(builder *build, ev_error *error) {
    ev_subspace_tree *tree = &build->plan->tree;
    size_t dimensions = build->plan->dimensions;
    tree->subspaces = EV_NEW(ev_subspace, tree->count + 1, error);
    if (!tree->subspaces) {
        return false;
    }
    uint32_t latest[EV_GRID_MAX_DEPTH + 1] = {0};
    tree->finest_level = 1;
    tree->subspaces[tree->count].vacant = (uint32_t)build->plan->slots;
    for (uint32_t at = 0; at < tree->count; at++) {
        group *own = &build->groups[at];
        ev_subspace *subspace = &tree->subspaces[at];
        *subspace = describe(own->levels, dimensions);
        subspace->skip = at + 1;
        subspace->vacant = own->first_slot - 1;
        if (at == 0 && subspace->depth == 0 && own->size == 1) {
            continue;
        }
        if (at == 0 || subspace->depth > EV_GRID_MAX_DEPTH) {
            return lacks_parent(error);
        }
        size_t parent_depth = subspace->depth - (subspace->level == 2);
        own->parent = latest[parent_depth];
        const group *parent = &build->groups[own->parent];
        if (!is_parent(parent->levels, own->levels, subspace->dimension, dimensions)) {
            return lacks_parent(error);
        }
        latest[subspace->depth] = at;
        subspace->table = (uint32_t)tree->child_count - 2 * (parent->first_slot - 1);
        tree->child_count += 2 * ((size_t)parent->size + 1);
        tree->depth = ev_max_size(tree->depth, parent_depth);
        tree->finest_level = (uint32_t)ev_max_size(tree->finest_level, subspace->level);
    }
    for (size_t at = tree->count; at-- > 1;) {
        ev_subspace *parent = &tree->subspaces[build->groups[at].parent];
        parent->skip = (uint32_t)ev_max_size(parent->skip, tree->subspaces[at].skip);
    }
    return true;
}

/* The entry for a point's ancestor in subspace `at`, or for the point itself if that is its own.
 * NULL if an earlier ancestor is absent. */
static uint32_t *entry_for(const builder *build, uint32_t at, size_t point) {
    const ev_subspace_tree *tree = &build->plan->tree;
    const group *own = &build->groups[at];
    uint32_t parent_slot = EV_GRID_ROOT_SLOT;
    if (own->parent != 0) {
        const uint32_t *entry = entry_for(build, own->parent, point);
        if (!entry || *entry == tree->subspaces[own->parent].vacant) {
            return NULL;
        }
        parent_slot = *entry;
    }
    const ev_subspace *subspace = &tree->subspaces[at];
    size_t cell = point * build->grid->dimensions + subspace->dimension;
    unsigned finer_by = build->grid->levels[cell] - own->levels[subspace->dimension];
    uint32_t side = (build->grid->indices[cell] >> (finer_by + 1)) & 1U;
    return &tree->children[(uint32_t)(subspace->table + 2 * parent_slot + side)];
}

static bool fill_tables(builder *build, ev_error *error) {
    ev_subspace_tree *tree = &build->plan->tree;
    tree->children = EV_NEW(uint32_t, tree->child_count + EV_GRID_PADDING, error);
    if (!tree->children) {
        return false;
    }
    uint32_t *unset = tree->children;
    for (uint32_t at = 1; at < tree->count; at++) {
        const group *own = &build->groups[at];
        uint32_t vacant = tree->subspaces[at].vacant;
        for (size_t count = 2 * ((size_t)build->groups[own->parent].size + 1); count > 0; count--) {
            *unset++ = vacant;
        }
        for (uint32_t slot = own->first_slot; slot < own->first_slot + own->size; slot++) {
            uint32_t *entry = entry_for(build, at, build->point_in[slot]);
            if (!entry || *entry != vacant) {
                return lacks_parent(error);
            }
            *entry = slot;
        }
    }
    return true;
}

/* A guess at how often a run of neighbouring rows meets one of the group's points. */
static double chance_of_hit(const group *own, size_t dimensions) {
    double cells_met = 4.0 * own->size;
    for (size_t dimension = 0; dimension < dimensions; dimension++) {
        cells_met /= 1U << (own->levels[dimension] - 1U);
    }
    return fmin(cells_met, 1);
}

static double cost_of(const builder *build, size_t at) {
    const group *own = &build->groups[at];
    return chance_of_hit(own, build->plan->dimensions) +
           chance_of_hit(&build->groups[own->parent], build->plan->dimensions);
}

static void cut_into_parts(builder *build) {
    ev_subspace_tree *tree = &build->plan->tree;
    double total = 0;
    for (size_t at = 0; at < tree->count; at++) {
        total += cost_of(build, at);
    }
    double before = 0;
    uint32_t at = 0;
    for (size_t part = 1; part < EV_GRID_PARTS; part++) {
        while (at < tree->count && before < total * (double)part / EV_GRID_PARTS) {
            before += cost_of(build, at++);
        }
        tree->cuts[part] = at;
    }
    tree->cuts[EV_GRID_PARTS] = (uint32_t)tree->count;
}

bool ev_grid_plan_tree(const ev_grid *grid, ev_grid_plan *plan, ev_error *error) {
    builder build = {grid, plan, EV_NEW(group, grid->points, error),
                     EV_NEW(uint32_t, grid->points, error), NULL};
    bool ok = build.groups && build.group_of && find_groups(&build, error) &&
              assign_slots(&build, error) && link_subspaces(&build, error) &&
              fill_tables(&build, error);
    if (ok) {
        cut_into_parts(&build);
    }
    free(build.groups);
    free(build.group_of);
    free(build.point_in);
    return ok;
}
