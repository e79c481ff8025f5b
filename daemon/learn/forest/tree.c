#include "learn/forest/tree.h"

#include "learn/classes.h"
#include "learn/forest/settings.h"

#include <math.h>
#include <stdlib.h>

enum { MORE = 0x80, BITS_PER_BYTE = 7, LONGEST_NUMBER = 5 };

/* Twice the largest target, so that the sum over a forest is finite. */
static const double largest_mean = 2e300;

static size_t put_number(uint8_t *out, uint32_t number) {
    size_t size = 0;
    for (; number >= MORE; number >>= BITS_PER_BYTE) {
        out[size++] = (uint8_t)(number | MORE);
    }
    out[size] = (uint8_t)number;
    return size + 1;
}

static void write_pair(ev_buffer *out, size_t first, size_t second) {
    uint8_t bytes[2 * LONGEST_NUMBER];
    size_t size = put_number(bytes, (uint32_t)first);
    size += put_number(bytes + size, (uint32_t)second);
    ev_buffer_append(out, bytes, size);
}

static void write_number(ev_buffer *out, uint32_t number) {
    uint8_t bytes[LONGEST_NUMBER];
    ev_buffer_append(out, bytes, put_number(bytes, number));
}

void ev_tree_write_split(ev_buffer *out, size_t classes, size_t column, uint32_t cut,
                         bool missing_left) {
    write_pair(out, classes + 1 + 2 * column + missing_left, cut);
}

void ev_tree_write_mean(ev_buffer *out, double mean) {
    write_number(out, 0);
    EV_BUFFER_PUT(out, mean);
}

void ev_tree_write_classes(ev_buffer *out, size_t classes, const uint32_t *labels, size_t count,
                           const uint32_t *weights) {
    if (count == 1) {
        write_number(out, labels[0]);
        return;
    }
    write_pair(out, classes, count);
    for (size_t i = 0; i < count; i++) {
        write_pair(out, labels[i], weights[labels[i]]);
    }
}

/* A link that the next node fills. */
typedef struct open_link {
    size_t split;
    size_t side;
    size_t depth;
} open_link;

typedef struct reader {
    const ev_signature *signature;
    const ev_cuts *cuts;
    ev_bytes rest;
    ev_buffer splits, parts, open_links;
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

static bool read_split(reader *in, size_t test, size_t depth) {
    size_t column = test / 2;
    uint32_t cut = 0;
    if (!read_number(in, &cut)) {
        return false;
    }
    if (column >= in->signature->input_count ||
        cut > (in->signature->inputs[column].type == EV_CATEGORY ? EV_FOREST_MOST_BINS - 1
                                                                 : in->cuts[column].count)) {
        return damaged(in, "splits on a column or at a cut that does not exist");
    }
    size_t index = in->splits.size / sizeof(ev_tree_split);
    ev_tree_split split = {(uint32_t)column, test % 2, cut + (uint32_t)(test % 2), {0}};
    open_link children[] = {{index, 1, depth + 1}, {index, 0, depth + 1}};
    EV_BUFFER_PUT(&in->splits, split);
    EV_BUFFER_PUT(&in->open_links, children);
    return true;
}

static bool read_node(reader *in, size_t depth, uint32_t *link) {
    size_t classes = in->signature->class_count;
    uint32_t tag = 0;
    bool ok = read_number(in, &tag);
    if (ok && tag > classes) {
        *link = (uint32_t)(in->splits.size / sizeof(ev_tree_split));
        ok = read_split(in, tag - classes - 1, depth);
    } else if (ok && tag == classes) {
        *link = EV_LEAF | (uint32_t)(classes + in->parts.size / sizeof(ev_leaf_part));
        ok = classes ? read_shares(in) : read_mean(in);
    } else {
        *link = EV_LEAF | tag;
    }
    return ok && (!(in->splits.failed || in->parts.failed || in->open_links.failed) ||
                  EV_OUT_OF_MEMORY(in->error));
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

/* A buffer may have grown to twice what it holds. */
static void *trimmed(ev_buffer buffer) {
    void *smaller = buffer.size ? realloc(buffer.data, buffer.size) : NULL;
    return smaller ? smaller : buffer.data;
}

bool ev_tree_read(ev_tree *tree, const ev_signature *signature, const ev_cuts *cuts,
                  ev_error *error) {
    reader in = {.signature = signature,
                 .cuts = cuts,
                 .rest = {tree->stored, tree->stored_size},
                 .error = error};
    bool ok = skip_levels(&in) && read_node(&in, 0, &tree->root);
    while (ok && in.open_links.size > 0) {
        in.open_links.size -= sizeof(open_link);
        open_link place = *(const open_link *)(in.open_links.data + in.open_links.size);
        uint32_t link = 0;
        ok = read_node(&in, place.depth, &link);
        ((ev_tree_split *)in.splits.data)[place.split].links[place.side] = link;
        tree->depth = ev_max_size(tree->depth, place.depth);
    }
    tree->split_count = in.splits.size / sizeof(ev_tree_split);
    tree->part_count = in.parts.size / sizeof(ev_leaf_part);
    tree->splits = trimmed(in.splits);
    tree->parts = trimmed(in.parts);
    ev_buffer_free(&in.open_links);
    return ok && (in.rest.size == 0 || damaged(&in, "goes on after its last leaf"));
}

void ev_tree_clear(ev_tree *tree) {
    free(tree->stored);
    free(tree->splits);
    free(tree->parts);
}
