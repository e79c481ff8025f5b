/* The parts of the conformance suite. Each runs on every backend and returns its failures. */
#ifndef EVOLVD_TESTS_CONFORMANCE_H
#define EVOLVD_TESTS_CONFORMANCE_H

int run_operator_tests(void);
int run_auc_tests(void);
int run_pair_tests(void);
int run_gradient_tests(void);
int run_independence_tests(void);

#endif
