/* The plan as one SELECT for SQLite. There, arithmetic gives NULL where C gives NaN, and a
 * comparison with NULL fails as one with NaN does, so the choices need no more care than in C. */
#include "learn/export/sql.h"

#include <stdlib.h>
#include <string.h>

/* SQLite allows a function 127 arguments, an expression 1000 levels and a query 2000 columns, so
 * long lists are taken in batches. */
enum { BATCH = 100, BATCH_COLUMNS = 400 };

/* Shells and editors change line ends, so text with control characters is given by its bytes. */
static void write_string(ev_buffer *out, const char *text) {
    const unsigned char *at = (const unsigned char *)text;
    while (*at >= ' ') {
        at++;
    }
    if (!*at) {
        ev_write_quoted(out, "", text, '\'');
        return;
    }
    ev_write_text(out, "CAST(x'");
    for (at = (const unsigned char *)text; *at; at++) {
        ev_buffer_printf(out, "%02x", *at);
    }
    ev_write_text(out, "' AS TEXT)");
}

/* Without the table's name, SQLite would take a column that is absent for a string. */
void ev_select_write_input(ev_select *query, const char *name) {
    ev_write_text(query->code.out, "input.");
    ev_write_quoted(query->code.out, "", name, '"');
}

void ev_select_write(ev_select *query, const char *pattern, size_t first, size_t second) {
    for (; ev_copy_until(query->code.out, &pattern, '$'); pattern++) {
        ev_layers_use(&query->layers, *pattern == '0' ? first : second);
    }
}

size_t ev_select_column(ev_select *query, const char *pattern, size_t first, size_t second) {
    ev_select_write(query, pattern, first, second);
    return ev_layers_end_column(&query->layers);
}

static void write_variable(const ev_source_code *code, ev_value value) {
    ev_select *query = code->context;
    const ev_operation *operation = &code->plan->operations[value];
    ev_layers_use(&query->layers, operation->primitive == EV_DO_CELL
                                      ? query->inputs[operation->input]
                                      : query->variables[value]);
}

static void write_lookup(const ev_source_code *code, ev_value value) {
    const ev_operation *lookup = &code->plan->operations[value];
    ev_print(code, "CASE ");
    ev_write_operand(code, lookup->operands[0]);
    for (size_t i = 0; i < lookup->entry_count; i++) {
        ev_lookup_entry entry = code->plan->entries[lookup->first_entry + i];
        ev_print(code, " WHEN %d THEN %r", entry.level, entry.value);
    }
    ev_print(code, " ELSE 0.0 END");
}

#define MADE_FINITE "max(min(coalesce($0, 0.0), 1e300), -1e300)"

static const ev_language sql = {
    .patterns = {EV_COMMON_PATTERNS, [EV_DO_FILL] = "coalesce($0, $1)",
                 [EV_DO_MISSING] = "CASE WHEN $0 IS NULL THEN 1.0 ELSE 0.0 END",
                 [EV_DO_ABS] = "abs($0)", [EV_DO_LOG] = "ln($0)", [EV_DO_FINITE] = MADE_FINITE,
                 [EV_DO_IF_LESS] = "CASE WHEN $0 < $1 THEN $2 ELSE $3 END",
                 [EV_DO_IF_EQUAL] = "CASE WHEN $0 = $1 THEN $2 ELSE $3 END"},
    .special = write_lookup,
    .string = write_string,
    .variable = write_variable};

/* Returns a column that says whether all of a row's cells could be read. */
static size_t read_inputs(ev_select *query) {
    const ev_reading *reading = &query->code.plan->reading;
    for (size_t i = 0; i < reading->count; i++) {
        query->inputs[i] = ev_select_read(query, &reading->inputs[i]);
    }
    size_t readable = 0;
    for (size_t start = 0; start < reading->count; start += BATCH) {
        ev_select_write(query, start ? "$0" : "1", readable, 0);
        for (size_t i = start; i < ev_min_size(start + BATCH, reading->count); i++) {
            ev_select_write(query, " AND typeof($0) NOT IN ('text', 'blob')", query->inputs[i], 0);
        }
        readable = ev_layers_end_column(&query->layers);
    }
    return readable;
}

/* Computes a batch of terms, and returns the first one after it. */
static size_t compute_terms(ev_select *query, size_t first) {
    const ev_plan *plan = query->code.plan;
    size_t most_columns = query->layers.count + BATCH_COLUMNS;
    size_t term = first;
    query->layers.earliest = query->layers.top;
    for (;
         term < ev_min_size(first + BATCH, plan->term_count) && query->layers.count < most_columns;
         term++) {
        for (ev_value value = ev_term_start(plan, term); value <= plan->terms[term]; value++) {
            if (plan->operations[value].named || value == plan->terms[term]) {
                ev_write_operation(&query->code, value);
                query->variables[value] = ev_layers_end_column(&query->layers);
            }
        }
    }
    return term;
}

static void compute_scores(ev_select *query, size_t *scores) {
    const ev_plan *plan = query->code.plan;
    for (size_t output = 0; output < plan->width; output++) {
        ev_print(&query->code, "%r", plan->intercepts[output]);
        scores[output] = ev_layers_end_column(&query->layers);
    }
    for (size_t first = 0, end = 0; first < plan->term_count; first = end) {
        end = compute_terms(query, first);
        for (size_t output = 0; output < plan->width; output++) {
            ev_layers_use(&query->layers, scores[output]);
            for (size_t term = first; term < end; term++) {
                double weight = plan->weights[term * plan->width + output];
                if (weight != 0) {
                    ev_print(&query->code, " + %r * ", weight);
                    ev_layers_use(&query->layers, query->variables[plan->terms[term]]);
                }
            }
            scores[output] = ev_layers_end_column(&query->layers);
        }
    }
    for (size_t output = 0; output < plan->width; output++) {
        scores[output] = ev_select_column(query, MADE_FINITE, scores[output], 0);
    }
}

static size_t largest_of(ev_select *query, const size_t *columns, size_t count) {
    size_t largest = columns[0];
    for (size_t start = 1; start < count; start += BATCH) {
        ev_select_write(query, "max($0", largest, 0);
        for (size_t i = start; i < ev_min_size(start + BATCH, count); i++) {
            ev_select_write(query, ", $0", columns[i], 0);
        }
        largest = ev_select_column(query, ")", 0, 0);
    }
    return largest;
}

static void apply_softmax(ev_select *query, size_t *outputs, size_t count) {
    size_t largest = largest_of(query, outputs, count);
    for (size_t i = 0; i < count; i++) {
        outputs[i] = ev_select_column(query, "exp($0 - $1)", outputs[i], largest);
    }
    for (size_t i = 0; i < count; i++) {
        ev_select_write(query, i ? " + $0" : "$0", outputs[i], 0);
    }
    size_t total = ev_layers_end_column(&query->layers);
    for (size_t i = 0; i < count; i++) {
        outputs[i] = ev_select_column(query, "$0 / $1", outputs[i], total);
    }
}

static size_t merit_of(ev_select *query, const size_t *probabilities, size_t said) {
    const ev_plan *plan = query->code.plan;
    const ev_decision *decision = &plan->decision;
    if ((int)said == decision->positive) {
        ev_select_write(query, "CASE WHEN $0", probabilities[said], 0);
        ev_print(&query->code, " < %r THEN %r ELSE %r END", decision->lenient_threshold,
                 EV_MERIT_REFUSED, EV_MERIT_ACCEPTED);
        return ev_layers_end_column(&query->layers);
    }
    for (size_t truth = 0; decision->gains && truth < plan->width; truth++) {
        ev_select_write(query, truth ? " + $0" : "$0", probabilities[truth], 0);
        ev_print(&query->code, " * %r", decision->gains[truth * plan->width + said]);
    }
    return decision->gains ? ev_layers_end_column(&query->layers) : probabilities[said];
}

static size_t decide(ev_select *query, const size_t *probabilities, size_t *merits) {
    const ev_signature *signature = query->code.plan->signature;
    for (size_t said = 0; said < signature->class_count; said++) {
        merits[said] = merit_of(query, probabilities, said);
    }
    ev_select_write(query, "CASE $0", largest_of(query, merits, signature->class_count), 0);
    for (size_t said = 0; said < signature->class_count; said++) {
        ev_select_write(query, " WHEN $0", merits[said], 0);
        ev_print(&query->code, " THEN %s", signature->classes[said]);
    }
    return ev_select_column(query, " END", 0, 0);
}

/* `room` has two places for each output. */
static void write_query(ev_select *query, size_t *room) {
    const ev_plan *plan = query->code.plan;
    const json_t *keep = plan->export->keep;
    /* The kept columns are the first, so their numbers are their places. */
    for (size_t i = 0; i < json_array_size(keep); i++) {
        ev_select_write_input(query, json_string_value(json_array_get(keep, i)));
        ev_layers_end_column(&query->layers);
    }
    size_t readable = read_inputs(query);
    size_t *outputs = room;
    compute_scores(query, outputs);
    if (plan->softmax) {
        apply_softmax(query, outputs, plan->width);
    }
    size_t classes = plan->signature->class_count;
    size_t prediction = classes ? decide(query, outputs, room + plan->width) : outputs[0];
    for (size_t i = 0; i < json_array_size(keep); i++) {
        ev_select_write(query, "$0 AS ", i, 0);
        ev_write_quoted(query->code.out, "", json_string_value(json_array_get(keep, i)), '"');
        ev_print(&query->code, ",\n  ");
    }
    ev_select_write(query, "CASE WHEN $0 THEN $1 END AS prediction", readable, prediction);
    for (size_t i = 0; i < classes; i++) {
        ev_select_write(query, ",\n  CASE WHEN $0 THEN $1 END AS ", readable, outputs[i]);
        ev_write_quoted(query->code.out, "p_", plan->signature->classes[i], '"');
    }
}

static void write_words(const ev_source_code *code, const char *table, const ev_names *words) {
    ev_print(code, "%w(word) AS (VALUES ", table);
    for (size_t i = 0; i < words->count; i++) {
        ev_print(code, i ? ", (%s)" : "(%s)", words->items[i]);
    }
    ev_print(code, ")");
}

static void write_missing(const ev_source_code *code) {
    write_words(code, "missing_words", &code->plan->reading.missing_words);
    ev_print(code, ",\n");
    write_words(code, "missing_in_any_case", &code->plan->reading.missing_in_any_case);
}

/* SQL would read one of two such columns for both. */
static bool check_names_differ(const ev_reading *reading, ev_error *error) {
    ev_names seen = {0};
    bool ok = true;
    for (size_t i = 0; ok && i < reading->count; i++) {
        const char *name = reading->inputs[i].field->name;
        char *lower = ev_duplicate_text(name, error);
        for (char *at = lower; at && *at; at++) {
            *at = (char)(*at >= 'A' && *at <= 'Z' ? *at - 'A' + 'a' : *at);
        }
        int32_t twin = lower ? ev_names_find(&seen, ev_cell_of(lower)) : EV_NO_NAME;
        ok = lower &&
             (twin == EV_NO_NAME ||
              EV_FAIL_FIELD(error, "format", "SQL cannot tell the columns \"%s\" and \"%s\" apart",
                            reading->inputs[twin].field->name, name)) &&
             ev_names_add(&seen, ev_cell_of(lower), error);
        free(lower);
    }
    ev_names_free(&seen);
    return ok;
}

static bool print(const ev_plan *plan, ev_buffer *out, ev_error *error) {
    ev_select query = {.inputs = EV_NEW(size_t, plan->reading.count, error),
                       .variables = EV_NEW(size_t, plan->operation_count, error)};
    query.code = (ev_source_code){&sql, plan, &query.layers.text, &query};
    size_t *room = EV_NEW(size_t, (2 * plan->width), error);
    bool ok = query.inputs && query.variables && room && check_names_differ(&plan->reading, error);
    if (ok) {
        const ev_source_code head = {&sql, plan, out, NULL};
        ev_print(
            &head,
            "-- Model %w, exported by evolvd %w, for SQLite 3.35 or later.\n"
            "-- It gives a row for each row of the table or view named input, with NULL results\n"
            "-- where a cell is not the number or date that it should be.\nWITH ",
            plan->export->id, EVOLVD_VERSION);
        write_missing(&head);
        write_query(&query, room);
        ok = ev_layers_write(&query.layers, out, error);
    }
    ev_layers_free(&query.layers);
    free(query.inputs);
    free(query.variables);
    free(room);
    return ok;
}

bool ev_export_sql(const ev_export *export, ev_buffer *out, ev_error *error) {
    return ev_export_by_plan(export, print, out, error);
}
