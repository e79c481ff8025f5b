#include "learn/name_index.h"

#include <stdlib.h>
#include <string.h>

#define AMONG_INPUTS UINT32_MAX

typedef struct entry {
    const char *name;
    uint32_t scope; /* a level's column, or AMONG_INPUTS */
    uint32_t place;
} entry;

/* Sorted rather than hashed, so that no choice of names makes it slow. */
struct ev_name_index {
    size_t count;
    entry entries[];
};

static int in_order(const void *left, const void *right) {
    const entry *a = left;
    const entry *b = right;
    return a->scope == b->scope ? strcmp(a->name, b->name) : a->scope < b->scope ? -1 : 1;
}

bool ev_signature_index(ev_signature *signature, ev_error *error) {
    size_t count = signature->input_count;
    for (size_t column = 0; column < signature->input_count; column++) {
        count += signature->inputs[column].level_count;
    }
    struct ev_name_index *index = ev_allocate(1, sizeof *index + count * sizeof(entry), error);
    if (!index) {
        return false;
    }
    for (uint32_t column = 0; column < signature->input_count; column++) {
        const ev_field *field = &signature->inputs[column];
        index->entries[index->count++] = (entry){field->name, AMONG_INPUTS, column};
        for (uint32_t level = 0; level < field->level_count; level++) {
            index->entries[index->count++] = (entry){field->levels[level], column, level};
        }
    }
    qsort(index->entries, count, sizeof(entry), in_order);
    signature->index = index;
    return true;
}

static bool look_up(const struct ev_name_index *index, entry key, uint32_t *place) {
    const entry *found = bsearch(&key, index->entries, index->count, sizeof key, in_order);
    *place = found ? found->place : 0;
    return found != NULL;
}

bool ev_find_input(const ev_signature *signature, const char *name, uint32_t *column) {
    if (signature->index) {
        return look_up(signature->index, (entry){.name = name, .scope = AMONG_INPUTS}, column);
    }
    for (*column = 0; *column < signature->input_count; (*column)++) {
        if (strcmp(signature->inputs[*column].name, name) == 0) {
            return true;
        }
    }
    return false;
}

bool ev_find_level(const ev_signature *signature, uint32_t column, const char *name,
                   int32_t *level) {
    const ev_field *field = &signature->inputs[column];
    uint32_t place = 0;
    bool found = signature->index &&
                 look_up(signature->index, (entry){.name = name, .scope = column}, &place);
    for (size_t tried = 1; !signature->index && !found && tried <= field->level_count; tried++) {
        place = (uint32_t)(((size_t)*level + tried) % field->level_count);
        found = strcmp(field->levels[place], name) == 0;
    }
    *level = (int32_t)place;
    return found;
}
