/* Takes the wrapping off a table's bytes, and hands them to the reader of their format. */
#include "evolvd/json.h"
#include "formats/expand.h"
#include "formats/foreign.h"
#include "formats/formats.h"

#include <string.h>

typedef struct text_format {
    const char *name;
    bool (*fits)(const ev_text *text);
    ev_table *(*read)(const ev_text *text, const ev_read_options *options, ev_error *error);
} text_format;

/* The first that fits is taken. */
static const text_format text_formats[] = {
    {"jsonl", ev_text_is_json_lines, ev_read_json_lines},
    {"json", ev_text_is_json, ev_read_json_rows},
    {"arff", ev_text_is_arff, ev_read_arff},
    {"libsvm", ev_text_is_libsvm, ev_read_libsvm},
    {"delimited", NULL, ev_read_delimited},
};

static const char workbook_format[] = "xlsx";

const char *ev_table_format_named(const char *name) {
    for (size_t i = 0; i < EV_COUNT_OF(text_formats); i++) {
        if (strcmp(name, text_formats[i].name) == 0) {
            return text_formats[i].name;
        }
    }
    return strcmp(name, workbook_format) == 0 ? workbook_format : NULL;
}

bool ev_report_dialect(const ev_read_options *options, const char *name, const char *value,
                       ev_error *error) {
    return !options->dialect || !value ||
           ev_json_set(options->dialect, name, json_string(value), error);
}

/* NULL if it is to be guessed. */
static const char *settled_format(const ev_text *text, const ev_read_options *options) {
    const char *name = ev_override_text(options, "format");
    name = name ? name : ev_member_text(options->accepted, "format");
    if (!name && ev_override_text(options, "delimiter")) {
        return "delimited";
    }
    if (!name && json_is_null(options->accepted)) {
        return ev_text_is_json(text) ? "json" : "delimited";
    }
    return name;
}

static const text_format *choose_format(const ev_text *text, const ev_read_options *options,
                                        ev_error *error) {
    const char *name = settled_format(text, options);
    if (!name && !ev_check_not_foreign_text(
                     (ev_bytes){text->start, (size_t)(text->end - text->start)}, error)) {
        return NULL;
    }
    for (const text_format *at = text_formats; at < text_formats + EV_COUNT_OF(text_formats);
         at++) {
        if (name ? strcmp(name, at->name) == 0 : !at->fits || at->fits(text)) {
            return at;
        }
    }
    (void)EV_FAIL_FIELD(error, "format", "format is %s, but the table is text", name);
    return NULL;
}

/* Not an error, because a job's overrides apply to all its tables, whatever their formats. */
static bool warn_of_idle_overrides(const text_format *format, const ev_read_options *options,
                                   ev_error *error) {
    static const char *const names[] = {"sheet",  "comment", "delimiter",
                                        "header", "skip",    "skip_last"};
    size_t count = format->read == ev_read_delimited ? 1 : EV_COUNT_OF(names);
    bool ok = true;
    for (size_t i = 0; ok && i < count; i++) {
        ok = !json_object_get(options->overrides, names[i]) ||
             ev_warn(options->warnings, error, "override_ignored", NULL,
                     "%s has no effect on a table whose format is %s", names[i], format->name);
    }
    return ok;
}

static ev_table *read_text(ev_bytes bytes, const ev_read_options *options, ev_error *error) {
    ev_text text;
    const text_format *format = NULL;
    if (ev_text_decode(bytes, options, &text, error)) {
        format = choose_format(&text, options, error);
    }
    /* Delimited text also says in which column the flaw is. */
    if (format && text.flaw && format->read != ev_read_delimited) {
        ev_text_report_flaw(&text, error);
        format = NULL;
    }
    ev_table *table = format && ev_report_dialect(options, "format", format->name, error) &&
                              warn_of_idle_overrides(format, options, error)
                          ? format->read(&text, options, error)
                          : NULL;
    ev_buffer_free(&text.owned);
    return table;
}

static ev_table *read_workbook(ev_archive *archive, const ev_read_options *options,
                               ev_error *error) {
    const char *given = ev_override_text(options, "format");
    if (given && strcmp(given, workbook_format) != 0) {
        (void)EV_FAIL_FIELD(error, "format", "format is %s, but the table is an xlsx workbook",
                            given);
        return NULL;
    }
    return ev_report_dialect(options, "format", workbook_format, error)
               ? ev_read_workbook(archive, options, error)
               : NULL;
}

/* `outer` names the wrapping that the bytes came out of, or is NULL. */
static ev_table *unwrap(ev_bytes bytes, const char *outer, size_t limit,
                        const ev_read_options *options, ev_error *error) {
    const char *wrapping = ev_is_archive(bytes) ? "zip" : ev_compression_of(bytes);
    if (!wrapping) {
        return options->accepted || ev_check_not_foreign_binary(bytes, error)
                   ? read_text(bytes, options, error)
                   : NULL;
    }
    ev_read_options inner = *options;
    ev_archive archive = {0};
    ev_buffer contents = {0};
    ev_table *table = NULL;
    inner.mapped = false;
    bool ok = !ev_is_archive(bytes) || (ev_archive_open(bytes, limit, &archive, error) &&
                                        ev_check_not_foreign_archive(&archive, error));
    if (ok && archive.zip && ev_archive_is_workbook(&archive)) {
        table = read_workbook(&archive, &inner, error);
    } else if (ok && outer) {
        ev_error_set(error, EV_ERR_BAD_TABLE, "the table is compressed twice, with %s and then %s",
                     wrapping, outer);
        ev_error_hint(error, "undo one of the two");
    } else if (ok && (archive.zip ? ev_archive_read_only_file(&archive, &contents, error)
                                  : ev_expand(bytes, limit, &contents, error))) {
        table = ev_report_dialect(options, "compression", wrapping, error)
                    ? unwrap(ev_buffer_bytes(&contents), wrapping, limit, &inner, error)
                    : NULL;
    }
    ev_archive_close(&archive);
    ev_buffer_free(&contents);
    return table;
}

ev_table *ev_table_read(ev_bytes bytes, const ev_read_options *options, ev_error *error) {
    static const ev_read_options defaults = {0};
    options = options ? options : &defaults;
    return unwrap(bytes, NULL, ev_expansion_limit(bytes.size, options), options, error);
}
