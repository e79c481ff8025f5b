#include "evolvd/suggest.h"

#include "evolvd/text.h"

#include <ctype.h>
#include <string.h>

/* Only this many bytes are compared, which bounds the work that a request can ask for. */
enum { LONGEST = 64, SHORTEST_PART = 3 };

static bool same_letter(char a, char b) {
    return tolower((unsigned char)a) == tolower((unsigned char)b);
}

/* Counts insertions, deletions, replacements and swaps of neighbours. */
static size_t edit_distance(const char *a, size_t a_size, const char *b, size_t b_size) {
    size_t edits[LONGEST + 1][LONGEST + 1];
    for (size_t i = 0; i <= a_size; i++) {
        for (size_t j = 0; j <= b_size; j++) {
            if (i == 0 || j == 0) {
                edits[i][j] = i + j;
                continue;
            }
            size_t best = ev_min_size(edits[i - 1][j], edits[i][j - 1]) + 1;
            best = ev_min_size(best, edits[i - 1][j - 1] + !same_letter(a[i - 1], b[j - 1]));
            if (i > 1 && j > 1 && same_letter(a[i - 1], b[j - 2]) &&
                same_letter(a[i - 2], b[j - 1])) {
                best = ev_min_size(best, edits[i - 2][j - 2] + 1);
            }
            edits[i][j] = best;
        }
    }
    return edits[a_size][b_size];
}

const char *ev_nearest_name(const char *given, const char *const *names, size_t count) {
    size_t given_size = strnlen(given, LONGEST);
    const char *nearest = NULL;
    size_t fewest = SIZE_MAX;
    for (size_t i = 0; i < count; i++) {
        size_t size = strnlen(names[i], LONGEST);
        size_t edits = edit_distance(given, given_size, names[i], size);
        bool misspelled = edits <= (ev_max_size(given_size, size) + 1) / 3;
        bool part = ev_min_size(given_size, size) >= SHORTEST_PART &&
                    (strcasestr(names[i], given) || strcasestr(given, names[i]));
        if ((misspelled || part) && edits < fewest) {
            nearest = names[i];
            fewest = edits;
        }
    }
    return nearest;
}

void ev_hint_names(ev_error *error, const char *given, const char *const *names, size_t count) {
    const char *nearest = ev_nearest_name(given, names, count);
    if (nearest) {
        ev_error_hint(error, "did you mean \"%s\"?", nearest);
        return;
    }
    ev_buffer list = {0};
    ev_write_names(&list, names, count);
    if (list.data) {
        bool cut = list.size > 220;
        ev_error_hint(error, "choose from: %.220s%s", list.data, cut ? "..." : "");
    }
    ev_buffer_free(&list);
}
