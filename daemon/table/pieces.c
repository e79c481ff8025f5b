/* A line end may lie inside quotes, which only the text before it can tell. So threads count the
 * records between line ends as if none did, and one thread then goes through their counts in order,
 * and counts again wherever a record proves to cross a border. */
#include "pieces.h"

#include "evolvd/parallel.h"

#include <stdlib.h>

typedef struct stretch {
    const char *start, *end;
    size_t rows;
    ev_skipped skipped;
    bool whole; /* its records are well quoted, and none goes on past its end */
} stretch;

typedef struct cutter {
    ev_scanner first;
    size_t piece_bytes;
    stretch *stretches;
} cutter;

/* Counts records until one ends at `border` or later. A faulty one counts, and is the last. */
static stretch count_records(ev_scanner scanner, const char *border) {
    stretch found = {.start = scanner.at};
    ev_scan_result result = EV_SCAN_RECORD;
    scanner.skipped = (ev_skipped){0};
    while (result == EV_SCAN_RECORD && scanner.at < border) {
        result = ev_skip_record(&scanner);
        found.rows += result != EV_SCAN_END;
    }
    found.end = result == EV_SCAN_RECORD ? scanner.at : scanner.end;
    found.whole = result == EV_SCAN_RECORD || result == EV_SCAN_END;
    found.skipped = scanner.skipped;
    return found;
}

/* A stretch has the lines that follow the line ends in its share of the bytes. */
static bool guess_stretch(void *context, size_t index, ev_error *unused) {
    (void)unused;
    const cutter *cut = context;
    ev_scanner scanner = cut->first;
    const char *share = scanner.at + index * cut->piece_bytes;
    const char *next = share + ev_min_size(cut->piece_bytes, (size_t)(scanner.end - share));
    scanner.at = index == 0 ? share : ev_find_line_end(share, next);
    if (scanner.at < next) {
        scanner.end = ev_find_line_end(next, scanner.end);
        cut->stretches[index] = count_records(scanner, scanner.end);
        cut->stretches[index].end = scanner.end;
    }
    return true;
}

static void join_stretches(const cutter *cut, size_t count, ev_rows *rows, ev_skipped *skipped) {
    /* Each row has a byte for each cell but one, and only a piece's last row may outgrow its share.
     * So this many rows include a short one, and those after it need no room. */
    size_t too_many = cut->piece_bytes / ev_max_size(rows->names.count - 1, 1) + 3;
    ev_scanner scanner = cut->first;
    for (size_t i = 0; i < count; i++) {
        stretch next = cut->stretches[i];
        if (!next.start || scanner.at >= next.end) {
            continue;
        }
        if (next.start != scanner.at || !next.whole) {
            next = count_records(scanner, next.end);
        }
        ev_rows_add_piece(rows, next.start, ev_min_size(next.rows, too_many));
        skipped->empty += next.skipped.empty;
        skipped->comments += next.skipped.comments;
        skipped->headers += next.skipped.headers;
        skipped->joined = skipped->joined ? skipped->joined : next.skipped.joined;
        scanner.at = next.whole && next.rows < too_many ? next.end : scanner.end;
    }
}

bool ev_cut_pieces(ev_scanner first, size_t piece_bytes, ev_rows *rows, ev_skipped *skipped,
                   ev_error *error) {
    size_t count = (size_t)(first.end - first.at) / piece_bytes + 1;
    cutter cut = {first, piece_bytes, EV_NEW(stretch, count, error)};
    rows->pieces = EV_NEW(ev_piece, count, error);
    bool ok = cut.stretches && rows->pieces && ev_parallel_for(count, guess_stretch, &cut, error);
    if (ok) {
        join_stretches(&cut, count, rows, skipped);
    }
    free(cut.stretches);
    return ok;
}
