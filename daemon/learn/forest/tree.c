#include "learn/forest/tree.h"

#include "evolvd/headroom.h"
#include "learn/classes.h"
#include "learn/forest/settings.h"

#include <math.h>
#include <stdlib.h>

enum { MORE = 0x80, BITS_PER_BYTE = 7, LONGEST_NUMBER = 5 };

/* Twice the largest target, so that the sum over a forest is finite. */
static const double largest_mean = 2e300;

/* A link that a later node fills. */
typedef struct open_link {
    uint32_t *link;
    size_t depth;
} open_link;

typedef struct reader {
    const ev_signature *signature;
    const ev_cuts *cuts;
    ev_bytes rest;
    ev_tree *tree;
    size_t most_splits; /* that a whole tree of this many bytes can have */
    ev_buffer parts;
    ev_buffer open_links; /* a stack, with the next node's on top */
    /* By a node's first byte, the highest cut that read_short_nodes takes, or -1 for none. */
    int32_t short_cuts[UINT8_MAX + 1];
    ev_error *error;
} reader;

static bool damaged(const reader *in, const char *fault) {
    return EV_FAIL(in->error, EV_ERR_DAMAGED, "a tree %s", fault);
}

static bool read_number(reader *in, uint32_t *number) {
    const uint8_t *bytes = in->rest.data;
    uint64_t value = 0;
    for (size_t at = 0; at < in->rest.size && at < LONGEST_NUMBER; at++) {
        value |= (uint64_t)(bytes[at] % MORE) << (at * BITS_PER_BYTE);
        if (bytes[at] < MORE && value <= UINT32_MAX) {
            in->rest = (ev_bytes){bytes + at + 1, in->rest.size - at - 1};
            *number = (uint32_t)value;
            return true;
        }
    }
    return damaged(in, "is cut short, or has a number of over 32 bits");
}

static bool read_mean(reader *in) {
    ev_leaf_part part = {.last = true};
    if (!EV_BYTES_TAKE(&in->rest, part.value, in->error) || !(fabs(part.value) <= largest_mean)) {
        return damaged(in, "has a leaf whose mean is absent or out of range");
    }
    EV_BUFFER_PUT(&in->parts, part);
    return true;
}

static bool read_shares(reader *in) {
    size_t classes = in->signature->class_count;
    ev_leaf_part parts[EV_MAX_CLASSES];
    uint32_t count = 0;
    double total = 0;
    bool ok = read_number(in, &count) && ((count > 0 && count <= classes) ||
                                          damaged(in, "has a leaf of too many classes, or none"));
    for (size_t i = 0; ok && i < count; i++) {
        uint32_t label = 0;
        uint32_t weight = 0;
        ok = read_number(in, &label) && read_number(in, &weight) &&
             ((label < classes && weight > 0) ||
              damaged(in, "has a leaf with a wrong class or weight"));
        parts[i] = (ev_leaf_part){weight, label, i + 1 == count};
        total += weight;
    }
    for (size_t i = 0; ok && i < count; i++) {
        parts[i].value /= total;
        EV_BUFFER_PUT(&in->parts, parts[i]);
    }
    return ok;
}

static size_t highest_cut(const reader *in, size_t column) {
    return in->signature->inputs[column].type == EV_CATEGORY ? EV_FOREST_MOST_BINS - 1
                                                             : in->cuts[column].count;
}

/* GCC builds a literal with bit-fields on the stack, which would double the reader's time. */
static void set_test(ev_tree_split *split, uint32_t test, uint32_t cut) {
    split->column = test / 2;
    split->missing_left = test % 2;
    split->limit = cut + test % 2;
}

static bool read_split(reader *in, uint32_t test, size_t depth) {
    uint32_t cut = 0;
    if (!read_number(in, &cut)) {
        return false;
    }
    if (test / 2 >= in->signature->input_count || cut > highest_cut(in, test / 2)) {
        return damaged(in, "splits on a column or at a cut that does not exist");
    }
    if (in->tree->split_count == in->most_splits) {
        return damaged(in, "is cut short");
    }
    ev_tree_split *split = &in->tree->splits[in->tree->split_count++];
    set_test(split, test, cut);
    open_link children[] = {{&split->links[1], depth + 1}, {&split->links[0], depth + 1}};
    EV_BUFFER_PUT(&in->open_links, children);
    return true;
}

static bool read_node(reader *in) {
    in->open_links.size -= sizeof(open_link);
    open_link place = *(const open_link *)(in->open_links.data + in->open_links.size);
    in->tree->depth = ev_max_size(in->tree->depth, place.depth);
    uint32_t classes = (uint32_t)in->signature->class_count;
    uint32_t tag = 0;
    bool ok = read_number(in, &tag);
    if (ok && tag > classes) {
        *place.link = (uint32_t)in->tree->split_count;
        ok = read_split(in, tag - classes - 1, place.depth);
    } else if (ok && tag == classes) {
        *place.link = EV_LEAF | (uint32_t)(classes + in->parts.size / sizeof(ev_leaf_part));
        ok = classes ? read_shares(in) : read_mean(in);
    } else {
        *place.link = EV_LEAF | tag;
    }
    return ok && (!(in->parts.failed || in->open_links.failed) || EV_OUT_OF_MEMORY(in->error));
}

static void list_short_cuts(reader *in) {
    size_t classes = in->signature->class_count;
    for (size_t tag = 0; tag <= UINT8_MAX; tag++) {
        size_t column = (tag - classes - 1) / 2;
        in->short_cuts[tag] = tag < MORE && tag < classes ? INT32_MAX : -1;
        if (tag < MORE && tag > classes && column < in->signature->input_count) {
            in->short_cuts[tag] = (int32_t)ev_min_size(highest_cut(in, column), MORE * MORE - 1);
        }
    }
}

/* Nearly all of a large classifier is leaves of one byte and splits of two or three, in an order
 * that no processor can predict. So each is written as a split, and only a split is counted. This
 * stops before any other node, or a fault, which read_node then takes. */
static void read_short_nodes(reader *in) {
    const uint8_t *at = in->rest.data;
    const uint8_t *end = at + in->rest.size;
    const uint32_t classes = (uint32_t)in->signature->class_count;
    ev_tree_split *splits = in->tree->splits;
    size_t count = in->tree->split_count;
    size_t deepest = in->tree->depth;
    open_link *stack = (open_link *)in->open_links.data;
    size_t open = in->open_links.size / sizeof *stack;
    const size_t room = in->open_links.capacity / sizeof *stack;
    while (open > 0 && open < room && end - at > 2 && count < in->most_splits) {
        uint32_t tag = at[0];
        uint32_t is_long = at[1] / MORE;
        uint32_t cut = at[1] % MORE + is_long * MORE * at[2];
        if ((int32_t)cut > in->short_cuts[tag]) {
            break;
        }
        uint32_t is_split = tag > classes;
        open_link place = stack[open - 1];
        set_test(&splits[count], tag - classes - 1, cut);
        *place.link = ((uint32_t)count & -is_split) | ((EV_LEAF | tag) & (is_split - 1));
        stack[open - 1] = (open_link){&splits[count].links[1], place.depth + 1};
        stack[open] = (open_link){&splits[count].links[0], place.depth + 1};
        deepest = ev_max_size(deepest, place.depth);
        open = open + 2 * (size_t)is_split - 1;
        count += is_split;
        at += 1 + is_split + (is_split & is_long);
    }
    in->rest = (ev_bytes){at, (size_t)(end - at)};
    in->tree->split_count = count;
    in->tree->depth = deepest;
    in->open_links.size = open * sizeof *stack;
}

static bool skip_levels(reader *in) {
    size_t levels = 0;
    for (size_t i = 0; i < in->signature->input_count; i++) {
        levels += in->signature->inputs[i].level_count;
    }
    /* A split or a part takes two bytes or more, so their indices then fit a link. */
    if (levels >= in->rest.size || in->rest.size >= EV_LEAF) {
        return damaged(in, "has no nodes, or is over 2 GiB");
    }
    in->rest = (ev_bytes){(const uint8_t *)in->rest.data + levels, in->rest.size - levels};
    return true;
}

/* Room for the most splits that the bytes could hold costs only the pages that are filled. Huge
 * ones spare the reader its faults, and the walk its address lookups. */
static bool make_room(reader *in) {
    const size_t huge_page = (size_t)2 << 20U;
    bool regresses = in->signature->class_count == 0;
    size_t least_leaf_bytes = regresses ? 1 + sizeof(double) : 1;
    in->most_splits = in->rest.size / (2 + least_leaf_bytes) + 1;
    size_t bytes = in->most_splits * sizeof(ev_tree_split);
    void *splits = NULL;
    if (!ev_headroom_admit(bytes, in->error)) {
        return false;
    }
    if (posix_memalign(&splits, bytes < huge_page ? sizeof(ev_tree_split) : huge_page, bytes) !=
        0) {
        return EV_OUT_OF_MEMORY(in->error);
    }
    ev_prefer_huge_pages(splits, bytes);
    in->tree->splits = splits;
    open_link root = {&in->tree->root, 0};
    EV_BUFFER_PUT(&in->open_links, root);
    return (!regresses || ev_buffer_reserve(&in->parts, in->most_splits * sizeof(ev_leaf_part)) ||
            EV_OUT_OF_MEMORY(in->error)) &&
           ev_buffer_check(&in->open_links, in->error);
}

static void *trimmed(void *block, size_t size) {
    void *smaller = size ? realloc(block, size) : NULL;
    return smaller ? smaller : block;
}

bool ev_tree_read(ev_tree *tree, const ev_signature *signature, const ev_cuts *cuts,
                  ev_error *error) {
    reader in = {.signature = signature,
                 .cuts = cuts,
                 .rest = {tree->stored, tree->stored_size},
                 .tree = tree,
                 .error = error};
    list_short_cuts(&in);
    bool ok = skip_levels(&in) && make_room(&in);
    while (ok && in.open_links.size > 0) {
        read_short_nodes(&in);
        ok = in.open_links.size == 0 || read_node(&in);
    }
    tree->part_count = in.parts.size / sizeof(ev_leaf_part);
    tree->splits = trimmed(tree->splits, tree->split_count * sizeof(ev_tree_split));
    tree->parts = trimmed(in.parts.data, in.parts.size);
    ev_buffer_free(&in.open_links);
    return ok && (in.rest.size == 0 || damaged(&in, "goes on after its last leaf"));
}

void ev_tree_clear(ev_tree *tree) {
    free(tree->stored);
    free(tree->splits);
    free(tree->parts);
}
