#include "boosted_fixture.h"

#include "check.h"

ev_prepared *boosted_prepare(const char *header, row_writer *write, size_t rows,
                             const char *fields) {
    ev_random random = ev_random_stream(23, 0);
    ev_buffer csv = {0};
    ev_buffer request = {0};
    ev_buffer_printf(&csv, "%s\n", header);
    for (size_t row = 0; row < rows; row++) {
        write(row, &random, &csv);
        ev_buffer_printf(&csv, "\n");
    }
    ev_buffer_printf(&request, "{'target': 'y', 'seed': 1, %s}", fields);
    REQUIRE(!csv.failed && !request.failed, "out of memory");
    ev_prepared *prepared = fixture_prepare(csv.data, request.data);
    ev_buffer_free(&csv);
    ev_buffer_free(&request);
    return prepared;
}
