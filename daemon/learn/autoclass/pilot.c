#include "learn/autoclass/pilot.h"

#include <math.h>

enum { CYCLES = 12, PATIENCE = 4 };

typedef struct normal {
    double share, x, y, xx, yy, xy;
} normal;

/* ln density = constant - (a dx^2 + b dy^2 + c dx dy) */
typedef struct quadratic {
    double constant, a, b, c;
} quadratic;

static quadratic quadratic_of(const normal *part, bool plane) {
    double determinant = part->xx * part->yy - part->xy * part->xy;
    return (quadratic){
        log(part->share) - 0.5 * log(determinant) - (plane ? 1 : 0.5) * log(2 * M_PI),
        0.5 * part->yy / determinant, 0.5 * part->xx / determinant, -part->xy / determinant};
}

/* `sums` are about the part's old mean. */
static void update(const ev_pilot *pilot, const normal *sums, normal *part) {
    double weight = sums->share + 1e-9;
    double dx = sums->x / weight;
    double dy = sums->y / weight;
    part->share = weight / (double)pilot->count;
    part->x += dx;
    part->y += dy;
    part->xx = fmax(sums->xx / weight - dx * dx, pilot->floors[0] * pilot->floors[0]);
    part->yy =
        pilot->y ? fmax(sums->yy / weight - dy * dy, pilot->floors[1] * pilot->floors[1]) : 1;
    double most = 0.999 * sqrt(part->xx * part->yy);
    part->xy = pilot->correlated ? fmax(-most, fmin(most, sums->xy / weight - dx * dy)) : 0;
}

/* One step of EM. Returns the mean log-likelihood before it. */
static double cycle(const ev_pilot *pilot, normal *parts, size_t count) {
    quadratic forms[EV_PILOT_MOST_CLASSES];
    normal sums[EV_PILOT_MOST_CLASSES] = {0};
    for (size_t j = 0; j < count; j++) {
        forms[j] = quadratic_of(&parts[j], pilot->y != NULL);
    }
    double likelihood = 0;
    for (size_t i = 0; i < pilot->count; i++) {
        double x = pilot->x[i];
        double y = pilot->y ? pilot->y[i] : 0;
        double weights[EV_PILOT_MOST_CLASSES];
        double most = -INFINITY;
        for (size_t j = 0; j < count; j++) {
            double dx = x - parts[j].x;
            double dy = y - parts[j].y;
            weights[j] =
                forms[j].constant - (forms[j].a * dx + forms[j].c * dy) * dx - forms[j].b * dy * dy;
            most = weights[j] > most ? weights[j] : most;
        }
        double total = 0;
        for (size_t j = 0; j < count; j++) {
            weights[j] = weights[j] > most - 12 ? exp(weights[j] - most) : 0;
            total += weights[j];
        }
        likelihood += most + log(total);
        for (size_t j = 0; j < count; j++) {
            if (weights[j] > 0) {
                double weight = weights[j] / total;
                double dx = x - parts[j].x;
                double dy = y - parts[j].y;
                sums[j].share += weight;
                sums[j].x += weight * dx;
                sums[j].y += weight * dy;
                sums[j].xx += weight * dx * dx;
                sums[j].yy += weight * dy * dy;
                sums[j].xy += weight * dx * dy;
            }
        }
    }
    for (size_t j = 0; j < count; j++) {
        update(pilot, &sums[j], &parts[j]);
    }
    return likelihood / (double)pilot->count;
}

/* Halves the part that holds the most variance, along its wider axis. */
static void split(normal *parts, size_t count, bool plane) {
    normal *widest = parts;
    double most = 0;
    for (size_t j = 0; j < count; j++) {
        double spread = parts[j].share * (parts[j].xx + (plane ? parts[j].yy : 0));
        widest = spread > most ? &parts[j] : widest;
        most = fmax(most, spread);
    }
    bool upright = plane && widest->yy > widest->xx;
    double reach = 0.9 / sqrt(upright ? widest->yy : widest->xx);
    double dx = reach * (upright ? widest->xy : widest->xx);
    double dy = reach * (upright ? widest->yy : widest->xy);
    *widest = (normal){widest->share / 2,    widest->x - dx,       widest->y - dy,
                       widest->xx - dx * dx, widest->yy - dy * dy, widest->xy - dx * dy};
    parts[count] = *widest;
    parts[count].x += 2 * dx;
    parts[count].y += 2 * dy;
}

double ev_pilot_score(const ev_pilot *pilot) {
    normal parts[EV_PILOT_MOST_CLASSES] = {{.share = 1, .xx = 1, .yy = 1}};
    double parameters = pilot->y ? 5 + pilot->correlated : 3;
    double best = -INFINITY;
    size_t best_count = 0;
    for (size_t count = 1; count <= pilot->most_classes && count <= best_count + PATIENCE;
         count++) {
        if (count > 1) {
            split(parts, count - 1, pilot->y != NULL);
        }
        double likelihood = 0;
        for (size_t i = 0; i < (count > 1 ? CYCLES : 2); i++) {
            likelihood = cycle(pilot, parts, count);
        }
        double score =
            pilot->rows * likelihood - 0.5 * parameters * (double)count * log(pilot->rows);
        best_count = score > best ? count : best_count;
        best = fmax(best, score);
    }
    return best;
}
