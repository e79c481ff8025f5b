#include "learn/output_layout.h"

static ev_output_list list_outputs(const ev_model *model) {
    switch (model->signature.task) {
    case EV_CLASSIFICATION:
        return (ev_output_list){{{EV_OUTPUT_CLASSES, .count = model->signature.class_count}}};
    case EV_REGRESSION:
        return (ev_output_list){{{EV_OUTPUT_NUMBER, 1, "predictions", "prediction", NULL}}};
    default:
        return model->method->list_outputs(model->fitted);
    }
}

static void add(ev_output_layout *layout, ev_output part) {
    layout->starts[layout->part_count] = layout->width;
    layout->parts[layout->part_count++] = part;
    layout->width += part.count;
}

ev_output_layout ev_lay_out_outputs(const ev_model *model) {
    ev_output_list listed = list_outputs(model);
    ev_output_layout layout = {0};
    for (size_t i = 0; i < EV_MAX_OUTPUTS && listed.parts[i].count > 0; i++) {
        ev_output part = listed.parts[i];
        if (part.kind == EV_OUTPUT_CLASSES) {
            layout.class_count = part.count;
            add(&layout, (ev_output){EV_OUTPUT_DECISION, 0, "predictions", "prediction", NULL});
            part = (ev_output){EV_OUTPUT_CLASSES, part.count, "probabilities", "p_", NULL};
        }
        add(&layout, part);
    }
    return layout;
}
