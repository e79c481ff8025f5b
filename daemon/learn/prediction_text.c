/* A prediction's text is a run of sections, each with an opening, an item for every row, and a
 * closing. CSV is one section; JSON has one for each of its arrays. */
#include "learn/predicted.h"

#include "evolvd/json.h"
#include "learn/output_text.h"
#include "learn/text.h"

enum { BLOCKS_PER_PIECE = 16, VALUES_PER_BLOCK = 8192, EXPLANATIONS_PER_BLOCK = 4 };

typedef enum section_kind { CSV_LINES, OUTPUT, KEPT, EXPLANATIONS, TRAILER } section_kind;

typedef struct section {
    const ev_prediction *prediction;
    section_kind kind;
    size_t part; /* which of the outputs */
    size_t kept; /* which kept column */
    size_t first_row;
    size_t end_row;
    size_t block_rows;
} section;

static section section_at(const ev_prediction *prediction, const ev_prediction_cursor *cursor) {
    section at = {.prediction = prediction, .kind = CSV_LINES, .first_row = cursor->row};
    size_t before_kept = prediction->layout.part_count;
    size_t after_kept = before_kept + prediction->kept_count;
    if (cursor->format == EV_FORMAT_CSV) {
        return at;
    }
    if (cursor->section < before_kept) {
        at.kind = OUTPUT;
        at.part = cursor->section;
    } else if (cursor->section < after_kept) {
        at.kind = KEPT;
        at.kept = cursor->section - before_kept;
    } else {
        at.kind = prediction->explain && cursor->section == after_kept ? EXPLANATIONS : TRAILER;
    }
    return at;
}

static const ev_column *kept_column(const ev_prediction *prediction, size_t index) {
    return &prediction->rows.examples->inputs
                ->columns[prediction->model->signature.input_count + index];
}

/* NULL if the cell was empty. */
static const char *kept_cell(const ev_prediction *prediction, size_t index, size_t row) {
    const ev_column *column = kept_column(prediction, index);
    return column->codes[row] < 0 ? NULL : column->field.levels[column->codes[row]];
}

static bool write_explanation(const ev_prediction *prediction, size_t row, ev_buffer *out,
                              ev_error *error) {
    const ev_model *model = prediction->model;
    json_t *explanation =
        model->method->explain(model->fitted, prediction->rows.examples->inputs, row, error);
    if (!explanation) {
        return false;
    }
    ev_json_write(explanation, out);
    json_decref(explanation);
    return ev_buffer_check(out, error);
}

static void write_csv_header(const ev_prediction *prediction, ev_buffer *out) {
    for (size_t i = 0; i < prediction->kept_count; i++) {
        ev_write_csv_cell(out, "", kept_column(prediction, i)->field.name);
        ev_write_text(out, ",");
    }
    for (size_t part = 0; part < prediction->layout.part_count; part++) {
        ev_buffer_append(out, ",", part > 0);
        ev_write_output_names(prediction, part, out);
    }
    ev_write_text(out, prediction->explain ? ",explanation\n" : "\n");
}

static bool write_csv_line(const ev_prediction *prediction, size_t row, ev_buffer *out,
                           ev_error *error) {
    for (size_t i = 0; i < prediction->kept_count; i++) {
        const char *cell = kept_cell(prediction, i, row);
        ev_write_csv_cell(out, "", cell ? cell : "");
        ev_write_text(out, ",");
    }
    for (size_t part = 0; part < prediction->layout.part_count; part++) {
        ev_buffer_append(out, ",", part > 0);
        ev_write_output(prediction, part, row, EV_FORMAT_CSV, out);
    }
    ev_buffer explanation = {0};
    bool ok = !prediction->explain || write_explanation(prediction, row, &explanation, error);
    if (ok && explanation.data) {
        ev_write_text(out, ",");
        ev_write_csv_cell(out, "", explanation.data);
    }
    ev_buffer_free(&explanation);
    ev_write_text(out, "\n");
    return ok;
}

static bool write_item(const section *at, size_t row, ev_buffer *out, ev_error *error) {
    const ev_prediction *prediction = at->prediction;
    if (at->kind == CSV_LINES) {
        return write_csv_line(prediction, row, out, error);
    }
    ev_buffer_append(out, ",", row > 0);
    if (at->kind == EXPLANATIONS) {
        return write_explanation(prediction, row, out, error);
    }
    if (at->kind == OUTPUT) {
        ev_write_output(prediction, at->part, row, EV_FORMAT_JSON, out);
        return true;
    }
    const char *cell = kept_cell(prediction, at->kept, row);
    if (cell) {
        ev_write_json_string(out, cell);
    } else {
        ev_write_text(out, "null");
    }
    return true;
}

static bool write_block(const void *context, size_t index, ev_buffer *out, ev_error *error) {
    const section *at = context;
    size_t first = at->first_row + index * at->block_rows;
    bool ok = true;
    for (size_t row = first; ok && row < ev_min_size(first + at->block_rows, at->end_row); row++) {
        ok = write_item(at, row, out, error);
    }
    return ok;
}

static void write_trailer(const json_t *result, ev_buffer *out) {
    const char *key = NULL;
    json_t *value = NULL;
    json_object_foreach((json_t *)result, key, value) {
        ev_buffer_printf(out, ",\"%s\":", key);
        ev_json_write(value, out);
    }
    ev_write_text(out, "}\n");
}

static void write_opening(const section *at, ev_buffer *out) {
    const ev_prediction *prediction = at->prediction;
    switch (at->kind) {
    case CSV_LINES:
        write_csv_header(prediction, out);
        break;
    case OUTPUT:
        if (at->part == 0) {
            ev_write_text(out, "{\"classes\":");
            ev_json_write(json_object_get(prediction->model->description, "classes"), out);
        }
        ev_buffer_printf(out, ",\"%s\":[", prediction->layout.parts[at->part].member);
        break;
    case KEPT:
        ev_write_text(out, at->kept ? "," : ",\"kept\":{");
        ev_write_json_string(out, kept_column(prediction, at->kept)->field.name);
        ev_write_text(out, ":[");
        break;
    case EXPLANATIONS:
        ev_write_text(out, ",\"explanations\":[");
        break;
    case TRAILER:
        write_trailer(prediction->result, out);
        break;
    }
}

static size_t rows_per_block(const section *at) {
    const ev_prediction *prediction = at->prediction;
    if (at->kind == EXPLANATIONS || (at->kind == CSV_LINES && prediction->explain)) {
        return EXPLANATIONS_PER_BLOCK;
    }
    size_t values = prediction->layout.width + prediction->kept_count;
    return ev_max_size(VALUES_PER_BLOCK / ev_max_size(values, 1), 1);
}

bool ev_prediction_write(const ev_prediction *prediction, ev_prediction_cursor *cursor,
                         ev_buffer *out, ev_error *error) {
    section at = section_at(prediction, cursor);
    size_t rows = at.kind == TRAILER ? 0 : prediction->rows.examples->inputs->rows;
    if (cursor->row == 0) {
        write_opening(&at, out);
    }
    at.block_rows = rows_per_block(&at);
    at.end_row = ev_min_size(at.first_row + BLOCKS_PER_PIECE * at.block_rows, rows);
    size_t blocks = (at.end_row - at.first_row + at.block_rows - 1) / at.block_rows;
    if (!ev_write_pieces(out, blocks, write_block, &at, error)) {
        return false;
    }
    cursor->row = at.end_row;
    if (cursor->row == rows) {
        cursor->done = at.kind == CSV_LINES || at.kind == TRAILER;
        cursor->section++;
        cursor->row = 0;
        if (!cursor->done) {
            ev_write_text(out,
                          at.kind == KEPT && at.kept + 1 == prediction->kept_count ? "]}" : "]");
        }
    }
    return ev_buffer_check(out, error);
}
