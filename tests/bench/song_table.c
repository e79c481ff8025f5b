/* Writes a synthetic table with the shape of the Million Song decades: 515,564 rows, 90 features
 * and the same ten class sizes. Some features follow a nonlinear function of two others, with a
 * weight that depends on the class; the rest are noise.
 *
 *     song_table [ROWS] > songs.csv        the first ROWS rows, which are a fair sample
 *
 * Published timings depend on these very bytes, so do not change them. They come from plain
 * arithmetic alone, which is the same with every C library. */
#include "evolvd/random.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { ROWS = 515564, FEATURES = 90, CLASSES = 10, SIGNALS = 18, FIRST_DECADE = 1920 };

static const size_t class_sizes[CLASSES] = {225,   252,   356,    3104,   11741,
                                            24748, 41827, 124808, 299117, 9386};
static const uint64_t seed = 2011;
static const double signal_strength = 0.27;

/* Nearly standard normal: the sum of four uniform numbers. */
static double bell(ev_random *random) {
    uint64_t bits = ev_random_bits(random);
    double sum = 0;
    for (unsigned shift = 0; shift < 64; shift += 16) {
        sum += (double)((bits >> shift) & 0xffffU);
    }
    return (sum / 0xffff - 2) * sqrt(3);
}

/* Each has a variance near 1. */
static double shape(size_t signal, double u, double v) {
    switch (signal % 6) {
    case 0:
        return u * v;
    case 1:
        return 1.4 * (fabs(u) - fabs(v));
    case 2:
        return 1.6 * u / (1 + v * v);
    case 3:
        return 1.2 * fmax(u, v);
    case 4:
        return 0.7 * (u * u - 1);
    default:
        return 1.3 * sqrt(fabs(u * v));
    }
}

typedef struct law {
    double weights[CLASSES][SIGNALS];
    double spreads[FEATURES];
    size_t sources[FEATURES]; /* which variable each column shows */
} law;

/* Weights drift from decade to decade, so neighbouring classes overlap most. */
static void draw_law(law *drawn) {
    ev_random random = ev_random_stream(seed, 0);
    for (size_t signal = 0; signal < SIGNALS; signal++) {
        double weight = 0;
        for (size_t label = CLASSES; label-- > 0;) {
            weight = 0.8 * weight + signal_strength * bell(&random);
            drawn->weights[label][signal] = weight;
        }
    }
    for (size_t column = 0; column < FEATURES; column++) {
        drawn->spreads[column] = 2 + 40 * ev_random_unit(&random);
        drawn->sources[column] = column;
    }
    ev_random_shuffle(&random, drawn->sources, FEATURES);
}

static size_t draw_class(size_t *left, size_t total, ev_random *random) {
    size_t place = ev_random_below(random, total);
    size_t label = 0;
    while (label + 1 < CLASSES && place >= left[label]) {
        place -= left[label++];
    }
    left[label]--;
    return label;
}

static void write_row(const law *rules, size_t label, ev_random *random) {
    double variables[FEATURES];
    for (size_t index = 0; index < FEATURES; index++) {
        variables[index] = bell(random);
    }
    for (size_t signal = 0; signal < SIGNALS; signal++) {
        /* Neighbouring signals share an argument. */
        const double *arguments = variables + SIGNALS + signal;
        variables[signal] +=
            rules->weights[label][signal] * shape(signal, arguments[0], arguments[1]);
    }
    for (size_t column = 0; column < FEATURES; column++) {
        long tenths = lround(10 * rules->spreads[column] * variables[rules->sources[column]]);
        printf("%s%ld.%ld,", tenths < 0 ? "-" : "", labs(tenths) / 10, labs(tenths) % 10);
    }
    printf("%zus\n", FIRST_DECADE + 10 * label);
}

int main(int argc, char **argv) {
    char *end = NULL;
    size_t rows = argc > 1 ? strtoul(argv[1], &end, 10) : ROWS;
    if (argc > 2 || (end && *end) || rows == 0 || rows > ROWS) {
        (void)fprintf(stderr, "usage: song_table [ROWS], with 1 to %d rows\n", ROWS);
        return 2;
    }
    law rules;
    draw_law(&rules);
    size_t left[CLASSES];
    memcpy(left, class_sizes, sizeof left);
    for (size_t column = 1; column <= FEATURES; column++) {
        printf("x%zu,", column);
    }
    puts("decade");
    ev_random random = ev_random_stream(seed, 1);
    for (size_t row = 0; row < rows; row++) {
        write_row(&rules, draw_class(left, ROWS - row, &random), &random);
    }
    if (fflush(stdout) != 0 || ferror(stdout)) {
        perror("song_table");
        return 1;
    }
    return 0;
}
