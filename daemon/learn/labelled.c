#include "learn/labelled.h"

#include "evolvd/json.h"
#include "evolvd/model.h"
#include "evolvd/parallel.h"
#include "learn/classes.h"
#include "learn/columns.h"
#include "learn/params.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

const char *const ev_role_fields[EV_ROLE_COUNT] = {"target", "weight", "group", "order_by"};

/* Products of sums of such weights stay finite. */
static const double largest_weight = 1e30;

/* A table as it was read: the caller's columns, then those with a role. */
typedef struct reading {
    const ev_labelled_read *read;
    bool trains;
    ev_table *table;
    ev_column *roles[EV_ROLE_COUNT]; /* NULL where there is none */
} reading;

ev_wanted_column *ev_wanted_inputs(const ev_signature *signature, size_t spare, ev_error *error) {
    ev_wanted_column *wanted = EV_NEW(ev_wanted_column, signature->input_count + spare, error);
    for (size_t i = 0; wanted && i < signature->input_count; i++) {
        wanted[i].field = &signature->inputs[i];
    }
    return wanted;
}

static const char *column_of(const reading *state, ev_role role) {
    return ev_member_text(state->read->request, ev_role_fields[role]);
}

static ev_field role_field(const reading *state, const ev_signature *signature, ev_role role) {
    ev_field field = {.name = (char *)column_of(state, role)};
    if (role == EV_TARGET && signature->task == EV_CLASSIFICATION) {
        field.type = EV_CATEGORY;
        field.levels = signature->classes;
        field.level_count = signature->class_count;
    } else if (role >= EV_GROUP && !state->trains) {
        field.name = NULL;
    } else if (role == EV_GROUP) {
        field.type = EV_CATEGORY;
    } else if (field.name) {
        const json_t *column = ev_described_column(state->read->source->columns, field.name);
        ev_field described = ev_described_field(column);
        field.type = role == EV_ORDER ? described.type : EV_NUMBER;
        field.style = described.style;
    }
    return field;
}

ev_table *ev_unlabelled_read(const ev_labelled_read *read, ev_error *error) {
    ev_read_options options = {.overrides = read->source->overrides,
                               .wanted = read->columns,
                               .wanted_count = read->column_count,
                               .warnings = read->warnings,
                               .mapped = read->source->mapped,
                               .accepted = read->source->dialect,
                               .max_expanded_bytes = read->source->max_expanded_bytes,
                               .keep_empty_rows = read->answers_optional};
    json_t *merged = NULL;
    if (read->missing && !ev_member(options.overrides, "missing")) {
        options.overrides = merged =
            options.overrides ? json_deep_copy(options.overrides) : json_object();
        if (!ev_json_set(merged, "missing", json_deep_copy(read->missing), error)) {
            json_decref(merged);
            return NULL;
        }
    }
    ev_table *table = ev_table_read(read->source->bytes, &options, error);
    json_decref(merged);
    return table;
}

static bool read_table(reading *state, const ev_signature *signature, ev_error *error) {
    const ev_labelled_read *read = state->read;
    size_t count = read->column_count;
    ev_wanted_column *wanted = EV_NEW(ev_wanted_column, count + EV_ROLE_COUNT, error);
    if (!wanted) {
        return false;
    }
    for (size_t i = 0; i < count; i++) {
        wanted[i] = read->columns[i];
    }
    ev_field fields[EV_ROLE_COUNT];
    size_t places[EV_ROLE_COUNT];
    for (ev_role role = EV_TARGET; role < EV_ROLE_COUNT; role++) {
        fields[role] = role_field(state, signature, role);
        places[role] = count;
        bool optional = role == EV_TARGET ? read->answers_optional : !state->trains;
        if (fields[role].name) {
            wanted[count++] = (ev_wanted_column){.field = &fields[role], .optional = optional};
        }
    }
    ev_labelled_read with_roles = *read;
    with_roles.columns = wanted;
    with_roles.column_count = count;
    state->table = ev_unlabelled_read(&with_roles, error);
    free(wanted);
    for (ev_role role = EV_TARGET; state->table && role < EV_ROLE_COUNT; role++) {
        state->roles[role] = fields[role].name ? &state->table->columns[places[role]] : NULL;
    }
    return state->table != NULL;
}

static bool report_cell(const reading *state, ev_role role, size_t row, const char *rule,
                        ev_error *error) {
    const char *name = column_of(state, role);
    (void)EV_FAIL_FIELD(error, ev_role_fields[role], "%s: \"%s\" %s, but not so in %s row %zu",
                        ev_role_fields[role], name, rule, state->read->part, row + 1);
    ev_error_column(error, name);
    error->row = (int64_t)row + 1;
    return false;
}

static bool warn_of_rows(const reading *state, size_t count, const char *code, ev_role role,
                         const char *fault, ev_error *error) {
    return count == 0 || ev_warn(state->read->warnings, error, code, column_of(state, role),
                                 "%zu of the %s rows %s", count, state->read->part, fault);
}

static bool mark_unusable(reading *state, ev_labelled *out, ev_error *error) {
    size_t rows = state->table->rows;
    if (!state->trains && state->roles[EV_WEIGHT] && state->roles[EV_WEIGHT]->missing == rows) {
        state->roles[EV_WEIGHT] = NULL;
    }
    const ev_column *weights = state->roles[EV_WEIGHT];
    size_t unanswered = 0;
    size_t weightless = 0;
    for (size_t row = 0; row < rows; row++) {
        double weight = weights ? weights->numbers[row] : 1;
        bool answered =
            !state->roles[EV_TARGET] || !ev_cell_is_missing(state->roles[EV_TARGET], row);
        if (weights && answered && !(weight >= 0 && weight <= largest_weight)) {
            return report_cell(state, EV_WEIGHT, row, "must hold numbers from 0 to 1e30", error);
        }
        unanswered += !answered;
        weightless += answered && weight == 0;
        out->unusable[row] = !answered || weight == 0;
    }
    out->usable = rows - unanswered - weightless;
    if (out->usable == 0 && !state->read->answers_optional) {
        if (!weightless && !state->roles[EV_TARGET]) {
            return EV_FAIL(error, EV_ERR_BAD_TABLE, "there are no %s rows", state->read->part);
        }
        ev_role cause = weightless ? EV_WEIGHT : EV_TARGET;
        ev_error_set(error, weightless ? EV_ERR_INVALID : EV_ERR_BAD_TARGET,
                     "no %s row has %s in \"%s\"", state->read->part,
                     weightless ? "a weight above zero" : "a target", column_of(state, cause));
        ev_error_field(error, "%s", ev_role_fields[cause]);
        ev_error_column(error, column_of(state, cause));
        return false;
    }
    return out->usable == 0 ||
           (warn_of_rows(state, unanswered, "missing_target", EV_TARGET,
                         "had no target, and were not used to fit or to score", error) &&
            warn_of_rows(state, weightless, "zero_weight", EV_WEIGHT,
                         "had zero weight, and were not used to fit or to score", error));
}

static bool take_labels(const reading *state, const ev_signature *signature, ev_labelled *out,
                        ev_error *error) {
    ev_column *target = state->roles[EV_TARGET];
    int32_t *label_of = EV_NEW(int32_t, target->field.level_count, error);
    if (!label_of) {
        return false;
    }
    for (size_t code = 0; code < target->field.level_count; code++) {
        label_of[code] = ev_class_index(signature, target->field.levels[code]);
    }
    int32_t *labels = out->examples->labels = target->codes;
    target->codes = NULL;
    size_t unknown = 0;
    const char *example = NULL;
    for (size_t row = 0; row < state->table->rows; row++) {
        if (!out->unusable[row] && label_of[labels[row]] < 0 && unknown++ == 0) {
            example = target->field.levels[labels[row]];
        }
        labels[row] = out->unusable[row] ? EV_UNKNOWN_LABEL : label_of[labels[row]];
    }
    free(label_of);
    bool left_out = strcmp(state->read->part, "validation") == 0;
    return unknown == 0 ||
           ev_warn(
               state->read->warnings, error, "unknown_class", target->field.name,
               "%zu of the %s rows had a class that no training row has, such as \"%s\", and %s",
               unknown, state->read->part, example, left_out ? "were left out" : "count as wrong");
}

static double *take_numbers(ev_column *column) {
    double *numbers = column ? column->numbers : NULL;
    if (column) {
        column->numbers = NULL;
    }
    return numbers;
}

/* A row without a group is a group of its own. */
static void take_groups(ev_column *column, size_t rows, ev_examples *examples) {
    examples->groups = column->codes;
    column->codes = NULL;
    int32_t next = (int32_t)column->field.level_count;
    for (size_t row = 0; row < rows; row++) {
        examples->groups[row] = examples->groups[row] < 0 ? next++ : examples->groups[row];
    }
}

/* Text sorts as dates do only if the year comes first. */
static bool warn_of_text_order(const reading *state, const ev_field *field, ev_error *error) {
    for (size_t i = 0; i < field->level_count; i++) {
        if (strspn(field->levels[i], "0123456789") < 4) {
            return ev_warn(state->read->warnings, error, "ordered_as_text", field->name,
                           "order_by sorts cells such as \"%s\" as text; write dates with the year "
                           "first, as in 2024-01-31",
                           field->levels[i]);
        }
    }
    return true;
}

static bool take_order(const reading *state, ev_labelled *out, ev_error *error) {
    ev_column *column = state->roles[EV_ORDER];
    size_t rows = state->table->rows;
    for (size_t row = 0; row < rows; row++) {
        if (!out->unusable[row] && ev_cell_is_missing(column, row)) {
            return report_cell(state, EV_ORDER, row, "must have a value in every row", error);
        }
    }
    if (column->field.type == EV_NUMBER) {
        out->examples->order = take_numbers(column);
        return true;
    }
    size_t *ranks = ev_level_ranks(&column->field, error);
    double *order = out->examples->order = ranks ? EV_NEW(double, rows, error) : NULL;
    for (size_t row = 0; order && row < rows; row++) {
        order[row] = out->unusable[row] ? 0 : (double)ranks[column->codes[row]];
    }
    free(ranks);
    return order && warn_of_text_order(state, &column->field, error);
}

static bool take_roles(const reading *state, const ev_signature *signature, ev_labelled *out,
                       ev_error *error) {
    out->examples->weights = take_numbers(state->roles[EV_WEIGHT]);
    if (state->roles[EV_GROUP]) {
        take_groups(state->roles[EV_GROUP], state->table->rows, out->examples);
    }
    if (state->roles[EV_ORDER] && !take_order(state, out, error)) {
        return false;
    }
    if (signature->task == EV_CLASSIFICATION) {
        return take_labels(state, signature, out, error);
    }
    out->examples->targets = take_numbers(state->roles[EV_TARGET]);
    return true;
}

/* Moves the caller's columns to a table of their own, and leaves the roles to be freed. */
static bool take_inputs(const reading *state, ev_examples *examples, ev_error *error) {
    size_t count = state->read->column_count;
    examples->inputs = ev_table_new(count, error);
    if (examples->inputs) {
        examples->inputs->rows = state->table->rows;
        memcpy(examples->inputs->columns, state->table->columns, count * sizeof(ev_column));
        memset(state->table->columns, 0, count * sizeof(ev_column));
    }
    return examples->inputs != NULL;
}

/* Classes are read as text, but the dataset's description may have called the column numbers, among
 * which more words (such as "-") mean a missing cell. */
static void forget_words_among_numbers(const reading *state) {
    ev_column *target = state->roles[EV_TARGET];
    const json_t *described = ev_described_column(state->read->source->columns, target->field.name);
    bool numbers = target->codes && ev_described_type(described) == EV_NUMBER;
    for (size_t row = 0; numbers && row < state->table->rows; row++) {
        int32_t code = target->codes[row];
        if (code >= 0 && !strpbrk(target->field.levels[code], "0123456789")) {
            target->codes[row] = EV_MISSING_CODE;
        }
    }
}

/* The reader takes an unknown class for an unseen category; take_labels says it better. */
static void withdraw_target_warning(const reading *state) {
    json_t *warnings = state->read->warnings;
    for (size_t i = json_array_size(warnings); i-- > 0;) {
        const json_t *warning = json_array_get(warnings, i);
        const char *column = ev_member_text(warning, "column");
        if (column && strcmp(column, state->roles[EV_TARGET]->field.name) == 0 &&
            strcmp(ev_member_text(warning, "code"), "unseen_categories") == 0) {
            json_array_remove(warnings, i);
        }
    }
}

static bool begin(reading *state, const ev_signature *signature, ev_labelled *out,
                  ev_error *error) {
    *out = (ev_labelled){.examples = EV_NEW(ev_examples, 1, error)};
    if (!out->examples || !read_table(state, signature, error)) {
        return false;
    }
    if (state->roles[EV_TARGET]) {
        forget_words_among_numbers(state);
        withdraw_target_warning(state);
    }
    out->unusable = EV_NEW(uint8_t, state->table->rows, error);
    return out->unusable && mark_unusable(state, out, error);
}

static bool end(bool ok, reading *state, const ev_signature *signature, ev_labelled *out,
                ev_error *error) {
    ok = ok && take_roles(state, signature, out, error) && take_inputs(state, out->examples, error);
    ev_table_free(state->table);
    if (!ok) {
        ev_labelled_free(out);
    }
    return ok;
}

static bool find_classes(const reading *state, const uint8_t *unusable, ev_signature *signature,
                         ev_error *error) {
    const ev_source *source = state->read->source;
    const char *name = column_of(state, EV_TARGET);
    bool numbers = ev_described_type(ev_described_column(source->columns, name)) == EV_NUMBER;
    bool typed = ev_member(ev_member(source->overrides, "types"), name) != NULL;
    ev_target_text target = {state->roles[EV_TARGET], unusable, state->table->rows, numbers,
                             typed && !numbers};
    return ev_classes_find(target, signature, state->read->warnings, error);
}

/* Larger predictions would be cut to this. */
static bool check_amounts(const reading *state, ev_error *error) {
    for (size_t row = 0; state->roles[EV_TARGET] && row < state->table->rows; row++) {
        if (fabs(state->roles[EV_TARGET]->numbers[row]) > EV_LARGEST_VALUE) {
            return report_cell(state, EV_TARGET, row, "must lie between -1e300 and 1e300", error);
        }
    }
    return true;
}

bool ev_labelled_read_training(const ev_labelled_read *read, ev_signature *signature,
                               ev_labelled *out, ev_error *error) {
    reading state = {.read = read, .trains = true};
    bool ok = begin(&state, signature, out, error) &&
              (signature->task == EV_CLASSIFICATION
                   ? find_classes(&state, out->unusable, signature, error)
                   : check_amounts(&state, error));
    return end(ok, &state, signature, out, error);
}

bool ev_labelled_read_other(const ev_labelled_read *read, const ev_signature *signature,
                            ev_labelled *out, ev_error *error) {
    reading state = {.read = read};
    return end(begin(&state, signature, out, error), &state, signature, out, error);
}

void ev_labelled_free(ev_labelled *labelled) {
    ev_examples_free(labelled->examples);
    free(labelled->unusable);
    *labelled = (ev_labelled){0};
}

ev_examples *ev_labelled_usable(ev_labelled *labelled) {
    ev_examples *examples = labelled->examples;
    ev_examples_remove(examples, labelled->unusable);
    labelled->examples = NULL;
    ev_labelled_free(labelled);
    return examples;
}

ev_examples *ev_examples_read(ev_labelled_read read, const ev_signature *signature,
                              ev_error *error) {
    ev_wanted_column *wanted = ev_wanted_inputs(signature, 0, error);
    read.columns = wanted;
    read.column_count = signature->input_count;
    ev_labelled rows;
    bool ok = wanted && ev_labelled_read_other(&read, signature, &rows, error);
    free(wanted);
    if (!ok) {
        ev_error_field(error, "%s", read.part);
        return NULL;
    }
    return ev_labelled_usable(&rows);
}

/* Inline, so that each move has a constant size. */
static inline void *close_up(void *items, size_t item_size, const uint8_t *marks, size_t rows) {
    if (!items) {
        return NULL;
    }
    size_t kept = 0;
    for (size_t row = 0; row < rows; row++) {
        memmove((char *)items + kept * item_size, (char *)items + row * item_size, item_size);
        kept += !marks[row];
    }
    void *shrunk = realloc(items, ev_max_size(kept, 1) * item_size);
    return shrunk ? shrunk : items;
}

typedef struct removal {
    ev_column *columns;
    const uint8_t *marks;
    size_t rows;
} removal;

static bool remove_from_column(void *context, size_t index, ev_error *unused) {
    (void)unused;
    const removal *job = context;
    ev_column *column = &job->columns[index];
    for (size_t row = 0; column->missing > 0 && row < job->rows; row++) {
        column->missing -= job->marks[row] && ev_cell_is_missing(column, row);
    }
    column->numbers = close_up(column->numbers, sizeof(double), job->marks, job->rows);
    column->codes = close_up(column->codes, sizeof(int32_t), job->marks, job->rows);
    return true;
}

void ev_examples_remove(ev_examples *examples, const uint8_t *marks) {
    ev_table *table = examples->inputs;
    size_t rows = table->rows;
    for (size_t row = 0; row < rows; row++) {
        table->rows -= marks[row] != 0;
    }
    if (table->rows == rows) {
        return;
    }
    removal job = {table->columns, marks, rows};
    ev_error never;
    (void)ev_parallel_for(table->column_count, remove_from_column, &job, &never);
    examples->labels = close_up(examples->labels, sizeof(int32_t), marks, rows);
    examples->targets = close_up(examples->targets, sizeof(double), marks, rows);
    examples->weights = close_up(examples->weights, sizeof(double), marks, rows);
    examples->groups = close_up(examples->groups, sizeof(int32_t), marks, rows);
    examples->order = close_up(examples->order, sizeof(double), marks, rows);
}
