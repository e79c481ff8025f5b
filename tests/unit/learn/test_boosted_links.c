/* Links, against ramps that are written out bin by bin. */
#include "check.h"
#include "evolvd/random.h"
#include "learn/gp/boosted/link.h"

enum { BINS = EV_GRADIENT_BINS, LAST = BINS - 1, ROOM = 20 };

/* Small beside the sums, so that the ridge does not count. */
static const double fixed_point = 1e-3;

static ev_term_link choose(const ev_gradient_histogram *histogram, size_t spare_nodes, bool hinges,
                           bool curves) {
    ev_boost_settings settings = {
        .allowed = {[EV_OP_MIN] = hinges, [EV_OP_MAX] = hinges, [EV_OP_TANH] = curves}};
    return ev_link_choose(histogram, fixed_point, spare_nodes, (ev_vocabulary){NULL, &settings});
}

static double ramp(size_t bin, size_t from, size_t to) {
    return (double)ev_min_size(ev_max_size(bin, from), to);
}

static double ramp_gain(const ev_gradient_histogram *histogram, size_t from, size_t to) {
    double hessian = 0;
    double moment = 0;
    for (size_t bin = 0; bin < BINS; bin++) {
        hessian += histogram->bins[bin].hessian;
        moment += histogram->bins[bin].hessian * ramp(bin, from, to);
    }
    double pull = 0;
    double resistance = 0;
    for (size_t bin = 0; bin < BINS; bin++) {
        double x = ramp(bin, from, to) - moment / hessian;
        pull += histogram->bins[bin].gradient * x;
        resistance += histogram->bins[bin].hessian * x * x;
    }
    return pull * pull / resistance / fixed_point;
}

/* Bin i is centred on i + 10.5. */
static ev_gradient_histogram shaped(size_t from, size_t to) {
    ev_gradient_histogram histogram = {.low = 10, .high = 10 + BINS};
    for (size_t bin = 0; bin < BINS; bin++) {
        histogram.bins[bin] = (ev_gradient){(int32_t)(1000 * ramp(bin, from, to)), 5000};
    }
    return histogram;
}

TEST(the_gain_is_the_best_of_any_ramp_tried) {
    ev_random random = {3};
    for (size_t i = 0; i < 300; i++) {
        ev_gradient_histogram histogram = {.low = -1, .high = 2};
        for (size_t bin = 0; bin < BINS; bin++) {
            histogram.bins[bin] = (ev_gradient){(int32_t)(1e4 * ev_random_normal(&random)) + 3000,
                                                1000 + (int32_t)ev_random_below(&random, 9000)};
        }
        double line = ramp_gain(&histogram, 0, LAST);
        double hinge = 0;
        double step = 0;
        double any = 0;
        for (size_t from = 0; from < LAST; from++) {
            for (size_t to = from + 1; to <= LAST; to++) {
                double gain = ramp_gain(&histogram, from, to);
                any = fmax(any, gain);
                hinge = from == 0 || to == LAST ? fmax(hinge, gain) : hinge;
                step = to == from + 1 ? fmax(step, gain) : step;
            }
        }
        /* A straight line is credited with a little more than it gains. */
        double credited = choose(&histogram, ROOM, false, false).gain;
        assert_true(credited >= 0.999 * line && credited <= 1.5 * line);
        ASSERT_NEAR(choose(&histogram, ROOM, true, false).gain, fmax(hinge, credited),
                    1e-3 * hinge);
        double gain = choose(&histogram, ROOM, true, true).gain;
        assert_true(gain >= 0.999 * fmax(step, hinge) && gain <= 1.001 * fmax(any, credited));
    }
}

TEST(each_shape_gets_its_own_link) {
    static const struct {
        size_t from, to;
        ev_link_kind kind;
        double centre;
    } cases[] = {{0, LAST, EV_LINK_LINEAR, 26},
                 {22, LAST, EV_LINK_RISING, 32.5},
                 {0, 8, EV_LINK_FALLING, 18.5},
                 {12, 13, EV_LINK_TANH, 23}};
    for (size_t i = 0; i < EV_COUNT_OF(cases); i++) {
        ev_gradient_histogram histogram = shaped(cases[i].from, cases[i].to);
        ev_term_link link = choose(&histogram, ROOM, true, true);
        assert_int_equal(link.kind, cases[i].kind);
        ASSERT_NEAR(link.centre, cases[i].centre, 1e-9);
        assert_int_equal(choose(&histogram, 1, true, true).kind, EV_LINK_LINEAR);

        ev_term term = {1, {{EV_OP_FEATURE, 0, 1, 0}}};
        ev_link_apply(link, &term);
        assert_int_equal(term.length, link.kind == EV_LINK_LINEAR ? 1 : 2);
        assert_int_equal(term.nodes[0].scale < 0, link.kind == EV_LINK_FALLING);
    }
}

TEST(a_step_lies_in_the_middle_of_a_gap) {
    ev_gradient_histogram histogram = shaped(10, 11);
    for (size_t bin = 7; bin < 20; bin++) {
        histogram.bins[bin] = (ev_gradient){0};
    }
    ev_term_link link = choose(&histogram, ROOM, false, true);
    assert_int_equal(link.kind, EV_LINK_TANH);
    ASSERT_NEAR(link.centre, 23.5, 1e-9);
}

TEST(nothing_to_fit_gains_nothing) {
    ev_gradient_histogram level = shaped(4, 4);
    ASSERT_NEAR(choose(&level, ROOM, true, true).gain, 0, 1e-6);
    ASSERT_NEAR(choose(&(ev_gradient_histogram){0}, ROOM, true, true).gain, 0, 0);
    ASSERT_NEAR(choose(&(ev_gradient_histogram){.high = 1}, ROOM, true, true).gain, 0, 0);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(the_gain_is_the_best_of_any_ramp_tried),
        cmocka_unit_test(each_shape_gets_its_own_link),
        cmocka_unit_test(a_step_lies_in_the_middle_of_a_gap),
        cmocka_unit_test(nothing_to_fit_gains_nothing),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
