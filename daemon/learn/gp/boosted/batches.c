#include "learn/gp/boosted/batches.h"

#include "evolvd/random.h"
#include "learn/gp/boosted/blur.h"

#include <stdlib.h>

/* Enough that a model cannot learn the noise by heart. */
enum { BLURRED_ROWS = 8192 };

enum { ORDER_STREAM, BLUR_STREAM, COPY_STREAM, POOL_STREAM, DROPOUT_STREAM };

static ev_random stream(const ev_batches *batches, uint64_t purpose, uint64_t index) {
    return ev_random_stream(ev_derive_seed(batches->seed, purpose), index);
}

bool ev_batches_open(ev_batches *batches, const ev_boost_rows *rows, size_t class_count,
                     ev_noise noise, uint64_t seed, ev_error *error) {
    *batches = (ev_batches){.rows = rows,
                            .noise = noise,
                            .seed = seed,
                            .block_order = EV_NEW(size_t, rows->count / EV_BLOCK_ROWS, error),
                            .ordered_epoch = SIZE_MAX,
                            .copies = 1 + BLURRED_ROWS / rows->count};
    ev_random random = stream(batches, POOL_STREAM, 0);
    for (size_t i = 0; i < EV_DROPOUT_POOL; i++) {
        bool dropped = ev_random_unit(&random) < noise.dropout;
        batches->factors[i] = dropped ? 0 : (float)(1 / (1 - noise.dropout));
    }
    if (noise.blur > 0) {
        batches->blurred = ev_blur_rows(rows, class_count, noise.blur, batches->copies,
                                        ev_derive_seed(seed, BLUR_STREAM), error);
    }
    return batches->block_order && (noise.blur == 0 || batches->blurred);
}

void ev_batches_close(ev_batches *batches) {
    free(batches->block_order);
    free(batches->blurred);
}

static void order_blocks(ev_batches *batches, size_t epoch) {
    size_t blocks = batches->rows->count / EV_BLOCK_ROWS;
    for (size_t block = 0; block < blocks; block++) {
        batches->block_order[block] = block;
    }
    ev_random random = stream(batches, ORDER_STREAM, epoch);
    ev_random_shuffle(&random, batches->block_order, blocks);
    batches->ordered_epoch = epoch;
}

ev_step_batch ev_batches_for_step(ev_batches *batches, size_t step) {
    const ev_boost_rows *rows = batches->rows;
    if (step / rows->batches != batches->ordered_epoch) {
        order_blocks(batches, step / rows->batches);
    }
    ev_step_batch batch = {step, ev_boost_batch(rows, 0), {0}};
    size_t copies = batches->blurred ? batches->copies : 1;
    if (batches->blurred) {
        batch.inputs.values = batches->blurred;
        batch.inputs.stride = copies * rows->count;
    }
    const size_t *blocks = batches->block_order + step % rows->batches * EV_BATCH_BLOCKS;
    ev_random random = stream(batches, COPY_STREAM, step);
    for (size_t i = 0; i < EV_BATCH_BLOCKS; i++) {
        batch.first_rows[i] = blocks[i] * EV_BLOCK_ROWS;
        batch.inputs.starts[i] =
            batch.first_rows[i] + rows->count * ev_random_below(&random, copies);
    }
    return batch;
}

ev_batch ev_batches_for_term(const ev_batches *batches, const ev_step_batch *batch, size_t term) {
    ev_batch inputs = batch->inputs;
    if (batches->noise.dropout > 0) {
        ev_random random = stream(batches, DROPOUT_STREAM + batch->step, term);
        inputs.factors =
            batches->factors + ev_random_below(&random, EV_DROPOUT_POOL - EV_BATCH_ROWS);
    }
    return inputs;
}
