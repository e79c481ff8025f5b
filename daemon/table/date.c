/* strptime would need a call for each of dozens of layouts, takes 31 February, and follows the
 * locale. Here a date is split into parts once, and each order of them is then tried. */
#include "date.h"

#include "cursor.h"

#include <ctype.h>
#include <strings.h>

static const char *const months[] = {"january",   "february", "march",    "april",
                                     "may",       "june",     "july",     "august",
                                     "september", "october",  "november", "december"};
static const char *const weekdays[] = {"monday", "tuesday",  "wednesday", "thursday",
                                       "friday", "saturday", "sunday"};

typedef struct part {
    int value;
    size_t digits; /* 0 for a month's name */
} part;

static bool take_fixed(ev_cursor *in, size_t digits, int *value) {
    if (digits == 0 || ev_digits_ahead(*in) < digits) {
        return false;
    }
    for (*value = 0; digits > 0; digits--) {
        *value = 10 * *value + (*in->at++ - '0');
    }
    return true;
}

/* A name or at least its first three letters. Gives its place from 1, or 0. */
static int take_name(ev_cursor *in, const char *const *names, size_t count) {
    size_t size = 0;
    while (in->at + size < in->end && isalpha((unsigned char)in->at[size])) {
        size++;
    }
    for (size_t i = 0; size >= 3 && i < count; i++) {
        if (strncasecmp(names[i], in->at, size) == 0) {
            in->at += size;
            (void)ev_take(in, ".");
            return (int)i + 1;
        }
    }
    return 0;
}

static void skip_spaces(ev_cursor *in) {
    while (ev_take_space(in)) {
    }
}

static bool take_part(ev_cursor *in, part *out) {
    static const char *const ordinals[] = {"st", "nd", "rd", "th"};
    out->digits = ev_digits_ahead(*in);
    if (out->digits == 0) {
        out->value = take_name(in, months, EV_COUNT_OF(months));
        return out->value > 0;
    }
    if (out->digits == 3 || out->digits > 4 || !take_fixed(in, out->digits, &out->value)) {
        return false;
    }
    (void)EV_TAKE_ANY(in, ordinals);
    return true;
}

/* The mark between two parts; a space for spaces alone, and 0 for nothing. */
static char take_separator(ev_cursor *in) {
    const char *start = in->at;
    char mark = 0;
    if (in->at < in->end && *in->at && strchr("-/.,", *in->at)) {
        mark = *in->at++;
    }
    skip_spaces(in);
    return (char)(mark || in->at == start ? mark : ' ');
}

/* Seconds ahead of UTC. */
static bool take_zone(ev_cursor *in, int *offset) {
    static const char *const universal[] = {"Z", "z", "UTC", "GMT"};
    (void)EV_TAKE_ANY(in, universal);
    bool behind = ev_take(in, "-");
    int hours = 0;
    int minutes = 0;
    if (behind || ev_take(in, "+")) {
        if (!take_fixed(in, ev_min_size(ev_digits_ahead(*in), 2), &hours) ||
            ((ev_take(in, ":") || in->at < in->end) && !take_fixed(in, 2, &minutes))) {
            return false;
        }
    }
    *offset = (behind ? -60 : 60) * (60 * hours + minutes);
    return hours <= 14 && minutes < 60;
}

static bool take_half_of_day(ev_cursor *in, int *hour) {
    static const char *const mornings[] = {"AM", "am", "a.m."};
    static const char *const afternoons[] = {"PM", "pm", "p.m."};
    bool late = EV_TAKE_ANY(in, afternoons) != NULL;
    if (!late && !EV_TAKE_ANY(in, mornings)) {
        return true;
    }
    bool valid = *hour >= 1 && *hour <= 12;
    *hour = *hour % 12 + (late ? 12 : 0);
    return valid;
}

static double take_fraction(ev_cursor *in) {
    enum { MOST_DIGITS = 9 };
    size_t digits = ev_digits_ahead(*in);
    double numerator = 0;
    double denominator = 1;
    for (size_t i = 0; i < ev_min_size(digits, MOST_DIGITS); i++) {
        numerator = 10 * numerator + (in->at[i] - '0');
        denominator *= 10;
    }
    in->at += digits;
    return numerator / denominator;
}

/* The rest of the cell, which may be empty, as seconds from midnight in UTC. */
static bool take_time(ev_cursor *in, double *seconds) {
    *seconds = 0;
    if (in->at == in->end) {
        return true;
    }
    int hour = 0;
    int minute = 0;
    int second = 0;
    int offset = 0;
    if ((!ev_take(in, "T") && !take_separator(in)) ||
        !take_fixed(in, ev_min_size(ev_digits_ahead(*in), 2), &hour) || !ev_take(in, ":") ||
        !take_fixed(in, 2, &minute)) {
        return false;
    }
    if (ev_take(in, ":")) {
        if (!take_fixed(in, 2, &second)) {
            return false;
        }
        *seconds = ev_take(in, ".") || ev_take(in, ",") ? take_fraction(in) : 0;
    }
    skip_spaces(in);
    bool valid = take_half_of_day(in, &hour);
    skip_spaces(in);
    valid = valid && take_zone(in, &offset) && in->at == in->end && minute < 60 && second <= 60 &&
            (hour < 24 || (hour == 24 && minute + second == 0));
    *seconds += 3600 * hour + 60 * minute + second - offset;
    return valid;
}

/* As in POSIX, 69 is 1969 and 68 is 2068. Excel turns at 30. */
enum { PIVOT = 69, EXCEL_PIVOT = 30 };

static bool count_days(part year_part, part month_part, part day_part, double *days) {
    enum { DAYS_TO_1970 = 719162 };
    static const int before[] = {0, 31, 59, 90, 120, 151, 181, 212, 243, 273, 304, 334, 365};
    int year = year_part.value;
    int month = month_part.value;
    int day = day_part.value;
    if (year_part.digits == 2) {
        year += year < PIVOT ? 2000 : 1900;
    }
    if (year_part.digits < 2 || year < 1 || month_part.digits > 2 || month < 1 || month > 12 ||
        day_part.digits == 0 || day_part.digits > 2 || day < 1) {
        return false;
    }
    bool leap = year % 4 == 0 && (year % 100 != 0 || year % 400 == 0);
    int past = year - 1;
    int count = 365 * past + past / 4 - past / 100 + past / 400 + before[month - 1] +
                (leap && month > 2) + day - 1 - DAYS_TO_1970;
    *days = count;
    return day <= before[month] - before[month - 1] + (leap && month == 2);
}

/* Fills all three parts, with the first of the month for 2024-01 and Jan 2024. */
static bool take_parts(ev_cursor *in, part parts[3], bool *dotted) {
    if (!take_part(in, &parts[0])) {
        return false;
    }
    char first = take_separator(in);
    if (!take_part(in, &parts[1])) {
        return false;
    }
    if (in->at == in->end) {
        bool named = parts[0].digits == 0;
        part year = parts[named];
        parts[1] = parts[!named];
        parts[0] = year;
        parts[2] = (part){1, 1};
        return year.digits == 4 && (named || (first == '-' && parts[1].digits == 2));
    }
    char second = take_separator(in);
    if (!take_part(in, &parts[2])) {
        return false;
    }
    if (parts[0].digits == 0 || parts[1].digits == 0) {
        return true;
    }
    *dotted = first == '.';
    /* 1.2.10 is a version. */
    bool full = parts[0].digits + parts[1].digits + parts[2].digits >= 6;
    return first == second && (first == '-' || first == '/' || (*dotted && full));
}

bool ev_parse_date(ev_cell cell, ev_date *date) {
    *date = (ev_date){0};
    ev_cursor in = ev_cursor_of(cell);
    if (take_name(&in, weekdays, EV_COUNT_OF(weekdays))) {
        (void)take_separator(&in);
    }
    part parts[3];
    double seconds = 0;
    if (!take_parts(&in, parts, &date->dotted) || !take_time(&in, &seconds)) {
        return false;
    }
    ev_date_order shown = parts[0].digits == 4   ? EV_YMD
                          : parts[0].digits == 0 ? EV_MDY
                          : parts[1].digits == 0 ? EV_DMY
                                                 : EV_ORDER_UNKNOWN;
    static const int places[][3] = {
        [EV_DMY] = {2, 1, 0}, [EV_MDY] = {2, 0, 1}, [EV_YMD] = {0, 1, 2}};
    for (ev_date_order order = EV_DMY; order <= EV_YMD; order++) {
        const int *place = places[shown ? shown : order];
        double days = 0;
        if (count_days(parts[place[0]], parts[place[1]], parts[place[2]], &days)) {
            date->orders |= EV_ORDER_BIT(order);
            date->days[order] = days + seconds / 86400;
            part year = parts[place[0]];
            bool disputed = year.digits == 2 && year.value >= EXCEL_PIVOT && year.value < PIVOT;
            date->disputed |= disputed ? EV_ORDER_BIT(order) : 0;
        }
    }
    date->evident = shown != EV_ORDER_UNKNOWN;
    return date->orders != 0;
}
