/* Dates in SQLite, whose own functions take one spelling and stop at the millisecond. */
#include "learn/export/sql.h"

#define DIGITS "0123456789"
#define LETTERS "abcdefghijklmnopqrstuvwxyz"
#define DIGIT "[0-9]"
#define TWO_DIGITS DIGIT DIGIT
#define FOUR_DIGITS TWO_DIGITS TWO_DIGITS
/* The start of $0 that is made of these characters, and what follows it. */
#define REST(characters) "ltrim($0, '" characters "')"
#define START(characters) "substr($0, 1, length($0) - length(" REST(characters) "))"

enum { PARTS = 3 };

/* Takes a date apart into its three numbers or names, and returns the time after them. */
static size_t split_date(ev_select *query, size_t text, size_t parts[PARTS]) {
    size_t rest = ev_select_column(
        query,
        "CASE WHEN $0 GLOB '" FOUR_DIGITS FOUR_DIGITS "' "
        "THEN substr($0, 1, 4) || '-' || substr($0, 5, 2) || '-' || substr($0, 7) ELSE $0 END",
        text, 0);
    for (size_t i = 0; i < PARTS - 1; i++) {
        parts[i] = ev_select_column(
            query, "CASE WHEN $0 GLOB '[a-z]*' THEN " START(LETTERS) " ELSE " START(DIGITS) " END",
            rest, 0);
        rest =
            ev_select_column(query, "ltrim(substr($0, length($1) + 1), '-/., ')", rest, parts[i]);
    }
    parts[PARTS - 1] = ev_select_column(
        query, "CASE WHEN $0 GLOB '" DIGIT "*' THEN " START(DIGITS) " ELSE $0 END", rest, 0);
    return ev_select_column(query, "ltrim(" REST(DIGITS) ", 't, ')", rest, 0);
}

/* Such as 'dmy', or 'ym' for a whole month. The column's order decides only if the cell cannot. */
static size_t find_order(ev_select *query, ev_date_order usual, const size_t parts[PARTS]) {
    const char *name = ev_date_order_name(usual);
    ev_select_write(query, "CASE WHEN $0 GLOB '[a-z]*' THEN CASE WHEN $1 <> '' THEN 'mdy'",
                    parts[0], parts[2]);
    ev_select_write(query, " WHEN length($1) = 4 THEN 'my' END WHEN length($0) = 4", parts[0],
                    parts[1]);
    ev_select_write(query,
                    " THEN CASE $1 WHEN '' THEN 'ym' ELSE 'ymd' END"
                    " WHEN $0 GLOB '[a-z]*' THEN 'dmy'",
                    parts[1], parts[2]);
    ev_print(&query->code, " ELSE %s END", name ? name : "");
    return ev_layers_end_column(&query->layers);
}

static size_t pick_part(ev_select *query, size_t order, const char *letter,
                        const size_t parts[PARTS]) {
    ev_select_write(query, "CASE instr($0", order, 0);
    ev_print(&query->code, ", %s)", letter);
    for (size_t i = 0; i < PARTS; i++) {
        ev_print(&query->code, " WHEN %z THEN ", i + 1);
        ev_layers_use(&query->layers, parts[i]);
    }
    return ev_select_column(query, " ELSE '1' END", 0, 0);
}

#define IS_SHORT_NUMBER "$0 GLOB '" DIGIT "' OR $0 GLOB '" TWO_DIGITS "'"

static size_t count_days(ev_select *query, ev_date_order usual, const size_t parts[PARTS]) {
    size_t order = find_order(query, usual, parts);
    size_t year = pick_part(query, order, "y", parts);
    size_t month = pick_part(query, order, "m", parts);
    size_t day = pick_part(query, order, "d", parts);
    ev_select_write(query,
                    "printf('%04d-%02d-%02d', CASE WHEN $0 GLOB '" FOUR_DIGITS "' THEN $0"
                    " WHEN $0 GLOB '" TWO_DIGITS "' THEN ($0 + 31) % 100 + 1969 ELSE 99999 END, ",
                    year, 0);
    ev_select_write(query,
                    "CASE WHEN " IS_SHORT_NUMBER " THEN $0 WHEN length($0) > 2 THEN (9 + instr('"
                    ",january  ,february ,march    ,april    ,may      ,june     "
                    ",july     ,august   ,september,october  ,november ,december"
                    "', ',' || $0)) / 10 END, ",
                    month, 0);
    size_t date = ev_select_column(query, "CASE WHEN " IS_SHORT_NUMBER " THEN $0 END)", day, 0);
    /* SQLite would take 30 February for a day of March. */
    return ev_select_column(
        query, "CASE WHEN date($0, '+0 days') = $0 THEN julianday($0) - 2440587.5 END", date, 0);
}

/* Respells the start of `time` as HH:MM or HH:MM:SS, on a clock of 24 hours. */
static size_t read_clock(ev_select *query, size_t time, size_t words) {
    size_t clock = ev_select_column(query, START(DIGITS ":"), time, 0);
    return ev_select_column(
        query,
        "CASE WHEN $0 = '' AND $1 = '' THEN '00:00' "
        "WHEN $0 GLOB '" DIGIT "*' THEN printf('%02d', "
        "CASE WHEN $1 NOT GLOB '[ap]m*' THEN $0 WHEN $0 + 0 BETWEEN 1 AND 12 "
        "THEN $0 % 12 + 12 * ($1 GLOB 'p*') ELSE 99 END) || " REST(DIGITS) " END",
        clock, words);
}

/* Respells a zone as +HH:MM, or as nothing. */
static size_t read_zone(ev_select *query, size_t words) {
    size_t zone = ev_select_column(
        query,
        "replace(replace(replace(CASE WHEN $0 GLOB '[ap]m*' THEN ltrim(substr($0, 3)) ELSE $0 END, "
        "'utc', ''), 'gmt', ''), 'z', '')",
        words, 0);
    return ev_select_column(query,
                            "CASE WHEN $0 GLOB '[-+]" DIGIT "' OR $0 GLOB '[-+]" TWO_DIGITS "' "
                            "THEN printf('%+03d:00', $0) WHEN $0 GLOB '[-+]" FOUR_DIGITS "' "
                            "THEN substr($0, 1, 3) || ':' || substr($0, 4) ELSE $0 END",
                            zone, 0);
}

#define HAS_FRACTION "$0 GLOB '[.,]" DIGIT "*'"

/* From midnight in UTC. */
static size_t count_seconds(ev_select *query, size_t time) {
    size_t rest = ev_select_column(query, REST(DIGITS ":"), time, 0);
    size_t words = ev_select_column(query,
                                    "ltrim(CASE WHEN " HAS_FRACTION
                                    " THEN ltrim(substr($0, 2), '" DIGITS "') ELSE $0 END)",
                                    rest, 0);
    size_t clock = read_clock(query, time, words);
    size_t zone = read_zone(query, words);
    ev_select_write(query,
                    "CASE WHEN " HAS_FRACTION " THEN CAST('0.' || substr($0, 2, 9) AS REAL) "
                    "ELSE 0.0 END + ",
                    rest, 0);
    return ev_select_column(
        query, "round((julianday('1970-01-01 ' || $0 || ' ' || $1) - 2440587.5) * 86400)", clock,
        zone);
}

size_t ev_select_days(ev_select *query, ev_date_order usual, size_t text) {
    size_t parts[PARTS];
    size_t time = split_date(query, text, parts);
    size_t days = count_days(query, usual, parts);
    return ev_select_column(query, "$0 + $1 / 86400", days, count_seconds(query, time));
}
