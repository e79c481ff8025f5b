#include "learn/forest/model.h"

#include "evolvd/parallel.h"
#include "evolvd/text.h"
#include "learn/base64.h"
#include "learn/blob.h"
#include "learn/forest/settings.h"
#include "learn/stored.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

enum { FORMAT_VERSION = 1 };

ev_forest *ev_forest_new(const ev_signature *signature, size_t tree_count, ev_error *error) {
    ev_forest *forest = EV_NEW(ev_forest, 1, error);
    if (!forest) {
        return NULL;
    }
    *forest = (ev_forest){.signature = signature,
                          .cuts = EV_NEW(ev_cuts, signature->input_count, error),
                          .importances = EV_NEW(double, signature->input_count, error),
                          .oob_score = NAN,
                          .trees = EV_NEW(ev_tree, tree_count, error),
                          .tree_count = tree_count};
    if (!forest->cuts || !forest->importances || !forest->trees) {
        ev_forest_free(forest);
        return NULL;
    }
    return forest;
}

void ev_forest_free(void *model) {
    ev_forest *forest = model;
    if (!forest) {
        return;
    }
    for (size_t i = 0; forest->cuts && i < forest->signature->input_count; i++) {
        free(forest->cuts[i].values);
    }
    for (size_t i = 0; forest->trees && i < forest->tree_count; i++) {
        ev_tree_clear(&forest->trees[i]);
    }
    free(forest->cuts);
    free(forest->importances);
    free(forest->trees);
    free(forest);
}

static bool read_tree(void *context, size_t index, ev_error *error) {
    ev_forest *forest = context;
    return ev_tree_read(&forest->trees[index], forest->signature, forest->cuts, error);
}

bool ev_forest_read_trees(ev_forest *forest, ev_error *error) {
    return ev_parallel_for(forest->tree_count, read_tree, forest, error);
}

size_t ev_forest_nodes(const ev_forest *forest) {
    size_t nodes = 0;
    for (size_t i = 0; i < forest->tree_count; i++) {
        nodes += 2 * forest->trees[i].split_count + 1;
    }
    return nodes;
}

json_t *ev_forest_summarise(const void *model, ev_error *error) {
    const ev_forest *forest = model;
    json_t *importances = json_object();
    bool ok = true;
    for (size_t i = 0; ok && i < forest->signature->input_count; i++) {
        ok = ev_json_set(importances, forest->signature->inputs[i].name,
                         ev_json_number(forest->importances[i]), error);
    }
    size_t depth = 0;
    for (size_t i = 0; i < forest->tree_count; i++) {
        depth = ev_max_size(depth, forest->trees[i].depth);
    }
    size_t nodes = ev_forest_nodes(forest);
    return ev_json_checked(
        json_pack("{sI sI sI sI so so}", "trees", (json_int_t)forest->tree_count, "nodes",
                  (json_int_t)nodes, "leaves", (json_int_t)(nodes + forest->tree_count) / 2,
                  "depth", (json_int_t)depth, "oob_score", ev_json_number(forest->oob_score),
                  "importances", ev_json_if(ok, importances)),
        error);
}

/* A buffer that is to hold it all gets its room at once, in pages that take few faults. */
static void make_room(const ev_forest *forest, ev_buffer *out) {
    size_t size = 0;
    for (size_t i = 0; i < forest->tree_count; i++) {
        size += forest->trees[i].stored_size / 3 * 4 + sizeof "\"====\",";
    }
    if (!out->drain && ev_buffer_reserve(out, size)) {
        ev_prefer_huge_pages(out->data + out->size, size);
    }
}

void ev_forest_save(const void *model, ev_buffer *out) {
    const ev_forest *forest = model;
    size_t columns = forest->signature->input_count;
    json_t *head = json_pack("{si so so}", "version", FORMAT_VERSION, "oob_score",
                             ev_json_number(forest->oob_score), "importances",
                             ev_json_numbers(forest->importances, columns));
    ev_write_text(out, "{");
    ev_json_write_members(head, out);
    json_decref(head);
    ev_write_text(out, ",\"cuts\":[");
    for (size_t i = 0; i < columns; i++) {
        ev_write_text(out, i ? "," : "");
        ev_base64_write(out, forest->cuts[i].values, forest->cuts[i].count * sizeof(double));
    }
    ev_write_text(out, "],\"trees\":[");
    make_room(forest, out);
    for (size_t i = 0; i < forest->tree_count; i++) {
        ev_write_text(out, i ? "," : "");
        ev_base64_write(out, forest->trees[i].stored, forest->trees[i].stored_size);
    }
    ev_write_text(out, "]}");
}

static bool read_cuts(const json_t *text, const ev_field *field, ev_cuts *cuts, ev_error *error) {
    size_t size = 0;
    cuts->values = ev_base64_read(text, &size, error);
    if (!cuts->values) {
        return false;
    }
    cuts->count = size / sizeof(double);
    bool ok = size % sizeof(double) == 0 && cuts->count < EV_LEAF &&
              (field->type == EV_NUMBER || size == 0);
    for (size_t i = 0; ok && i < cuts->count; i++) {
        ok = isfinite(cuts->values[i]) && (i == 0 || cuts->values[i - 1] < cuts->values[i]);
    }
    return ok || EV_FAIL(error, EV_ERR_DAMAGED,
                         "the cuts of \"%s\" must be rising numbers, or none for a category",
                         field->name);
}

static bool read_forest(const json_t *saved, ev_forest *forest, ev_error *error) {
    const ev_signature *signature = forest->signature;
    const json_t *score = ev_member(saved, "oob_score");
    forest->oob_score = json_is_number(score) ? json_number_value(score) : NAN;
    bool ok = ev_json_read_numbers(json_object_get(saved, "importances"), forest->importances,
                                   signature->input_count, error);
    for (size_t i = 0; ok && i < signature->input_count; i++) {
        ok = read_cuts(json_array_get(json_object_get(saved, "cuts"), i), &signature->inputs[i],
                       &forest->cuts[i], error);
    }
    return ok;
}

static bool check_outline(const json_t *saved, size_t trees, const ev_signature *signature,
                          ev_error *error) {
    if (!ev_stored_version_is(saved, FORMAT_VERSION, "forests", error)) {
        return false;
    }
    return (trees > 0 && trees <= EV_FOREST_MOST_TREES &&
            json_array_size(json_object_get(saved, "cuts")) == signature->input_count) ||
           EV_FAIL(error, EV_ERR_DAMAGED, "a forest has 1 to %d trees, and cuts for each column",
                   EV_FOREST_MOST_TREES);
}

/* Whether `rest` is strings without escapes, and then the ends of a list and of an object. */
static bool find_texts(const char *rest, const char *end, ev_buffer *texts) {
    while (end - rest > 3 && *rest == '"') {
        const char *quote = memchr(rest + 1, '"', (size_t)(end - rest - 3));
        if (!quote || memchr(rest, '\\', (size_t)(quote - rest))) {
            return false;
        }
        ev_bytes text = {rest + 1, (size_t)(quote - rest - 1)};
        EV_BUFFER_PUT(texts, text);
        if (quote[1] != ',') {
            return end - quote == 3 && memcmp(quote, "\"]}", 3) == 0;
        }
        rest = quote + 2;
    }
    return false;
}

/* Jansson takes seconds over the trees of a large forest. So if they come last, as they are saved,
 * it is given only what comes before them. That is whole only if they are a member of the top. */
static json_t *parse_head(ev_bytes saved, ev_buffer *texts) {
    static const char key[] = ",\"trees\":[";
    const char *start = saved.data;
    const char *found = saved.size ? memmem(start, saved.size, key, strlen(key)) : NULL;
    if (!found || !find_texts(found + strlen(key), start + saved.size, texts)) {
        return NULL;
    }
    ev_buffer head = {0};
    ev_buffer_append(&head, start, (size_t)(found - start));
    ev_write_text(&head, "}");
    json_t *parsed = head.failed ? NULL : json_loadb(head.data, head.size, 0, NULL);
    ev_buffer_free(&head);
    return parsed;
}

/* Fills `texts` with each tree's Base64, which lies in `saved` or in the result. */
static json_t *parse(ev_bytes saved, ev_buffer *texts, ev_error *error) {
    json_t *parsed = parse_head(saved, texts);
    if (parsed) {
        return parsed;
    }
    texts->size = 0;
    parsed = ev_blob_parse(saved, error);
    const json_t *trees = json_object_get(parsed, "trees");
    for (size_t i = 0; i < json_array_size(trees); i++) {
        const json_t *tree = json_array_get(trees, i);
        ev_bytes text = {json_string_value(tree), json_string_length(tree)};
        EV_BUFFER_PUT(texts, text);
    }
    return parsed;
}

typedef struct loading {
    ev_forest *forest;
    const ev_bytes *texts;
} loading;

static bool load_tree(void *context, size_t index, ev_error *error) {
    const loading *all = context;
    ev_tree *tree = &all->forest->trees[index];
    tree->stored = ev_base64_decode(all->texts[index], &tree->stored_size, error);
    return tree->stored && read_tree(all->forest, index, error);
}

void *ev_forest_load(const ev_signature *signature, ev_bytes saved, ev_error *error) {
    ev_buffer texts = {0};
    json_t *parsed = parse(saved, &texts, error);
    size_t trees = texts.size / sizeof(ev_bytes);
    loading all = {.texts = (const void *)texts.data};
    if (parsed && ev_buffer_check(&texts, error) &&
        check_outline(parsed, trees, signature, error)) {
        all.forest = ev_forest_new(signature, trees, error);
    }
    if (all.forest && !(read_forest(parsed, all.forest, error) &&
                        ev_parallel_for(trees, load_tree, &all, error))) {
        ev_forest_free(all.forest);
        all.forest = NULL;
    }
    json_decref(parsed);
    ev_buffer_free(&texts);
    return all.forest;
}
