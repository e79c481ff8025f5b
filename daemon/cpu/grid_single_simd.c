#define EV_GRID_REAL float
#define EV_GRID_REAL_BITS int32_t
#include "cpu/grid_block.h"

void EV_SIMD(ev_grid_block_single)(const ev_grid_work *work, size_t block) {
    run_block(work, block);
}
