#include "learn/export/tree_tables.h"

#include "learn/export/number_list.h"

/* The characters that each takes, at about the most. */
enum { SPLIT_SIZE = 50, PART_SIZE = 28, RANK_SIZE = 4 };

/* How much the trees before one have put in the lists. */
typedef struct offsets {
    size_t splits, parts;
} offsets;

static void step_past(offsets *before, const ev_tree *tree) {
    before->splits += tree->split_count;
    before->parts += tree->part_count;
}

static int64_t link_of(const ev_plan *plan, offsets before, uint32_t link) {
    if (link < EV_LEAF) {
        return (int64_t)(before.splits + link);
    }
    size_t leaf = link - EV_LEAF;
    return -1 - (int64_t)(leaf < plan->signature->class_count ? leaf : before.parts + leaf);
}

static void write_roots(const ev_source_code *code) {
    const ev_forest *forest = code->plan->trees.forest;
    ev_number_list items = {code->out, 0};
    offsets before = {0};
    for (size_t i = 0; i < forest->tree_count; i++) {
        ev_list_integer(&items, link_of(code->plan, before, forest->trees[i].root));
        step_past(&before, &forest->trees[i]);
    }
}

static void write_splits(const ev_source_code *code) {
    const ev_plan *plan = code->plan;
    const ev_forest *forest = plan->trees.forest;
    ev_number_list items = {code->out, 0};
    offsets before = {0};
    for (const ev_tree *tree = forest->trees; tree < forest->trees + forest->tree_count; tree++) {
        for (size_t i = 0; i < tree->split_count; i++) {
            const ev_tree_split *split = &tree->splits[i];
            size_t place = plan->reading.places[split->column];
            ev_list_integer(&items, (int64_t)(2 * place + !split->missing_left));
            ev_list_integer(&items, link_of(plan, before, split->links[0]));
            ev_list_integer(&items, link_of(plan, before, split->links[1]));
        }
        step_past(&before, tree);
    }
}

static void write_thresholds(const ev_source_code *code) {
    const ev_forest *forest = code->plan->trees.forest;
    ev_number_list items = {code->out, 0};
    for (const ev_tree *tree = forest->trees; tree < forest->trees + forest->tree_count; tree++) {
        for (size_t i = 0; i < tree->split_count; i++) {
            ev_list_real(&items, ev_split_threshold(forest, &tree->splits[i]));
        }
    }
}

static void write_rank_starts(const ev_source_code *code) {
    const ev_plan *plan = code->plan;
    ev_number_list items = {code->out, 0};
    size_t start = 0;
    for (size_t i = 0; i < plan->reading.count; i++) {
        const ev_field *field = plan->reading.inputs[i].field;
        ev_list_integer(&items, field->type == EV_CATEGORY ? (int64_t)start : -1);
        start += field->level_count * plan->trees.forest->tree_count;
    }
}

static void write_ranks(const ev_source_code *code) {
    const ev_plan *plan = code->plan;
    ev_number_list items = {code->out, 0};
    for (size_t i = 0; plan->trees.levels && i < plan->reading.count; i++) {
        const ev_field *field = plan->reading.inputs[i].field;
        for (size_t level = 0; level < field->level_count; level++) {
            for (size_t tree = 0; tree < plan->trees.forest->tree_count; tree++) {
                ev_list_integer(&items, ev_tree_ranks(&plan->trees, tree, field)[level]);
            }
        }
    }
}

typedef void part_writer(ev_number_list *items, ev_leaf_part part);

static void write_parts(const ev_source_code *code, part_writer *write) {
    const ev_forest *forest = code->plan->trees.forest;
    ev_number_list items = {code->out, 0};
    for (uint32_t label = 0; label < forest->signature->class_count; label++) {
        write(&items, (ev_leaf_part){1, label, true});
    }
    for (const ev_tree *tree = forest->trees; tree < forest->trees + forest->tree_count; tree++) {
        for (size_t i = 0; i < tree->part_count; i++) {
            write(&items, tree->parts[i]);
        }
    }
}

static void put_output(ev_number_list *items, ev_leaf_part part) {
    ev_list_integer(items, 2 * (int64_t)part.output + !part.last);
}

static void put_value(ev_number_list *items, ev_leaf_part part) {
    ev_list_real(items, part.value);
}

static void write_outputs(const ev_source_code *code) {
    write_parts(code, put_output);
}

static void write_values(const ev_source_code *code) {
    write_parts(code, put_value);
}

void ev_print_tree_tables(const ev_source_code *code, const char *name) {
    static ev_source_part *const parts[] = {write_roots,       write_splits, write_thresholds,
                                            write_rank_starts, write_ranks,  write_outputs,
                                            write_values};
    ev_print_around(code, name, parts);
}

bool ev_check_tree_tables(const ev_plan *plan, ev_error *error) {
    const ev_trees *trees = &plan->trees;
    return !trees->forest ||
           ev_check_code_size("source code",
                              trees->splits * SPLIT_SIZE + trees->parts * PART_SIZE +
                                  trees->levels * trees->forest->tree_count * RANK_SIZE,
                              error);
}
