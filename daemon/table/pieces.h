/* Cuts delimited text between records, so that threads can read it piece by piece. */
#ifndef EVOLVD_TABLE_PIECES_H
#define EVOLVD_TABLE_PIECES_H

#include "rows.h"
#include "scanner.h"

/* Fills the pieces of `rows`, whose columns are named, with the records from `first` on: about
 * `piece_bytes` of text in each. They end early only at a piece that cannot be read. Adds the
 * lines that lie between them to `skipped`. */
bool ev_cut_pieces(ev_scanner first, size_t piece_bytes, ev_rows *rows, ev_skipped *skipped,
                   ev_error *error);

#endif
