#include "shape.h"

#include "numerals.h"

bool ev_next_shape(ev_scanner *scanner, ev_shape *shape) {
    const char *before = scanner->at;
    ev_scan_result result = ev_scan_record(scanner, shape->cells, EV_SHAPE_CELLS, &shape->count);
    if (result == EV_SCAN_END) {
        return false;
    }
    if (result != EV_SCAN_RECORD) {
        scanner->at = ev_find_line_end(scanner->record, scanner->end);
        shape->count = 0;
    }
    shape->line =
        (ev_cell){.text = scanner->record, .size = (size_t)(scanner->at - scanner->record)};
    shape->after_gap = ev_after_lines(before, scanner->end, 2) <= scanner->record;
    shape->seen = ev_min_size(shape->count, EV_SHAPE_CELLS);
    shape->used = shape->count - ev_min_size(ev_trailing_separators(scanner), shape->count);
    shape->filled = 0;
    for (size_t i = 0; i < shape->seen; i++) {
        shape->filled += shape->cells[i].size > 0;
    }
    return true;
}

ev_cell ev_shape_lead(const ev_shape *shape) {
    for (size_t i = 0; i < shape->seen; i++) {
        if (shape->cells[i].size > 0) {
            return shape->cells[i];
        }
    }
    return ev_cell_of("");
}

size_t ev_shape_values(const ev_shape *shape) {
    size_t values = 0;
    for (size_t i = 0; i < shape->seen; i++) {
        values += ev_cell_is_value(shape->cells[i]);
    }
    return values;
}

bool ev_shape_is_total(const ev_shape *shape) {
    static const char *const labels[] = {"total",  "totals", "grand total",
                                         "sum",    "summe",  "gesamt",
                                         "totale", "totaal", "total g\u00e9n\u00e9ral"};
    ev_cell label = ev_shape_lead(shape);
    label.size -= label.size > 0 && label.text[label.size - 1] == ':';
    for (size_t i = 0; i < EV_COUNT_OF(labels); i++) {
        if (ev_cell_is_any_case(label, labels[i])) {
            return shape->filled > 1 && ev_shape_values(shape) == shape->filled - 1;
        }
    }
    return false;
}
