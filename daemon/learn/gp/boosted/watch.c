/* The learning curve. Nothing here feeds back into the fit. */
#include "learn/gp/boosted/fit.h"

/* The rows are shuffled, so the first few batches are a sample. */
enum { TRAINING_BATCHES = 4 };

static double per_row(double total, const ev_measures *measures) {
    return measures->weight > 0 ? total / measures->weight : NAN;
}

bool ev_boost_report_round(const ev_boost_fit *fit, const ev_measures *held_out, ev_error *error) {
    ev_curve_watcher watcher = fit->training->watcher;
    if (!watcher.report) {
        return true;
    }
    const ev_path *path = &fit->paths[0];
    ev_boost_rows sample = path->rows;
    sample.batches = ev_min_size(sample.batches, TRAINING_BATCHES);
    sample.count = sample.batches * EV_BATCH_ROWS;
    ev_measures fitted = {0};
    if (!ev_path_measure(path, &sample, &fitted, error)) {
        return false;
    }
    ev_curve_point point = {.metric = "brier",
                            .axis = "terms",
                            .step = path->sum.count,
                            .train = per_row(fitted.loss, &fitted),
                            .validation = per_row(held_out->loss, held_out)};
    if (fit->objective.class_count > 0) {
        ev_curve_report(watcher, point);
        point.metric = "accuracy";
        point.train = per_row(fitted.hits, &fitted);
        point.validation = per_row(held_out->hits, held_out);
    } else {
        point.metric = "rmse";
        point.train = sqrt(point.train) * fit->objective.target_spread;
        point.validation = sqrt(point.validation) * fit->objective.target_spread;
    }
    ev_curve_report(watcher, point);
    return true;
}
