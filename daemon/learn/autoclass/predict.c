#include "learn/autoclass/predict.h"

#include "learn/autoclass/outliers.h"

#include <stdlib.h>
#include <string.h>

/* In ranges of the training rows. Beyond it, squares could overflow. */
static const double farthest = 1e6;
static const double least_log_likelihood = -1e100;

/* One class's single real. A known cell's log-likelihood is peak - steepness (x - mean)^2. */
typedef struct bell {
    double mean, steepness, peak, missing;
} bell;

/* The mean log-likelihood of a column's cells, as the model itself would draw them. */
typedef struct usual {
    double known, missing;
} usual;

typedef struct ev_class_tables {
    size_t classes;
    double *log_shares;
    bell *bells;        /* [single][class] */
    double *log_levels; /* [statistic][class], for those of discretes */
    double *whiteners;  /* [class][statistic], where a block's sums start */
    usual *usuals;      /* by input; 0 in a block, where it depends on the other cells */
    double usual_log_share;
} class_tables;

static void tabulate_real(const ev_class_model *model, size_t real) {
    const class_tables *tables = model->tables;
    const ev_class_real *term = &model->terms->reals[real];
    usual sums = {0};
    usual shares = {0};
    for (size_t j = 0; j < tables->classes; j++) {
        ev_normal fit = ev_class_normal(model, ev_class_sums(model, 0, j), real);
        double gaps = 1 - fit.known_share;
        bell made = {fit.mean, 0.5 / fit.variance,
                     log(term->error * fit.known_share) - (EV_LOG_TWO_PI + log(fit.variance)) / 2,
                     gaps > 0 ? log(gaps) : 0};
        tables->bells[real * tables->classes + j] = made;
        double share = exp(tables->log_shares[j]);
        shares.known += share * fit.known_share;
        sums.known += share * fit.known_share * (made.peak - 0.5);
        shares.missing += share * gaps;
        sums.missing += share * gaps * made.missing;
    }
    tables->usuals[term->input] =
        (usual){sums.known / shares.known, shares.missing > 0 ? sums.missing / shares.missing : 0};
}

static void tabulate_discrete(const ev_class_model *model, size_t discrete) {
    const class_tables *tables = model->tables;
    const ev_class_discrete *term = &model->terms->discretes[discrete];
    double *logs = tables->log_levels + model->discrete_starts[discrete] * tables->classes;
    double sums[2] = {0};
    double shares[2] = {0};
    for (size_t j = 0; j < tables->classes; j++) {
        double class_share = exp(tables->log_shares[j]);
        for (size_t code = 0; code < term->level_count; code++) {
            double share = ev_class_level_share(model, ev_class_sums(model, 0, j), discrete, code);
            bool missing = code == ev_class_value_count(term);
            logs[code * tables->classes + j] = log(share);
            shares[missing] += class_share * share;
            sums[missing] += class_share * share * log(share);
        }
    }
    tables->usuals[term->input] =
        (usual){sums[0] / shares[0], term->has_missing ? sums[1] / shares[1] : 0};
}

static double *whitener_of(const ev_class_model *model, size_t block, size_t index) {
    return model->tables->whiteners + index * model->width + model->block_starts[block];
}

/* Of the block's `i`th cell, where it is what those before it suggest. */
static double peak_in_block(const ev_class_real *real, const double *whitener, size_t i) {
    return log(real->error * whitener[ev_triangle(i) + i]) - EV_LOG_TWO_PI / 2;
}

static bool tabulate_block(const ev_class_model *model, size_t block, ev_error *error) {
    const class_tables *tables = model->tables;
    ev_class_block place = model->terms->blocks[block];
    for (size_t j = 0; j < tables->classes; j++) {
        double *whitener = whitener_of(model, block, j);
        ev_class_whiten(model, ev_class_sums(model, 0, j), block, NULL, whitener);
        for (size_t i = 0; i < ev_triangle(place.size); i++) {
            if (!(fabs(whitener[i]) < 1e30)) {
                return EV_FAIL(error, EV_ERR_DAMAGED, "a block's sums are not those of any rows");
            }
        }
    }
    return true;
}

bool ev_class_tables_make(ev_class_model *model, ev_error *error) {
    const ev_class_terms *terms = model->terms;
    size_t classes = model->classifications[0].class_count;
    class_tables *tables = model->tables = EV_NEW(class_tables, 1, error);
    if (!tables) {
        return false;
    }
    *tables = (class_tables){classes,
                             EV_NEW(double, classes, error),
                             EV_NEW(bell, classes * terms->single_count, error),
                             EV_NEW(double, classes * model->width, error),
                             EV_NEW(double, classes * model->width, error),
                             EV_NEW(usual, model->signature->input_count, error),
                             0};
    if (!tables->log_shares || !tables->bells || !tables->log_levels || !tables->whiteners ||
        !tables->usuals) {
        return false;
    }
    for (size_t j = 0; j < classes; j++) {
        double share = ev_class_share(model, 0, j);
        tables->log_shares[j] = log(share);
        tables->usual_log_share += share * log(share);
    }
    for (size_t i = 0; i < terms->single_count; i++) {
        tabulate_real(model, i);
    }
    for (size_t i = 0; i < terms->discrete_count; i++) {
        tabulate_discrete(model, i);
    }
    bool ok = true;
    for (size_t i = 0; ok && i < terms->block_count; i++) {
        ok = tabulate_block(model, i, error);
    }
    return ok;
}

void ev_class_tables_free(class_tables *tables) {
    if (tables) {
        free(tables->log_shares);
        free(tables->bells);
        free(tables->log_levels);
        free(tables->whiteners);
        free(tables->usuals);
        free(tables);
    }
}

/* NaN if it is missing. A value with no logarithm lies a whole range below the training rows. */
static double real_cell(const ev_class_real *real, const ev_table *table, size_t row) {
    double value = table->columns[real->input].numbers[row];
    if (real->logarithmic && value <= real->zero_point) {
        return real->least - 1;
    }
    double encoded = ev_class_encoded(real, value);
    return encoded > farthest ? farthest : encoded < -farthest ? -farthest : encoded;
}

/* A row's log-likelihoods, as its terms are added. */
typedef struct tally {
    const ev_class_model *model;
    const ev_table *table;
    size_t row;
    double *logs; /* by class */
    double common, expected;
    size_t known;
} tally;

static void count_cell(tally *sum, size_t input, bool missing) {
    usual cell = sum->model->tables->usuals[input];
    sum->expected += missing ? cell.missing : cell.known;
    sum->known += !missing;
}

static void add_single(tally *sum, size_t real) {
    const ev_class_real *term = &sum->model->terms->reals[real];
    size_t classes = sum->model->tables->classes;
    const bell *bells = sum->model->tables->bells + real * classes;
    double x = real_cell(term, sum->table, sum->row);
    count_cell(sum, term->input, isnan(x));
    for (size_t j = 0; j < classes; j++) {
        double offset = x - bells[j].mean;
        sum->logs[j] +=
            isnan(x) ? bells[j].missing : bells[j].peak - bells[j].steepness * offset * offset;
    }
}

/* What no training row had tells nothing of the class. An unseen level is less likely than any
 * other, and an unforeseen gap is left out. */
static void add_discrete(tally *sum, size_t discrete) {
    const ev_class_model *model = sum->model;
    const ev_class_discrete *term = &model->terms->discretes[discrete];
    double value = ev_class_cell(&sum->table->columns[term->input], sum->row);
    size_t code = ev_class_code(term, value);
    count_cell(sum, term->input, isnan(value));
    if (code == term->level_count) {
        sum->common +=
            isnan(value) ? 0 : log(ev_smoothed_share(0, model->overall[0], term->level_count));
        return;
    }
    size_t classes = model->tables->classes;
    const double *logs =
        model->tables->log_levels + (model->discrete_starts[discrete] + code) * classes;
    for (size_t j = 0; j < classes; j++) {
        sum->logs[j] += logs[j];
    }
}

/* A block's cells, and an order of them in which the known ones come first. */
typedef struct block_cells {
    size_t block, size, known;
    const ev_class_real *reals;
    double values[EV_CLASS_MAX_BLOCK];
    size_t order[EV_CLASS_MAX_BLOCK];
} block_cells;

static void read_block(const ev_class_model *model, size_t block, const ev_table *table, size_t row,
                       block_cells *cells) {
    cells->block = block;
    cells->size = model->terms->blocks[block].size;
    cells->reals = model->terms->reals + model->terms->blocks[block].first;
    cells->known = 0;
    for (size_t i = 0, last = cells->size; i < cells->size; i++) {
        cells->values[i] = real_cell(&cells->reals[i], table, row);
        cells->order[isnan(cells->values[i]) ? --last : cells->known++] = i;
    }
}

/* Of a block's known cells, in one class. */
typedef struct block_fit {
    double log_likelihood, usual;
} block_fit;

/* `expected` receives every cell's mean, given the known ones. In the cells' order the whitener's
 * first rows are those of the known cells alone, and each later one is zero where its cell is as
 * expected. */
static block_fit fit_block(const ev_class_model *model, const block_cells *cells, size_t index,
                           double *expected) {
    const double *sums = ev_class_sums(model, 0, index);
    const double *whitener = whitener_of(model, cells->block, index);
    double reordered[EV_CLASS_MAX_TRIANGLE];
    if (cells->known < cells->size) {
        ev_class_whiten(model, sums, cells->block, cells->order, reordered);
        whitener = reordered;
    }
    double offsets[EV_CLASS_MAX_BLOCK];
    double peak = 0;
    double distance = 0;
    for (size_t i = 0; i < cells->size; i++) {
        size_t cell = cells->order[i];
        const double *line = whitener + ev_triangle(i);
        double mean = sums[model->block_starts[cells->block] + cell] / sums[0];
        double before = 0;
        for (size_t k = 0; k < i; k++) {
            before += line[k] * offsets[k];
        }
        offsets[i] = i < cells->known ? cells->values[cell] - mean : -before / line[i];
        expected[cell] = mean + offsets[i];
        double z = before + line[i] * offsets[i];
        peak += i < cells->known ? peak_in_block(&cells->reals[cell], whitener, i) : 0;
        distance += z * z;
    }
    /* Imported sums may be such that only some orders can be factored. */
    peak = fmin(fmax(peak, least_log_likelihood), -least_log_likelihood);
    return (block_fit){fmax(peak - distance / 2, least_log_likelihood),
                       peak - (double)cells->known / 2};
}

static void add_block(tally *sum, size_t block) {
    block_cells cells;
    read_block(sum->model, block, sum->table, sum->row, &cells);
    for (size_t i = 0; i < cells.size; i++) {
        count_cell(sum, cells.reals[i].input, isnan(cells.values[i]));
    }
    for (size_t j = 0; j < sum->model->tables->classes; j++) {
        double expected[EV_CLASS_MAX_BLOCK];
        block_fit fit = fit_block(sum->model, &cells, j, expected);
        sum->logs[j] += fit.log_likelihood;
        sum->expected += exp(sum->model->tables->log_shares[j]) * fit.usual;
    }
}

ev_row_fit ev_class_fit_row(const ev_class_model *model, const ev_table *table, size_t row,
                            double *memberships) {
    size_t classes = model->tables->classes;
    tally sum = {model, table, row, memberships, 0, model->tables->usual_log_share, 0};
    memcpy(memberships, model->tables->log_shares, classes * sizeof *memberships);
    for (size_t i = 0; i < model->terms->single_count; i++) {
        add_single(&sum, i);
    }
    for (size_t i = 0; i < model->terms->discrete_count; i++) {
        add_discrete(&sum, i);
    }
    for (size_t i = 0; i < model->terms->block_count; i++) {
        add_block(&sum, i);
    }
    double most = -INFINITY;
    for (size_t j = 0; j < classes; j++) {
        most = memberships[j] > most ? memberships[j] : most;
    }
    double total = 0;
    for (size_t j = 0; j < classes; j++) {
        memberships[j] = exp(memberships[j] - most);
        total += memberships[j];
    }
    for (size_t j = 0; j < classes; j++) {
        memberships[j] /= total;
    }
    double log_likelihood = sum.common + most + log(total);
    return (ev_row_fit){log_likelihood,
                        (sum.expected - log_likelihood) / sqrt((double)ev_max_size(sum.known, 1))};
}

static double fill_single(const ev_class_model *model, size_t real, const double *memberships) {
    size_t classes = model->tables->classes;
    double mean = 0;
    for (size_t j = 0; j < classes; j++) {
        mean += memberships[j] * model->tables->bells[real * classes + j].mean;
    }
    return ev_class_decoded(&model->terms->reals[real], mean);
}

static double fill_discrete(const ev_class_model *model, size_t discrete,
                            const double *memberships) {
    const ev_class_discrete *term = &model->terms->discretes[discrete];
    size_t likeliest = 0;
    double most = 0;
    for (size_t code = 0; code < ev_class_value_count(term); code++) {
        double share = 0;
        for (size_t j = 0; j < model->tables->classes; j++) {
            const double *sums = ev_class_sums(model, 0, j);
            /* Given that it has a value. */
            double gaps = term->has_missing
                              ? ev_class_level_share(model, sums, discrete, term->level_count - 1)
                              : 0;
            share +=
                memberships[j] * ev_class_level_share(model, sums, discrete, code) / (1 - gaps);
        }
        likeliest = share > most ? code : likeliest;
        most = fmax(most, share);
    }
    return term->values[likeliest];
}

static void fill_block(const ev_class_model *model, const block_cells *cells,
                       const double *memberships, double *fills) {
    double means[EV_CLASS_MAX_BLOCK] = {0};
    for (size_t j = 0; cells->known < cells->size && j < model->tables->classes; j++) {
        double expected[EV_CLASS_MAX_BLOCK] = {0};
        fit_block(model, cells, j, expected);
        for (size_t i = 0; i < cells->size; i++) {
            means[i] += memberships[j] * expected[i];
        }
    }
    for (size_t i = cells->known; i < cells->size; i++) {
        const ev_class_real *real = &cells->reals[cells->order[i]];
        fills[real->input] = ev_class_decoded(real, means[cells->order[i]]);
    }
}

static void fill_row(const ev_class_model *model, const ev_table *table, size_t row,
                     const double *memberships, double *fills) {
    const ev_class_terms *terms = model->terms;
    for (size_t i = 0; i < model->signature->input_count; i++) {
        fills[i] = NAN;
    }
    for (size_t i = 0; i < terms->single_count; i++) {
        if (ev_cell_is_missing(&table->columns[terms->reals[i].input], row)) {
            fills[terms->reals[i].input] = fill_single(model, i, memberships);
        }
    }
    for (size_t i = 0; i < terms->discrete_count; i++) {
        if (ev_cell_is_missing(&table->columns[terms->discretes[i].input], row)) {
            fills[terms->discretes[i].input] = fill_discrete(model, i, memberships);
        }
    }
    for (size_t i = 0; i < terms->block_count; i++) {
        block_cells cells;
        read_block(model, i, table, row, &cells);
        fill_block(model, &cells, memberships, fills);
    }
}

ev_output_list ev_class_model_list_outputs(const void *state) {
    const ev_class_model *model = state;
    return (ev_output_list){
        {{EV_OUTPUT_CLASSES, .count = model->tables->classes},
         {EV_OUTPUT_NUMBER, 1, "log_likelihoods", "log_likelihood", "log_likelihood"},
         {EV_OUTPUT_NUMBER, 1, "outlier_scores", "outlier_score", NULL},
         {EV_OUTPUT_FILLED, model->signature->input_count, "filled", "filled_", NULL}}};
}

bool ev_class_model_predict(const void *state, const ev_table *table, size_t first, size_t count,
                            double *outputs, ev_error *error) {
    (void)error;
    const ev_class_model *model = state;
    size_t classes = model->tables->classes;
    for (size_t row = first; row < first + count; row++) {
        ev_row_fit fit = ev_class_fit_row(model, table, row, outputs);
        outputs[classes] = fit.log_likelihood;
        outputs[classes + 1] = ev_class_outlier_score(model, fit.surprise);
        fill_row(model, table, row, outputs, outputs + classes + 2);
        outputs += classes + 2 + model->signature->input_count;
    }
    return true;
}
