/* Every backend of gp_kernels.h against reference.c. To add a case, add a TEST to one of the parts
 * that conformance.h lists. */
#include "conformance.h"

int main(void) {
    int failures = run_operator_tests() + run_auc_tests() + run_pair_tests() +
                   run_gradient_tests() + run_independence_tests();
    return failures > 0;
}
