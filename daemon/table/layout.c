/* The table is where most of the first lines agree on a number of cells. A line above that may be a
 * title, but it may also be a faulty row or header, and skipping one of those would hide the fault.
 * So lines are skipped only where a header, a blank line or a comment mark sets them apart. */
#include "layout.h"

#include "guess.h"
#include "numerals.h"
#include "shape.h"

#include <stdlib.h>
#include <string.h>

enum { SAMPLE = 120 };

/* The first lines, as one delimiter splits them. */
typedef struct sample {
    ev_scanner text;
    ev_shape lines[SAMPLE];
    size_t count;
    size_t width;       /* the commonest number of cells above one, or 0 */
    size_t votes;       /* lines of that width */
    size_t first, last; /* of those lines */
    size_t used;        /* the most that any of them uses */
} sample;

static void take_sample(ev_scanner text, char delimiter, const ev_layout_request *request,
                        sample *out) {
    text.delimiter = delimiter;
    text.skips = (ev_skips){.empty = true};
    out->text = text;
    out->count = out->width = out->votes = out->first = out->last = out->used = 0;
    while (out->count < SAMPLE && ev_next_shape(&text, &out->lines[out->count])) {
        /* Of many comments in a row, only the last can be the header. */
        ev_shape *line = &out->lines[out->count];
        bool marked = request->comment && line->line.text[0] == request->comment;
        if (out->count > 0 && marked && ev_is_comment_like(line[-1].line, request->comment)) {
            line[-1] = *line;
        } else {
            out->count += !(marked && request->comment_given);
        }
    }
    for (size_t i = 0; i < out->count; i++) {
        size_t votes = 0;
        size_t last = i;
        for (size_t j = i; out->lines[i].count > 1 && j < out->count; j++) {
            last = out->lines[j].count == out->lines[i].count ? j : last;
            votes += out->lines[j].count == out->lines[i].count;
        }
        if (votes > out->votes) {
            out->width = out->lines[i].count;
            out->votes = votes;
            out->first = i;
            out->last = last;
        }
    }
    for (size_t i = 0; i < out->count; i++) {
        if (out->lines[i].count == out->width) {
            out->used = ev_max_size(out->used, out->lines[i].used);
        }
    }
}

/* What the choice of a delimiter needs to know of a sample. */
typedef struct verdict {
    char delimiter;
    size_t width, votes;
    bool even;         /* no line of another width lies among those that agree */
    double word_share; /* of the last row's cells */
} verdict;

static verdict judge(const sample *lines) {
    verdict out = {lines->text.delimiter, lines->width, lines->votes, false, 1};
    if (lines->votes > 0) {
        const ev_shape *row = &lines->lines[lines->last];
        out.even = lines->votes == lines->last - lines->first + 1;
        out.word_share = (double)(row->filled - ev_shape_values(row)) / (double)row->seen;
    }
    return out;
}

/* Whether the cells of the last row have this mark in numbers and dates only, as in 1,5;2,5. */
static bool is_only_in_values(const sample *lines, char mark) {
    const ev_shape *row = &lines->lines[lines->last];
    for (size_t i = 0; i < row->seen; i++) {
        if (memchr(row->cells[i].text, mark, row->cells[i].size) &&
            !ev_cell_is_value(row->cells[i])) {
            return false;
        }
    }
    return true;
}

/* Spaces are as common inside cells as between them, so they have to do better than the rival. */
static bool spaces_win(const sample *lines, verdict rival, const ev_read_options *options) {
    verdict spaces = judge(lines);
    if (spaces.votes < 2 || 2 * spaces.votes <= lines->count || spaces.votes < rival.votes) {
        return false;
    }
    const ev_shape *row = &lines->lines[lines->last];
    if (ev_cell_is_value(row->line) ||
        ev_is_wanted(options, ev_cell_trimmed(lines->lines[0].line))) {
        return false;
    }
    if (2 * rival.votes <= lines->count) {
        return spaces.word_share < 1 || (spaces.width > 2 && spaces.votes == lines->count);
    }
    bool fewer_words = spaces.word_share < rival.word_share;
    return spaces.even && is_only_in_values(lines, rival.delimiter) &&
           (!rival.even || (rival.delimiter == '\t' ? fewer_words && spaces.width > rival.width + 2
                                                    : fewer_words));
}

static void choose_delimiter(ev_scanner text, const ev_layout_request *request, sample *lines,
                             ev_layout *layout) {
    verdict best = {.delimiter = ','};
    for (const char *candidate = EV_DELIMITERS; *candidate; candidate++) {
        take_sample(text, *candidate, request, lines);
        if (lines->votes > best.votes) {
            best = judge(lines);
            layout->rival = 0;
        } else if (lines->votes == best.votes && best.votes > 1) {
            layout->rival = *candidate;
        }
    }
    take_sample(text, ' ', request, lines);
    layout->delimiter = (char)(spaces_win(lines, best, request->options) ? ' ' : best.delimiter);
}

static bool fits(const sample *lines, const ev_shape *line) {
    return line->count >= lines->used && line->used <= lines->width;
}

static bool may_be_title(const sample *lines, const ev_shape *line, char comment) {
    ev_cell lead = ev_shape_lead(line);
    if (line->filled > 1 && ev_cell_is_value(lead)) {
        return false;
    }
    size_t expected = ev_min_size(lines->used, EV_SHAPE_CELLS);
    bool unnamed_index = line->seen > 0 && line->cells[0].size == 0 && line->filled + 1 >= expected;
    return !fits(lines, line) || ev_is_comment_like(line->line, comment) ||
           (lead.size > 0 && lead.text[lead.size - 1] == ':') ||
           (2 * line->filled <= expected && !unnamed_index);
}

/* Whether a line that may be a title is rather the top of the table, which would otherwise start
 * with the line under it. */
static bool belongs(const sample *lines, const ev_shape *line, ev_header_guess under,
                    char comment) {
    if (ev_is_comment_like(line->line, comment)) {
        /* NumPy writes the header as a comment. */
        size_t mark = lines->text.delimiter == ' ' && line->seen > 0 && line->cells[0].size == 1;
        return line->count - mark == lines->width && 2 * line->filled > line->seen &&
               under != EV_HEADER_CERTAIN && !line[1].after_gap;
    }
    bool lone = line->filled <= 1 && (line->count != lines->width || lines->used > 2);
    return under != EV_HEADER_CERTAIN && !(line[1].after_gap && (lone || !fits(lines, line))) &&
           !(lone && under != EV_HEADER_ABSENT);
}

static bool find_top(const sample *lines, char comment, size_t *top, ev_error *error) {
    *top = 0;
    while (*top < lines->count && may_be_title(lines, &lines->lines[*top], comment)) {
        ++*top;
    }
    /* Rows that are mostly empty, or text that is no table: only comments are skipped. */
    if (*top > lines->last || 2 * lines->votes <= lines->count - *top) {
        *top = lines->count > 1 && ev_is_comment_like(lines->lines[0].line, comment) &&
               (lines->lines[0].count != lines->lines[1].count || lines->lines[0].count == 1) &&
               lines->count > 2;
        return true;
    }
    if (*top == 0) {
        return true;
    }
    ev_scanner table = lines->text;
    table.at = lines->lines[*top].line.text;
    size_t width = ev_min_size(lines->used, EV_SHAPE_CELLS);
    ev_cell cells[EV_SHAPE_CELLS];
    ev_header_guess guess = EV_HEADER_ABSENT;
    if (!ev_guess_header(table, cells, width, &(ev_notation){.decimal = '.'}, &guess, error)) {
        return false;
    }
    while (*top > 0 && belongs(lines, &lines->lines[*top - 1], guess, comment)) {
        guess = ev_is_comment_like(lines->lines[--*top].line, comment) ? EV_HEADER_CERTAIN : guess;
    }
    return true;
}

static bool has_row_names(const sample *lines, size_t top) {
    const ev_shape *header = &lines->lines[top];
    if (header->count + 1 != lines->width || lines->used != lines->width ||
        lines->first != top + 1) {
        return false;
    }
    const ev_shape *row = header + 1;
    bool quoted = header->line.text[0] == '"' && row->line.text[0] == '"';
    return quoted || (header->count > 1 && lines->count > top + 2 && row[1].seen > 0 &&
                      ev_cell_is(row[0].cells[0], "1") && ev_cell_is(row[1].cells[0], "2") &&
                      lines->lines[lines->last].cells[0].size > 0 && ev_shape_values(header) == 0 &&
                      lines->text.delimiter != ',');
}

static void measure(const sample *lines, size_t top, char comment, ev_layout *layout) {
    const ev_shape *header = &lines->lines[top];
    layout->start = header->line.text;
    layout->row_names = has_row_names(lines, top);
    layout->width = header->count + layout->row_names;
    if (ev_is_comment_like(header->line, comment) && lines->text.delimiter == ' ' &&
        header->count == lines->width + 1) {
        layout->width = lines->width;
    }
    /* The header and the rows may end in different numbers of separators. */
    const ev_shape *row = top + 1 < lines->count ? header + 1 : header;
    size_t width = lines->votes > 1 ? lines->width : row->count;
    size_t used = lines->votes > 1 ? lines->used : row->used;
    if (header->count > 0 && width > layout->width && used <= layout->width) {
        layout->trailing = width - layout->width;
    } else if (width > 0 && width < header->count && header->used <= width) {
        layout->width = width;
    }
    size_t values = 0;
    for (size_t i = top + 1; i < lines->count; i++) {
        const ev_shape *line = &lines->lines[i];
        values += line->seen > 0 && ev_cell_is_value(line->cells[0]);
        layout->totals_inside |= i < lines->last && ev_shape_is_total(line) && line[1].filled > 1 &&
                                 line[1].count == lines->width && !line[1].after_gap;
    }
    layout->first_column_of_values = 2 * values >= lines->count - top;
    for (size_t i = 0; i < top; i++) {
        layout->titled |= !comment || lines->lines[i].line.text[0] != comment;
    }
}

bool ev_guess_layout(ev_scanner text, const ev_layout_request *request, ev_layout *layout,
                     ev_error *error) {
    sample *lines = malloc(sizeof *lines); /* too large to clear for a one-row prediction */
    if (!lines) {
        return EV_OUT_OF_MEMORY(error);
    }
    *layout = (ev_layout){.delimiter = request->delimiter, .start = text.at};
    if (!request->delimiter) {
        choose_delimiter(text, request, lines, layout);
    }
    take_sample(text, layout->delimiter, request, lines);
    if (layout->rival && is_only_in_values(lines, layout->rival)) {
        layout->rival = 0;
    }
    size_t top = 0;
    bool ok =
        !request->titles || lines->count == 0 || find_top(lines, request->comment, &top, error);
    if (ok && lines->count > 0) {
        measure(lines, top, request->comment, layout);
    }
    free(lines);
    return ok;
}
