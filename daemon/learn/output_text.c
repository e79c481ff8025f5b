#include "learn/output_text.h"

#include "learn/text.h"

void ev_write_output_names(const ev_prediction *prediction, size_t part, ev_buffer *out) {
    const ev_output *output = &prediction->layout.parts[part];
    const ev_signature *signature = &prediction->model->signature;
    if (output->kind == EV_OUTPUT_DECISION || output->kind == EV_OUTPUT_NUMBER) {
        ev_write_text(out, output->column);
        return;
    }
    for (size_t i = 0; i < output->count; i++) {
        ev_buffer_append(out, ",", i > 0);
        if (output->kind == EV_OUTPUT_NUMBERS) {
            ev_buffer_printf(out, "%s%zu", output->column, i + 1);
        } else {
            ev_write_csv_cell(out, output->column,
                              output->kind == EV_OUTPUT_CLASSES ? signature->classes[i]
                                                                : signature->inputs[i].name);
        }
    }
}

static void write_string(const char *text, ev_format format, ev_buffer *out) {
    if (format == EV_FORMAT_CSV) {
        ev_write_csv_cell(out, "", text);
    } else {
        ev_write_json_string(out, text);
    }
}

static void write_cell(const ev_field *field, double value, ev_format format, ev_buffer *out) {
    bool is_json = format == EV_FORMAT_JSON;
    bool is_level = value >= 0 && value < (double)field->level_count;
    if (isnan(value) || (field->type == EV_CATEGORY && !is_level)) {
        ev_write_text(out, is_json ? "null" : "");
    } else if (field->type == EV_CATEGORY) {
        write_string(field->levels[(size_t)value], format, out);
    } else if (field->style.date) {
        ev_buffer_append(out, "\"", is_json);
        ev_write_date(out, value);
        ev_buffer_append(out, "\"", is_json);
    } else {
        ev_write_number(out, value);
    }
}

/* CSV has the whole row, and JSON only the cells that were missing. */
static void write_filled(const ev_prediction *prediction, size_t row, const double *fills,
                         ev_format format, ev_buffer *out) {
    const ev_column *columns = prediction->rows.examples->inputs->columns;
    bool is_json = format == EV_FORMAT_JSON;
    ev_buffer_append(out, "{", is_json);
    for (size_t i = 0, written = 0; i < prediction->model->signature.input_count; i++) {
        const ev_column *column = &columns[i];
        bool missing = ev_cell_is_missing(column, row);
        if (is_json && !missing) {
            continue;
        }
        ev_buffer_append(out, ",", written++ > 0);
        if (is_json) {
            ev_write_json_string(out, column->field.name);
            ev_write_text(out, ":");
        }
        double given = column->field.type == EV_NUMBER ? column->numbers[row] : column->codes[row];
        write_cell(&column->field, missing ? fills[i] : given, format, out);
    }
    ev_buffer_append(out, "}", is_json);
}

void ev_write_output(const ev_prediction *prediction, size_t part, size_t row, ev_format format,
                     ev_buffer *out) {
    const ev_output_layout *layout = &prediction->layout;
    const ev_output *output = &layout->parts[part];
    const double *values = prediction->outputs + row * layout->width + layout->starts[part];
    if (output->kind == EV_OUTPUT_DECISION) {
        size_t chosen = ev_rule_decide(&prediction->rule, values);
        write_string(prediction->model->signature.classes[chosen], format, out);
    } else if (output->kind == EV_OUTPUT_FILLED) {
        write_filled(prediction, row, values, format, out);
    } else {
        bool is_list = format == EV_FORMAT_JSON && output->kind != EV_OUTPUT_NUMBER;
        ev_buffer_append(out, "[", is_list);
        for (size_t i = 0; i < output->count; i++) {
            ev_buffer_append(out, ",", i > 0);
            ev_write_number(out, values[i]);
        }
        ev_buffer_append(out, "]", is_list);
    }
}
