/* A stored table must stay as it was accepted, though the guesses improve. So whatever is guessed
 * here is reported, and a later reading takes the report instead. Tables that version 0.1 stored
 * have none, and get the guesses of that version, which are therefore never to change. */
#include "dialect.h"

#include "evolvd/json.h"
#include "footer.h"
#include "guess.h"
#include "layout.h"

#include <stdlib.h>
#include <string.h>

static const char *const evidence_names[] = {[EV_NO_EVIDENCE] = "none",
                                             [EV_DOUBTFUL] = "doubtful",
                                             [EV_CLEAR] = "clear",
                                             [EV_GIVEN] = "given"};

const char *ev_delimiter_name(char delimiter) {
    switch (delimiter) {
    case ',':
        return "comma";
    case ';':
        return "semicolon";
    case '\t':
        return "tab";
    case '|':
        return "pipe";
    case ' ':
        return "space";
    default:
        return "delimiter";
    }
}

static char mark_of(const json_t *object, const char *key) {
    const char *text = ev_member_text(object, key);
    return (char)(text && strlen(text) == 1 ? text[0] : 0);
}

static size_t count_of(const json_t *object, const char *key) {
    json_int_t count = json_integer_value(json_object_get(object, key));
    return count > 0 ? (size_t)count : 0;
}

static ev_evidence evidence_of(const json_t *stored, const char *key) {
    const char *name = ev_member_text(json_object_get(stored, "evidence"), key);
    for (ev_evidence evidence = EV_DOUBTFUL; name && evidence <= EV_GIVEN; evidence++) {
        if (strcmp(name, evidence_names[evidence]) == 0) {
            return evidence;
        }
    }
    return EV_NO_EVIDENCE;
}

static ev_dialect recall(const json_t *stored) {
    return (ev_dialect){.delimiter = mark_of(stored, "delimiter"),
                        .comment = mark_of(stored, "comment"),
                        .skip = count_of(stored, "skip"),
                        .skip_under = count_of(stored, "skip_under_header"),
                        .skip_last = count_of(stored, "skip_last"),
                        .width = count_of(stored, "cells"),
                        .trailing = count_of(stored, "trailing_separators"),
                        .header = json_is_true(json_object_get(stored, "header")),
                        .header_repeats = count_of(stored, "repeated_headers") > 0,
                        .header_evidence = evidence_of(stored, "header"),
                        .notation = {.decimal = mark_of(stored, "decimal"),
                                     .evidence = evidence_of(stored, "decimal")}};
}

bool ev_dialect_report(const ev_dialect *dialect, const ev_skipped *skipped,
                       const ev_read_options *options, ev_error *error) {
    if (!options->dialect) {
        return true;
    }
    const char comment[] = {dialect->comment, '\0'};
    json_t *members = json_pack(
        "{ss% ss% sb sI sI sI ss? sI sI sI sI sI s{ss ss}}", "delimiter", &dialect->delimiter,
        (size_t)1, "decimal", &dialect->notation.decimal, (size_t)1, "header", dialect->header,
        "skip", (json_int_t)dialect->skip, "skip_under_header", (json_int_t)dialect->skip_under,
        "skip_last", (json_int_t)dialect->skip_last, "comment", skipped->comments ? comment : NULL,
        "comment_lines", (json_int_t)skipped->comments, "empty_rows", (json_int_t)skipped->empty,
        "repeated_headers", (json_int_t)skipped->headers, "cells", (json_int_t)dialect->width,
        "trailing_separators", (json_int_t)dialect->trailing, "evidence", "decimal",
        evidence_names[dialect->notation.evidence], "header",
        evidence_names[dialect->header_evidence]);
    return json_object_update_new(options->dialect, members) == 0 || EV_OUT_OF_MEMORY(error);
}

typedef struct settling {
    const ev_text *text;
    const ev_read_options *options;
    ev_dialect *dialect;
    ev_scanner *table;
    bool first_rules;
} settling;

static const json_t *given(const settling *job, const char *name) {
    return json_object_get(job->options->overrides, name);
}

/* Excel's way to name the delimiter is a first line such as "sep=;". */
static char take_named_delimiter(ev_scanner *table, bool first_rules) {
    const char *line_end = ev_find_line_end(table->at, table->end);
    ev_cell line = {.text = table->at, .size = (size_t)(line_end - table->at)};
    if (!first_rules && line.size == sizeof "\"sep=;\"" - 1 && line.text[0] == '"') {
        line = (ev_cell){.text = line.text + 1, .size = line.size - 2};
    }
    if (line.size != sizeof "sep=;" - 1 || line_end == table->end ||
        memcmp(line.text, "sep=", 4) != 0 || !line.text[4] || !strchr(",;|\t", line.text[4])) {
        return 0;
    }
    table->at = line_end;
    return line.text[4];
}

static bool warn_of_skipped(const settling *job, const char *at, const char *where,
                            const char *override, ev_error *error) {
    ev_scanner line = {
        .at = at, .end = job->text->end, .delimiter = job->dialect->delimiter, .skips.empty = true};
    (void)ev_skip_record(&line);
    ev_cell shown = {.text = line.record,
                     .size = (size_t)(ev_find_line_end(line.record, line.end) - line.record)};
    if (job->text->flaw && job->text->flaw < shown.text + shown.size) {
        return true; /* the reader refuses it */
    }
    return ev_warn(job->options->warnings, error, "lines_skipped", NULL,
                   "the text %s, from \"%.*s\" on line %zu, is not part of the table and was "
                   "skipped; if that is wrong, set %s",
                   where, EV_EXCERPT(shown), ev_text_line(job->text, line.record), override);
}

static bool warn_of_rival(const settling *job, const ev_layout *layout, ev_error *error) {
    const char *chosen = ev_delimiter_name(layout->delimiter);
    const char *rival = ev_delimiter_name(layout->rival);
    /* Wanted columns are found by name under one of the two only. */
    return !layout->rival || job->options->wanted ||
           ev_warn(job->options->warnings, error, "delimiter_guessed", NULL,
                   "the lines were split at %ss, but %ss split them as evenly; set delimiter=%s to "
                   "confirm that, or delimiter=%s",
                   chosen, rival, chosen, rival);
}

static bool guess_top(const settling *job, char delimiter, ev_layout *layout, ev_error *error) {
    ev_dialect *dialect = job->dialect;
    ev_scanner *table = job->table;
    const char *start = table->at;
    ev_layout_request request = {.delimiter = delimiter,
                                 .titles = !given(job, "skip"),
                                 .comment = dialect->comment,
                                 .comment_given = given(job, "comment") != NULL,
                                 .options = job->options};
    if (!ev_guess_layout(*table, &request, layout, error) || !warn_of_rival(job, layout, error)) {
        return false;
    }
    table->delimiter = dialect->delimiter = layout->delimiter;
    table->at = layout->start;
    dialect->skip = ev_text_line(job->text, table->at) - 1;
    dialect->width = layout->width;
    dialect->trailing = layout->trailing;
    return !layout->titled || warn_of_skipped(job, start, "above the table",
                                              "skip to the number of such lines", error);
}

static bool guess_bottom(const settling *job, const ev_layout *layout, ev_error *error) {
    ev_dialect *dialect = job->dialect;
    if (given(job, "skip_last") || job->text->flaw) {
        return true;
    }
    dialect->skip_last = ev_guess_footer(*job->table, layout);
    job->table->end = ev_before_last_lines(job->table->at, job->table->end, dialect->skip_last);
    return dialect->skip_last == 0 ||
           warn_of_skipped(job, job->table->end, "under the table",
                           "skip_last to the number of such lines", error);
}

static bool guess_decimal(const settling *job, ev_cell *cells, ev_error *error) {
    ev_notation *notation = &job->dialect->notation;
    if (given(job, "decimal")) {
        notation->decimal = mark_of(job->options->overrides, "decimal");
        notation->evidence = EV_GIVEN;
        return true;
    }
    ev_cell doubt = ev_guess_decimal(*job->table, cells, job->dialect->width, notation);
    return !doubt.text || job->options->wanted ||
           ev_warn(job->options->warnings, error, "decimal_guessed", NULL,
                   "the comma in \"%.*s\" on line %zu was read as a decimal mark; set "
                   "decimal=comma to confirm that",
                   EV_EXCERPT(doubt), ev_text_line(job->text, doubt.text));
}

static bool guess_header(const settling *job, const ev_layout *layout, ev_cell *cells,
                         ev_error *error) {
    ev_dialect *dialect = job->dialect;
    ev_header_guess guess = EV_HEADER_PRESENT;
    bool units = false;
    if (!ev_guess_header(*job->table, cells, dialect->width, &dialect->notation, &guess, error)) {
        return false;
    }
    guess = layout->row_names ? EV_HEADER_PRESENT : guess;
    dialect->header = guess != EV_HEADER_ABSENT;
    dialect->header_evidence = guess >= EV_HEADER_PRESENT ? EV_CLEAR : EV_DOUBTFUL;
    if (given(job, "header")) {
        dialect->header = json_is_true(given(job, "header"));
        dialect->header_evidence = EV_GIVEN;
    }
    if (job->first_rules || !dialect->header) {
        return true;
    }
    dialect->header_repeats = guess == EV_HEADER_CERTAIN;
    ev_scanner rows = *job->table;
    (void)ev_skip_record(&rows);
    if (!given(job, "skip") && !ev_guess_units(rows, dialect->width, &units, error)) {
        return false;
    }
    dialect->skip_under = units;
    return !units || warn_of_skipped(job, rows.at, "under the column names", "skip", error);
}

static void set_skips(const settling *job) {
    const ev_dialect *dialect = job->dialect;
    job->table->delimiter = dialect->delimiter;
    job->table->skips = (ev_skips){.empty = !job->first_rules,
                                   .comment = dialect->comment,
                                   .any_comment = given(job, "comment") != NULL,
                                   .width = dialect->width + dialect->trailing};
}

static bool guess_all(const settling *job, char delimiter, ev_error *error) {
    ev_dialect *dialect = job->dialect;
    ev_layout layout = {0};
    if (job->first_rules) {
        dialect->delimiter = (char)(delimiter ? delimiter : ev_guess_first_delimiter(*job->table));
        ev_scanner first = *job->table;
        first.delimiter = dialect->delimiter;
        (void)ev_scan_record(&first, NULL, 0, &dialect->width);
    } else {
        dialect->comment =
            (char)(given(job, "comment") ? mark_of(job->options->overrides, "comment") : '#');
        if (!guess_top(job, delimiter, &layout, error)) {
            return false;
        }
    }
    set_skips(job);
    if (dialect->width > EV_MOST_COLUMNS) {
        return true; /* the reader refuses it */
    }
    ev_cell *cells = EV_NEW(ev_cell, dialect->width, error);
    bool ok = cells && (job->first_rules || guess_bottom(job, &layout, error)) &&
              guess_decimal(job, cells, error) && guess_header(job, &layout, cells, error);
    free(cells);
    return ok;
}

bool ev_dialect_settle(const ev_text *text, const ev_read_options *options, ev_dialect *dialect,
                       ev_scanner *table, ev_error *error) {
    settling job = {text, options, dialect, table, json_is_null(options->accepted)};
    bool stored = json_is_object(options->accepted);
    *dialect = stored ? recall(options->accepted)
                      : (ev_dialect){.skip = count_of(options->overrides, "skip"),
                                     .skip_last = count_of(options->overrides, "skip_last")};
    dialect->notation.missing = given(&job, "missing");
    dialect->notation.first_rules = job.first_rules;
    *table = (ev_scanner){.at = text->start, .end = text->end};
    const char *after_skip = ev_after_lines(text->start, text->end, dialect->skip);
    char named = take_named_delimiter(table, job.first_rules);
    table->at = dialect->skip > 0 ? after_skip : table->at;
    table->end = ev_before_last_lines(table->at, table->end, dialect->skip_last);
    char delimiter = mark_of(options->overrides, "delimiter");
    if (stored) {
        dialect->delimiter = (char)(delimiter ? delimiter : dialect->delimiter);
        set_skips(&job);
        return (dialect->delimiter && dialect->notation.decimal) ||
               EV_FAIL(error, EV_ERR_DAMAGED, "the dataset's record of its dialect is damaged");
    }
    return guess_all(&job, (char)(delimiter ? delimiter : named), error);
}
