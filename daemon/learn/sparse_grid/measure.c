#include "learn/sparse_grid/measure.h"

#include <math.h>
#include <stdlib.h>

/* What the members so far make of a row. */
typedef struct verdict {
    double squared_error;
    double strongest; /* of the outputs */
    bool right;
} verdict;

static void hear(const ev_grid_problem *problem, size_t member, const double *outputs,
                 verdict *verdicts) {
    for (size_t row = 0; row < problem->rows; row++) {
        double target = ev_grid_target(problem, member, row);
        double output = outputs[row];
        verdict *own = &verdicts[row];
        if (problem->labels) {
            if (member == 0 || output > own->strongest) {
                own->strongest = output;
                own->right = problem->labels[row] >= 0 &&
                             (target > 0) == (problem->members > 1 || output > 0);
            }
            output = fmax(-1, fmin(output, 1));
        }
        own->squared_error += (output - target) * (output - target);
    }
}

/* Returns the accuracy or RMSE of some rows. */
static double score(const ev_grid_problem *problem, const verdict *verdicts, size_t first,
                    size_t end, double *loss) {
    double total = 0;
    double right = 0;
    double squares = 0;
    for (size_t row = first; row < end; row++) {
        total += problem->weights[row];
        right += verdicts[row].right ? problem->weights[row] : 0;
        squares += problem->weights[row] * verdicts[row].squared_error;
    }
    if (total == 0) {
        return NAN;
    }
    *loss = squares / total;
    return problem->labels ? right / total : problem->spread * sqrt(*loss);
}

bool ev_grid_measure(ev_grid_crew *crew, const ev_points *points, ev_grid_solution *solution,
                     ev_grid_step *figures, ev_error *error) {
    const ev_grid_problem *problem = crew->problem;
    ev_grid grid = ev_points_grid(points, solution->points, problem->settings.basis);
    double *outputs = EV_NEW(double, problem->rows, error);
    verdict *verdicts = EV_NEW(verdict, problem->rows, error);
    ev_grid_passes *passes =
        outputs && verdicts ? ev_grid_passes_open(crew, &grid, 0, error) : NULL;
    bool ok = passes != NULL;
    for (size_t member = 0; ok && member < problem->members; member++) {
        ok =
            ev_grid_evaluate(passes, solution->coefficients + member * grid.points, outputs, error);
        hear(problem, member, outputs, verdicts);
    }
    if (ok) {
        figures->points = grid.points;
        figures->train = score(problem, verdicts, 0, problem->fitted_rows, &solution->loss);
        figures->validation =
            score(problem, verdicts, problem->fitted_rows, problem->rows, &solution->loss);
    }
    ev_grid_passes_close(passes);
    free(outputs);
    free(verdicts);
    return ok;
}
