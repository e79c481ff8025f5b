#include "learn/export/sql_layers.h"

#include "evolvd/text.h"

#include <stdlib.h>

/* The first is SQLite's own limit. It recurses for each layer, on a stack that may be small. */
enum { MOST_COLUMNS = 2000, MOST_LAYERS = 1000 };

typedef struct column {
    size_t text_end;
    size_t layer;
    size_t last_use; /* a layer */
} column;

void ev_layers_use(ev_layers *layers, size_t index) {
    ev_buffer_printf(&layers->text, "c%zu", index);
    EV_BUFFER_PUT(&layers->used, index);
}

size_t ev_layers_end_column(ev_layers *layers) {
    column *all = (void *)layers->columns.data;
    const size_t *used = (const void *)layers->used.data;
    size_t use_count = layers->columns.failed ? 0 : layers->used.size / sizeof *used;
    column added = {.text_end = layers->text.size, .layer = layers->earliest};
    for (size_t i = 0; i < use_count; i++) {
        added.layer = ev_max_size(added.layer, all[used[i]].layer + 1);
    }
    for (size_t i = 0; i < use_count; i++) {
        all[used[i]].last_use = ev_max_size(all[used[i]].last_use, added.layer);
    }
    layers->used.size = 0;
    layers->top = ev_max_size(layers->top, added.layer);
    EV_BUFFER_PUT(&layers->columns, added);
    return layers->count++;
}

static void write_expression(const ev_layers *layers, size_t index, ev_buffer *out) {
    const column *all = (const void *)layers->columns.data;
    size_t start = index ? all[index - 1].text_end : 0;
    ev_buffer_append(out, layers->text.data + start, all[index].text_end - start);
}

/* Returns its number of columns. */
static size_t write_layer(const ev_layers *layers, size_t layer, ev_buffer *out) {
    const column *all = (const void *)layers->columns.data;
    size_t width = 0;
    ev_buffer_printf(out, ",\nlayer_%zu AS (SELECT", layer);
    for (size_t i = 0; i < layers->count; i++) {
        if (all[i].layer < layer && all[i].last_use > layer) {
            ev_buffer_printf(out, "%s c%zu", width++ ? "," : "", i);
        }
    }
    for (size_t i = 0; i < layers->count; i++) {
        if (all[i].layer == layer) {
            ev_write_text(out, width++ ? ",\n  " : "\n  ");
            write_expression(layers, i, out);
            ev_buffer_printf(out, " AS c%zu", i);
        }
    }
    if (layer == 0) {
        ev_write_text(out, "\n  FROM input");
    } else {
        ev_buffer_printf(out, "\n  FROM layer_%zu", layer - 1);
    }
    /* The OFFSET stops SQLite from merging layers, which would copy a column into each use. */
    ev_write_text(out, " LIMIT -1 OFFSET 0)");
    return width;
}

static bool refuse(const char *what, int limit, ev_error *error) {
    (void)EV_FAIL_FIELD(error, "format", "as SQL, this model would need more than %d %s", limit,
                        what);
    ev_error_hint(error, "export a smaller version of it, or another format");
    return false;
}

bool ev_layers_write(ev_layers *layers, ev_buffer *out, ev_error *error) {
    size_t last = layers->top;
    layers->earliest = last + 1;
    size_t results = ev_layers_end_column(layers);
    if (!ev_buffer_check(&layers->text, error) || !ev_buffer_check(&layers->columns, error) ||
        !ev_buffer_check(&layers->used, error)) {
        return false;
    }
    if (last >= MOST_LAYERS) {
        return refuse("nested queries", MOST_LAYERS, error);
    }
    for (size_t layer = 0; layer <= last; layer++) {
        if (write_layer(layers, layer, out) > MOST_COLUMNS) {
            return refuse("columns at once", MOST_COLUMNS, error);
        }
    }
    ev_write_text(out, "\nSELECT\n  ");
    write_expression(layers, results, out);
    ev_buffer_printf(out, "\nFROM layer_%zu\n", last);
    return true;
}

void ev_layers_free(ev_layers *layers) {
    ev_buffer_free(&layers->text);
    ev_buffer_free(&layers->columns);
    ev_buffer_free(&layers->used);
}
