#define EV_GRID_REAL double
#define EV_GRID_REAL_BITS int64_t
#include "cpu/grid_block.h"

void EV_SIMD(ev_grid_block_double)(const ev_grid_work *work, size_t block) {
    run_block(work, block);
}
