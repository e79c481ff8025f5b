/* An amount is respelled as a plain number and then parsed, so that 12.3% is the very double that
 * 0.123 is. */
#include "amount.h"

#include "cursor.h"
#include "parse_double.h"

#include <math.h>
#include <utf8proc.h>

enum { LONGEST = 96 };

/* The hyphen, the minus sign and the en dash. */
static const char *const minus_signs[] = {"-", "\u2212", "\u2013"};

/* Those with no sign of their own in Unicode, or that are often written as a code. */
static const char *const currency_words[] = {
    "USD", "EUR", "GBP", "CHF", "JPY", "CNY", "INR", "CAD", "AUD",     "BRL",    "SEK",
    "NOK", "DKK", "PLN", "kr.", "kr",  "Rs.", "Rs",  "Fr.", "z\u0142", "K\u010d"};

typedef struct parser {
    ev_cursor in;
    ev_amount *amount;
    int signs, opened, closed;
    bool negative;
    char plain[LONGEST + sizeof "e-2"];
    size_t size;
} parser;

/* A sign such as $ or €, perhaps after a country's letters, as in R$ and US$. */
static bool take_currency_sign(ev_cursor *in) {
    const char *at = in->at;
    while (at < in->end && at - in->at < 2 && *at >= 'A' && *at <= 'Z') {
        at++;
    }
    utf8proc_int32_t character = 0;
    utf8proc_ssize_t size =
        utf8proc_iterate((const utf8proc_uint8_t *)at, in->end - at, &character);
    if (size < 1 || utf8proc_category(character) != UTF8PROC_CATEGORY_SC) {
        return false;
    }
    in->at = at + size;
    return true;
}

static bool take_unit(parser *parse) {
    ev_cursor *in = &parse->in;
    const char *start = in->at;
    if (parse->amount->unit.size > 0 ||
        !(ev_take(in, "%") || take_currency_sign(in) || EV_TAKE_ANY(in, currency_words))) {
        return false;
    }
    parse->amount->unit = (ev_cell){.text = start, .size = (size_t)(in->at - start)};
    return true;
}

/* Signs, brackets and the unit come in any order, on either side of the digits. */
static void take_ornaments(parser *parse, bool leading) {
    ev_cursor *in = &parse->in;
    while (in->at < in->end && ev_digits_ahead(*in) == 0) {
        if (EV_TAKE_ANY(in, minus_signs)) {
            parse->signs++;
            parse->negative = true;
        } else if (leading && ev_take(in, "+")) {
            parse->signs++;
        } else if (ev_take(in, leading ? "(" : ")")) {
            *(leading ? &parse->opened : &parse->closed) += 1;
        } else if (!ev_take_space(in) && !take_unit(parse)) {
            return;
        }
    }
}

static size_t copy_digits(parser *parse) {
    size_t count = ev_digits_ahead(parse->in);
    memcpy(parse->plain + parse->size, parse->in.at, count);
    parse->size += count;
    parse->in.at += count;
    return count;
}

/* Steps past a thousands mark that has digits after it, and returns its kind; otherwise 0. */
static char take_group_mark(ev_cursor *in, char decimal) {
    const char other[] = {ev_other_decimal(decimal), '\0'};
    ev_cursor ahead = *in;
    char kind = 0;
    if (ev_take(&ahead, other)) {
        kind = other[0];
    } else if (ev_take(&ahead, "'") || ev_take(&ahead, "\u2019")) {
        kind = '\'';
    } else if (ev_take_space(&ahead)) {
        kind = ' ';
    }
    if (!kind || ev_digits_ahead(ahead) == 0) {
        return 0;
    }
    *in = ahead;
    return kind;
}

/* Groups are of three digits, or in India of two before the last. */
static bool take_digits(parser *parse, char decimal) {
    ev_amount *amount = parse->amount;
    size_t first = copy_digits(parse);
    bool may_group = first >= 1 && first <= 3 && parse->plain[0] != '0';
    size_t groups = 0;
    size_t middle = 0;
    size_t last = 0;
    char mark = 0;
    for (char next = 0; may_group && (next = take_group_mark(&parse->in, decimal)); groups++) {
        if (groups > 0 && (next != mark || (groups > 1 && last != middle))) {
            return false;
        }
        mark = next;
        middle = last;
        last = copy_digits(parse);
    }
    if (groups > 0 && (last != 3 || (groups > 1 && middle != 3 && (middle != 2 || first > 2)))) {
        return false;
    }
    bool fractional = ev_take(&parse->in, (const char[]){decimal, '\0'});
    parse->plain[parse->size++] = '.';
    size_t decimals = fractional ? copy_digits(parse) : 0;
    amount->grouped = groups > 0;
    amount->marked = fractional || mark == ev_other_decimal(decimal);
    amount->ambiguous =
        fractional ? groups == 0 && may_group && decimals == 3 : groups == 1 && amount->marked;
    return fractional ? decimals > 0 : first > 0;
}

static bool take_exponent(parser *parse) {
    ev_cursor ahead = parse->in;
    if (!ev_take(&ahead, "e") && !ev_take(&ahead, "E")) {
        return false;
    }
    bool negative = !ev_take(&ahead, "+") && EV_TAKE_ANY(&ahead, minus_signs);
    if (ev_digits_ahead(ahead) == 0) {
        return false;
    }
    parse->in = ahead;
    parse->plain[parse->size++] = 'e';
    parse->plain[parse->size++] = negative ? '-' : '+';
    copy_digits(parse);
    parse->amount->ambiguous = false;
    return true;
}

bool ev_parse_amount(ev_cell cell, char decimal, ev_amount *amount) {
    *amount = (ev_amount){.unit = {.text = ""}};
    if (cell.size >= LONGEST) {
        return false;
    }
    parser parse = {.in = ev_cursor_of(cell), .amount = amount};
    take_ornaments(&parse, true);
    if (parse.in.at == parse.in.end) {
        /* The accounting format shows zero as a currency and a dash. */
        return parse.negative && parse.signs == 1 && !parse.opened && amount->unit.size > 0 &&
               !ev_cell_is(amount->unit, "%");
    }
    if (!take_digits(&parse, decimal)) {
        return false;
    }
    bool scaled = take_exponent(&parse);
    take_ornaments(&parse, false);
    bool percent = ev_cell_is(amount->unit, "%");
    if (percent) {
        memcpy(parse.plain + parse.size, "e-2", sizeof "e-2");
        parse.size += strlen("e-2");
    }
    if (parse.in.at != parse.in.end || parse.opened != parse.closed ||
        parse.signs + parse.opened > 1 || (percent && scaled) ||
        !ev_parse_double(parse.plain, parse.size, '.', &amount->value)) {
        return false;
    }
    amount->value = parse.negative || parse.opened ? -amount->value : amount->value;
    return isfinite(amount->value);
}
