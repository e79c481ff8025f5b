#include "learn/sparse_grid/scaling.h"

#include "evolvd/json.h"
#include "learn/sparse_grid/axes.h"

#include <stdlib.h>
#include <string.h>

const char *const ev_scaling_names[] = {[EV_SCALING_QUANTILE] = "quantile",
                                        [EV_SCALING_MIN_MAX] = "min_max",
                                        [EV_SCALING_NONE] = "none",
                                        NULL};

const char *const ev_axis_kind_names[] = {
    [EV_AXIS_NUMBER] = "number", [EV_AXIS_MISSING] = "missing", [EV_AXIS_LEVELS] = "levels", NULL};

bool ev_add_axis(ev_buffer *axes, ev_axis axis, ev_error *error) {
    bool has_knots = axis.kind == EV_AXIS_NUMBER;
    axis.knots = has_knots ? ev_duplicate(axis.knots, axis.count, sizeof(double), error) : NULL;
    axis.places = ev_duplicate(axis.places, axis.count, sizeof(double), error);
    if (axis.places && (axis.knots || !has_knots)) {
        EV_BUFFER_PUT(axes, axis);
        if (ev_buffer_check(axes, error)) {
            return true;
        }
    }
    free(axis.knots);
    free(axis.places);
    return false;
}

static void clear(ev_scaling *scaling) {
    for (size_t i = 0; i < scaling->dimensions; i++) {
        free(scaling->axes[i].knots);
        free(scaling->axes[i].places);
    }
    free(scaling->axes);
}

void ev_scaling_free(ev_scaling *scaling) {
    if (scaling) {
        clear(scaling);
        free(scaling);
    }
}

/* Takes over the axes, and frees them unless `ok`. */
static ev_scaling *scaling_of(const ev_buffer *axes, bool ok, ev_error *error) {
    ev_scaling made = {axes->size / sizeof(ev_axis), (void *)axes->data};
    ev_scaling *scaling = ok ? ev_duplicate(&made, 1, sizeof made, error) : NULL;
    if (!scaling) {
        clear(&made);
    }
    return scaling;
}

/* For a table in which nothing varies, since a grid needs a dimension. */
static bool add_flat_axis(const ev_field *field, ev_buffer *axes, ev_error *error) {
    bool of_levels = field->type == EV_CATEGORY;
    ev_axis axis = {.kind = of_levels ? EV_AXIS_LEVELS : EV_AXIS_MISSING,
                    .count = of_levels ? field->level_count : 1,
                    .missing = 0.5,
                    .unseen = 0.5};
    axis.places = EV_NEW(double, axis.count, error);
    for (size_t i = 0; axis.places && i < axis.count; i++) {
        axis.places[i] = 0.5;
    }
    bool ok = axis.places && ev_add_axis(axes, axis, error);
    free(axis.places);
    return ok;
}

ev_scaling *ev_scaling_fit(const ev_signature *signature, const ev_examples *examples,
                           ev_scaling_kind kind, ev_error *error) {
    ev_buffer axes = {0};
    bool ok = true;
    for (size_t column = 0; ok && column < signature->input_count; column++) {
        ok = signature->inputs[column].type == EV_NUMBER
                 ? ev_add_number_axes(examples->inputs, column, kind, &axes, error)
                 : ev_add_level_axes(signature, examples, column, &axes, error);
    }
    ok = ok && (axes.size > 0 || add_flat_axis(&signature->inputs[0], &axes, error));
    return scaling_of(&axes, ok, error);
}

ev_scaling *ev_scaling_copy(const ev_scaling *scaling, ev_error *error) {
    ev_buffer axes = {0};
    bool ok = true;
    for (size_t i = 0; ok && i < scaling->dimensions; i++) {
        ok = ev_add_axis(&axes, scaling->axes[i], error);
    }
    return scaling_of(&axes, ok, error);
}

/* Halves, whose differences cannot overflow. */
double ev_axis_place(const ev_axis *axis, double number) {
    if (isnan(number)) {
        return axis->missing;
    }
    if (axis->kind == EV_AXIS_MISSING || number <= axis->knots[0]) {
        return axis->places[0];
    }
    if (number >= axis->knots[axis->count - 1]) {
        return axis->places[axis->count - 1];
    }
    size_t at = 0;
    for (size_t count = axis->count; count > 1; count -= count / 2) {
        at += axis->knots[at + count / 2] <= number ? count / 2 : 0;
    }
    double span = axis->knots[at + 1] / 2 - axis->knots[at] / 2;
    double share = span > 0 ? (number / 2 - axis->knots[at] / 2) / span : 0;
    return axis->places[at] + share * (axis->places[at + 1] - axis->places[at]);
}

static double place_of_level(const ev_axis *axis, int32_t code) {
    return code < 0                     ? axis->missing
           : (size_t)code < axis->count ? axis->places[code]
                                        : axis->unseen;
}

void ev_scaling_apply(const ev_scaling *scaling, const ev_table *table, size_t first, size_t count,
                      float *values, size_t stride) {
    for (size_t dimension = 0; dimension < scaling->dimensions; dimension++) {
        const ev_axis *axis = &scaling->axes[dimension];
        const ev_column *column = &table->columns[axis->column];
        for (size_t i = 0; i < count; i++) {
            values[dimension * stride + i] =
                (float)(axis->kind == EV_AXIS_LEVELS
                            ? place_of_level(axis, column->codes[first + i])
                            : ev_axis_place(axis, column->numbers[first + i]));
        }
    }
}

float *ev_scaling_coordinates(const ev_scaling *scaling, const ev_table *table, ev_error *error) {
    float *values = ev_allocate(table->rows, scaling->dimensions * sizeof *values, error);
    if (values) {
        ev_scaling_apply(scaling, table, 0, table->rows, values, table->rows);
    }
    return values;
}

static json_t *axis_to_json(const ev_axis *axis, ev_error *error) {
    json_t *saved = ev_json_checked(json_pack("{sI ss so sf}", "column", (json_int_t)axis->column,
                                              "kind", ev_axis_kind_names[axis->kind], "places",
                                              ev_json_numbers(axis->places, axis->count), "missing",
                                              axis->missing),
                                    error);
    bool ok = saved &&
              (axis->kind != EV_AXIS_NUMBER ||
               ev_json_set(saved, "knots", ev_json_numbers(axis->knots, axis->count), error)) &&
              (axis->kind != EV_AXIS_LEVELS ||
               ev_json_set(saved, "unseen", json_real(axis->unseen), error));
    return ev_json_if(ok, saved);
}

json_t *ev_scaling_to_json(const ev_scaling *scaling, ev_error *error) {
    json_t *axes = ev_json_checked(json_array(), error);
    bool ok = axes != NULL;
    for (size_t i = 0; ok && i < scaling->dimensions; i++) {
        json_t *axis = axis_to_json(&scaling->axes[i], error);
        ok = axis && ev_json_push(axes, axis, error);
    }
    return ev_json_if(ok, axes);
}

static bool read_place(const json_t *saved, double *place) {
    *place = json_number_value(saved);
    return json_is_number(saved) && *place >= 0 && *place <= 1;
}

/* Each of these gives NULL, or what the axis lacks. */
static const char *read_outline(const json_t *saved, const ev_signature *signature, ev_axis *axis) {
    const json_t *column = json_object_get(saved, "column");
    axis->column = (size_t)json_integer_value(column);
    if (!json_is_integer(column) || axis->column >= signature->input_count) {
        return "a column, by its place among the model's";
    }
    const char *kind = ev_member_text(saved, "kind");
    while (kind && ev_axis_kind_names[axis->kind] &&
           strcmp(kind, ev_axis_kind_names[axis->kind]) != 0) {
        axis->kind++;
    }
    const ev_field *field = &signature->inputs[axis->column];
    if (!kind || !ev_axis_kind_names[axis->kind] ||
        (axis->kind == EV_AXIS_LEVELS) != (field->type == EV_CATEGORY)) {
        return "the kind levels for a category, or else number or missing";
    }
    size_t knots = json_array_size(json_object_get(saved, "knots"));
    size_t wanted = axis->kind == EV_AXIS_LEVELS   ? field->level_count
                    : axis->kind == EV_AXIS_NUMBER ? ev_max_size(knots, 1)
                                                   : 1;
    axis->count = json_array_size(json_object_get(saved, "places"));
    return axis->count == wanted ? NULL : "one place for each knot or level";
}

static const char *read_places(const json_t *saved, ev_axis *axis) {
    bool ok = read_place(json_object_get(saved, "missing"), &axis->missing) &&
              (axis->kind != EV_AXIS_LEVELS ||
               read_place(json_object_get(saved, "unseen"), &axis->unseen));
    for (size_t i = 0; ok && i < axis->count; i++) {
        ok = read_place(json_array_get(json_object_get(saved, "places"), i), &axis->places[i]);
    }
    if (!ok) {
        return "places between 0 and 1, also for missing cells and unseen levels";
    }
    for (size_t i = 0; ok && axis->kind == EV_AXIS_NUMBER && i < axis->count; i++) {
        const json_t *knot = json_array_get(json_object_get(saved, "knots"), i);
        axis->knots[i] = json_number_value(knot);
        ok = json_is_number(knot) && (i == 0 || axis->knots[i - 1] < axis->knots[i]);
    }
    return ok ? NULL : "knots that are rising numbers";
}

static bool read_axis(const json_t *saved, size_t index, const ev_signature *signature,
                      ev_buffer *axes, ev_error *error) {
    ev_axis axis = {0};
    const char *lack = read_outline(saved, signature, &axis);
    axis.places = EV_NEW(double, 2 * axis.count, error);
    if (!axis.places) {
        return false;
    }
    axis.knots = axis.places + axis.count;
    lack = lack ? lack : read_places(saved, &axis);
    bool ok = lack ? EV_FAIL(error, EV_ERR_DAMAGED, "axes[%zu] needs %s", index, lack)
                   : ev_add_axis(axes, axis, error);
    free(axis.places);
    return ok;
}

ev_scaling *ev_scaling_from_json(const json_t *axes, const ev_signature *signature,
                                 ev_error *error) {
    ev_buffer read = {0};
    bool ok = json_array_size(axes) > 0 ||
              EV_FAIL(error, EV_ERR_DAMAGED, "a sparse grid needs a list of axes");
    for (size_t i = 0; ok && i < json_array_size(axes); i++) {
        ok = read_axis(json_array_get(axes, i), i, signature, &read, error);
    }
    return scaling_of(&read, ok, error);
}
