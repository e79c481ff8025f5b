#include "rank/rank.h"

#include "evolvd/parallel.h"
#include "evolvd/request.h"

#include <string.h>

/* `*chosen` stays as it is if this rank should keep to the CPU. */
static bool choose_gpu(const ev_world *world, const json_t *request, const char *wanted,
                       ev_device *chosen, ev_error *error) {
    ev_device gpus[EV_MAX_DEVICES];
    ev_error reason = {0};
    size_t count = ev_cuda_list(gpus, EV_MAX_DEVICES, &reason);
    count = count > 0 && ev_load_gpu_libraries(request, &reason) ? count : 0;
    uint64_t ranks_without = count == 0;
    if (!ev_world_sum(EV_SUM_INTEGERS, &ranks_without, 1, error)) {
        return false;
    }
    bool beside_the_cpu = strcmp(wanted, "all") == 0;
    if (beside_the_cpu ? world->place_on_host >= count
                       : ranks_without > 0 && !ev_is_gpu_name(wanted)) {
        return true;
    }
    bool named = strchr(wanted, ':') != NULL;
    for (size_t i = 0; i < count; i++) {
        if (named ? strcmp(gpus[i].name, wanted) == 0 : i == world->place_on_host % count) {
            size_t sharers =
                named ? world->ranks_on_host : (world->ranks_on_host + count - 1) / count;
            *chosen = gpus[i];
            chosen->memory_bytes /= beside_the_cpu ? 1 : sharers;
            return true;
        }
    }
    ev_error_set(error, EV_ERR_NO_DEVICE, "its host has no device \"%s\"%s%s", wanted,
                 count ? "" : ": ", count ? "" : reason.message);
    ev_error_field(error, "device");
    return false;
}

bool ev_rank_place(ev_rank *rank, const json_t *request, const char *wanted, ev_error *error) {
    ev_cpu_describe(&rank->device);
    if (strcmp(wanted, "cpu") != 0 &&
        !choose_gpu(&rank->world, request, wanted, &rank->device, error)) {
        return false;
    }
    size_t cores = ev_max_size(ev_parallel_threads() / rank->world.ranks_on_cores, 1);
    ev_parallel_set_threads(cores);
    rank->lanes = ev_streams_to_fill(&rank->device, cores);
    rank->streams = EV_NEW(ev_stream, rank->lanes, error);
    bool ok = rank->streams != NULL;
    for (size_t i = 0; ok && i < rank->lanes; i++) {
        ok = ev_stream_open(&rank->device, &rank->streams[i], error);
    }
    return ok;
}
