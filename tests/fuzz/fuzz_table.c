/* Any bytes as a table, after an optional line of overrides. */
#include "fuzz.h"
#include "table_laws.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    ev_bytes input = {data, size};
    json_t *overrides = take_overrides(&input);
    if (overrides) {
        check_table_laws(input, overrides);
    }
    json_decref(overrides);
    return 0;
}
