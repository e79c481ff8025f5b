#include "styles.h"

#include "evolvd/json.h"
#include "table/formats/lines.h"
#include "table/formats/moment.h"
#include "xml.h"

#include <ctype.h>
#include <math.h>

typedef struct number_format {
    bool date, time;
    char mask[22]; /* zeros and the marks between them, as in 00000-0000; or "" */
} number_format;

typedef struct reader {
    ev_cell_styles *styles;
    json_t *codes; /* by id */
    bool in_codes, in_cell_styles;
} reader;

/* Steps to the last byte of quoted text, an escape, padding, or a [colour], [$-locale] or [>0]. */
static const char *skip_decoration(const char *at, number_format *format) {
    if (*at == '"' || *at == '[') {
        const char *end = strchr(at + 1, *at == '"' ? '"' : ']');
        bool elapsed = *at == '[' && at + 1 + strspn(at + 1, "hHmMsS") == end && end > at + 1;
        format->time = format->time || elapsed;
        return end ? end : at + strlen(at) - 1;
    }
    return strchr("\\_*", *at) && at[1] ? at + 1 : at;
}

static void find_mask(const char *code, number_format *format) {
    char mask[sizeof format->mask] = {0};
    size_t size = 0;
    for (const char *at = code; *at && *at != ';'; at++) {
        if (!strchr("0- \\\"", *at) || size + 1 == sizeof mask) {
            return;
        }
        if (*at != '\\' && *at != '"') {
            mask[size++] = *at;
        }
    }
    if (size > 1 && mask[0] == '0' && mask[size - 1] == '0') {
        memcpy(format->mask, mask, sizeof mask);
    }
}

static number_format from_code(const char *code) {
    number_format format = {0};
    bool month_or_minute = false;
    for (const char *at = code; *at && *at != ';'; at = skip_decoration(at, &format) + 1) {
        int letter = tolower((unsigned char)*at);
        format.date = format.date || letter == 'y' || letter == 'd';
        format.time = format.time || letter == 'h' || letter == 's';
        month_or_minute = month_or_minute || letter == 'm';
    }
    format.date = format.date || (month_or_minute && !format.time);
    find_mask(code, &format);
    return format;
}

/* Those from 27 to 36 and from 50 on are East Asian and Thai. */
static number_format built_in(size_t id) {
    static const struct {
        size_t first, last;
        bool date, time;
    } ranges[] = {{14, 17, true, false}, {18, 21, false, true}, {22, 22, true, true},
                  {27, 31, true, false}, {32, 33, false, true}, {34, 36, true, false},
                  {45, 47, false, true}, {50, 58, true, false}, {71, 74, true, false},
                  {75, 76, false, true}, {77, 77, true, true},  {78, 80, false, true},
                  {81, 81, true, false}};
    for (size_t i = 0; i < EV_COUNT_OF(ranges); i++) {
        if (id >= ranges[i].first && id <= ranges[i].last) {
            return (number_format){.date = ranges[i].date, .time = ranges[i].time};
        }
    }
    return (number_format){0};
}

static bool open_element(void *context, const ev_xml_element *element, ev_error *error) {
    enum { MOST_CODES = 65536, LONGEST_CODE = 255 }; /* as in Excel */
    reader *in = context;
    const char *id = ev_xml_attribute(element, "numFmtId");
    in->in_codes = in->in_codes || ev_xml_is(element->name, "numFmts");
    in->in_cell_styles = in->in_cell_styles || ev_xml_is(element->name, "cellXfs");
    if (in->in_codes && ev_xml_is(element->name, "numFmt")) {
        const char *code = ev_xml_attribute(element, "formatCode");
        return json_object_size(in->codes) < MOST_CODES && strlen(code) <= 4 * LONGEST_CODE
                   ? ev_json_set(in->codes, id, json_string(code), error)
                   : EV_FAIL(error, EV_ERR_TOO_LARGE,
                             "the workbook's number formats are too many or too long");
    }
    if (in->in_cell_styles && ev_xml_is(element->name, "xf")) {
        const char *code = ev_member_text(in->codes, id);
        size_t number = 0;
        (void)ev_parse_index(ev_cell_of(id), &number);
        number_format format = code ? from_code(code) : built_in(number);
        EV_BUFFER_PUT(&in->styles->formats, format);
        return in->styles->formats.size <= 16 * MOST_CODES * sizeof format
                   ? ev_buffer_check(&in->styles->formats, error)
                   : EV_FAIL(error, EV_ERR_TOO_LARGE, "the workbook has too many styles");
    }
    return true;
}

static bool close_element(void *context, const char *name, ev_bytes text, ev_error *unused) {
    (void)text, (void)unused;
    reader *in = context;
    in->in_codes = in->in_codes && !ev_xml_is(name, "numFmts");
    in->in_cell_styles = in->in_cell_styles && !ev_xml_is(name, "cellXfs");
    return true;
}

bool ev_cell_styles_read(ev_archive *archive, const char *part, ev_cell_styles *styles,
                         ev_error *error) {
    reader in = {.styles = styles, .codes = ev_json_checked(json_object(), error)};
    bool ok = in.codes &&
              ev_xml_walk(archive, part, (ev_xml_visitor){&in, open_element, close_element}, error);
    json_decref(in.codes);
    return ok;
}

static bool show_moment(const number_format *format, bool from_1904, double days, ev_buffer *out) {
    enum { FROM_1900 = 25569, FROM_1904 = 24107, FALSE_LEAP_DAY = 60 };
    static const double year_1 = -719162;
    static const double year_10000 = 2932897;
    if (format->date) {
        /* Excel counts a 29 February 1900. Programs that write earlier years do not. */
        days -= from_1904 ? FROM_1904 : FROM_1900 - (days > 0 && days < FALSE_LEAP_DAY);
    }
    if (!(days >= (format->date ? year_1 : 0) && days < year_10000 - 1e-6)) {
        return false;
    }
    int64_t milliseconds = llround(days * EV_MILLISECONDS_A_DAY);
    if (format->date) {
        ev_write_moment(out, milliseconds, format->time);
    } else {
        ev_write_clock(out, milliseconds);
    }
    return true;
}

static bool show_code(const char *mask, double value, ev_buffer *out) {
    if (!(value >= 0 && value < 1e15 && value == floor(value))) {
        return false;
    }
    char shown[sizeof((number_format *)NULL)->mask];
    uint64_t rest = (uint64_t)value;
    size_t size = strlen(mask);
    for (size_t i = size; i-- > 0;) {
        shown[i] = (char)(mask[i] == '0' ? '0' + (int)(rest % 10) : mask[i]);
        rest /= mask[i] == '0' ? 10 : 1;
    }
    if (rest > 0) {
        ev_buffer_printf(out, "%llu", (unsigned long long)rest);
    }
    ev_buffer_append(out, shown, size);
    return true;
}

bool ev_cell_styles_show(const ev_cell_styles *styles, size_t style, double value, ev_buffer *out) {
    if (style >= styles->formats.size / sizeof(number_format)) {
        return false;
    }
    const number_format *format = (const number_format *)(const void *)styles->formats.data + style;
    return format->date || format->time ? show_moment(format, styles->from_1904, value, out)
                                        : format->mask[0] && show_code(format->mask, value, out);
}
