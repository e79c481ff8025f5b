#include "learn/gp/coded/elites.h"

#include <stdlib.h>

bool ev_elites_open(ev_elites *elites, size_t members, size_t capacity, ev_error *error) {
    *elites = (ev_elites){members, capacity, EV_NEW(uint32_t, members, error),
                          .places = EV_NEW(ev_place, (members * capacity), error)};
    return elites->counts && elites->places;
}

void ev_elites_close(ev_elites *elites) {
    free(elites->counts);
    free(elites->places);
    ev_buffer_free(&elites->genes);
}

static bool is_better(ev_place a, ev_place b) {
    return ev_shortfall(a.lead, a.length) < ev_shortfall(b.lead, b.length);
}

bool ev_elites_offer(ev_elites *elites, size_t member, ev_place place) {
    ev_place *elite = ev_elite(elites, member);
    size_t count = elites->counts[member];
    if (count == elites->capacity && !is_better(place, elite[count - 1]) &&
        fabsf(place.lead) != fabsf(elite[count - 1].lead)) {
        return false;
    }
    size_t rank = 0;
    while (rank < count && fabsf(elite[rank].lead) != fabsf(place.lead)) {
        rank++;
    }
    if (rank < count && elite[rank].length <= place.length) {
        return false;
    }
    rank = ev_min_size(rank, elites->capacity - 1);
    elites->counts[member] += rank == count;
    for (; rank > 0 && is_better(place, elite[rank - 1]); rank--) {
        elite[rank] = elite[rank - 1];
    }
    elite[rank] = place;
    return true;
}

/* `homes` has an entry for each gene of `from`: 0, or one more than where its copy lies. */
static uint32_t copy_once(ev_buffer *genes, const ev_elites *from, ev_place place,
                          uint32_t *homes) {
    if (homes[place.first] == 0) {
        homes[place.first] = (uint32_t)(genes->size / sizeof(ev_gene)) + 1;
        ev_buffer_append(genes, ev_elite_program(from, place).genes,
                         place.length * sizeof(ev_gene));
    }
    return homes[place.first] - 1;
}

bool ev_elites_merge(ev_elites *elites, const ev_elites *from, size_t best, ev_error *error) {
    uint32_t *homes = EV_NEW(uint32_t, ev_elites_next_gene(from), error);
    if (!homes) {
        return false;
    }
    for (size_t member = 0; member < from->members; member++) {
        for (size_t rank = 0; rank < ev_min_size(best, from->counts[member]); rank++) {
            ev_place place = ev_elite(from, member)[rank];
            place.first = copy_once(&elites->genes, from, place, homes);
            (void)ev_elites_offer(elites, member, place);
        }
    }
    free(homes);
    return ev_buffer_check(&elites->genes, error);
}

bool ev_elites_tidy(ev_elites *elites, ev_error *error) {
    uint32_t *homes = EV_NEW(uint32_t, ev_elites_next_gene(elites), error);
    if (!homes) {
        return false;
    }
    ev_buffer kept = {0};
    for (size_t member = 0; member < elites->members; member++) {
        for (size_t rank = 0; rank < elites->counts[member]; rank++) {
            ev_place *place = &ev_elite(elites, member)[rank];
            place->first = copy_once(&kept, elites, *place, homes);
        }
    }
    free(homes);
    ev_buffer_free(&elites->genes);
    elites->genes = kept;
    return ev_buffer_check(&kept, error);
}

void ev_elites_save(const ev_elites *elites, ev_buffer *out) {
    uint64_t size = elites->genes.size;
    EV_BUFFER_PUT(out, size);
    ev_buffer_append(out, elites->genes.data, size);
    ev_buffer_append(out, elites->counts, elites->members * sizeof *elites->counts);
    for (size_t member = 0; member < elites->members; member++) {
        ev_buffer_append(out, ev_elite(elites, member), elites->counts[member] * sizeof(ev_place));
    }
}

/* `lengths` has an entry for each gene: 0, or the length of the valid program that starts there. */
static bool is_sound(const ev_elites *elites, const ev_variation *variation, ev_place place,
                     uint32_t *lengths) {
    if (place.length == 0 || (size_t)place.first + place.length > ev_elites_next_gene(elites)) {
        return false;
    }
    if (lengths[place.first] == 0 &&
        ev_program_is_valid(variation, ev_elite_program(elites, place))) {
        lengths[place.first] = place.length;
    }
    return lengths[place.first] == place.length && fabsf(place.lead) < 0.51F &&
           fabsf(place.race_lead) < 0.51F;
}

bool ev_elites_restore(ev_elites *elites, const ev_variation *variation, ev_bytes *saved,
                       ev_error *error) {
    ev_bytes genes;
    if (!ev_bytes_take_part(saved, &genes, error) ||
        !ev_bytes_take(saved, elites->counts, elites->members * sizeof *elites->counts, error)) {
        return false;
    }
    elites->genes.size = 0;
    ev_buffer_append(&elites->genes, genes.data, genes.size);
    uint32_t *lengths = ev_buffer_check(&elites->genes, error)
                            ? EV_NEW(uint32_t, ev_elites_next_gene(elites), error)
                            : NULL;
    if (!lengths) {
        return false;
    }
    bool ok = genes.size % sizeof(ev_gene) == 0;
    for (size_t member = 0; ok && member < elites->members; member++) {
        size_t count = elites->counts[member];
        ok = count <= elites->capacity &&
             ev_bytes_take(saved, ev_elite(elites, member), count * sizeof(ev_place), error);
        for (size_t rank = 0; ok && rank < count; rank++) {
            ok = is_sound(elites, variation, ev_elite(elites, member)[rank], lengths);
        }
    }
    free(lengths);
    return ok || EV_FAIL(error, EV_ERR_DAMAGED, "a saved elite is damaged");
}
