/* Parts are found through the lists of relationships, as their names are up to the writer. */
#include "workbook.h"

#include "evolvd/json.h"
#include "table/formats/formats.h"
#include "xml.h"

#include <stdio.h>

enum { LONGEST_PATH = 512, MOST_PARTS = 10000 };

typedef struct reader {
    ev_workbook *book;
    char folder[LONGEST_PATH]; /* that relative targets start from, with its slash */
    json_t *parts;             /* by kind, such as "styles" */
    json_t *worksheets;        /* parts by id */
    bool phonetic;             /* within a reading aid, which is no part of a string's text */
} reader;

bool ev_archive_is_workbook(const ev_archive *archive) {
    return ev_archive_has(archive, "[Content_Types].xml") && ev_archive_has(archive, "_rels/.rels");
}

static const char *last_step(const char *path) {
    const char *slash = strrchr(path, '/');
    return slash ? slash + 1 : path;
}

static bool fail_many_parts(ev_error *error) {
    return EV_FAIL(error, EV_ERR_TOO_LARGE, "the workbook has more than %d parts", MOST_PARTS);
}

static bool open_relationship(void *context, const ev_xml_element *element, ev_error *error) {
    reader *in = context;
    if (!ev_xml_is(element->name, "Relationship")) {
        return true;
    }
    if (json_object_size(in->parts) + json_object_size(in->worksheets) > MOST_PARTS) {
        return fail_many_parts(error);
    }
    const char *kind = last_step(ev_xml_attribute(element, "Type"));
    const char *target = ev_xml_attribute(element, "Target");
    if (strlen(in->folder) + strlen(target) >= LONGEST_PATH) {
        return true; /* a link to elsewhere */
    }
    json_t *part =
        target[0] == '/' ? json_string(target + 1) : json_sprintf("%s%s", in->folder, target);
    return ev_xml_is(kind, "worksheet")
               ? ev_json_set(in->worksheets, ev_xml_attribute(element, "Id"), part, error)
               : ev_json_set(in->parts, kind, part, error);
}

/* Of the part `owner`, or of the package for "". */
static bool read_relationships(reader *in, const char *owner, ev_error *error) {
    const char *name = last_step(owner);
    char part[3 * LONGEST_PATH];
    (void)snprintf(in->folder, sizeof in->folder, "%.*s", (int)(name - owner), owner);
    (void)snprintf(part, sizeof part, "%s_rels/%s.rels", in->folder, name);
    return ev_xml_walk(in->book->archive, part, (ev_xml_visitor){in, open_relationship, NULL},
                       error);
}

static bool open_in_workbook(void *context, const ev_xml_element *element, ev_error *error) {
    const reader *in = context;
    ev_workbook *book = in->book;
    if (ev_xml_is(element->name, "workbookPr")) {
        /* Excel adds a second element of this name, for its extensions. */
        book->styles.from_1904 =
            book->styles.from_1904 || ev_xml_is_true(ev_xml_attribute(element, "date1904"));
    } else if (ev_xml_is(element->name, "calcPr")) {
        book->uncalculated = ev_xml_is_true(ev_xml_attribute(element, "fullCalcOnLoad"));
    } else if (ev_xml_is(element->name, "sheet")) {
        json_t *part = json_object_get(in->worksheets, ev_xml_attribute(element, "id"));
        const char *state = ev_xml_attribute(element, "state");
        if (json_array_size(book->sheets) > MOST_PARTS) {
            return fail_many_parts(error);
        }
        return !part || ev_json_push(book->sheets,
                                     json_pack("{ss sO sb}", "name",
                                               ev_xml_attribute(element, "name"), "part", part,
                                               "hidden", state[0] && !ev_xml_is(state, "visible")),
                                     error);
    }
    return true;
}

static bool open_in_strings(void *context, const ev_xml_element *element, ev_error *unused) {
    (void)unused;
    reader *in = context;
    in->phonetic = in->phonetic || ev_xml_is(element->name, "rPh");
    return true;
}

static bool close_in_strings(void *context, const char *name, ev_bytes text, ev_error *error) {
    reader *in = context;
    ev_workbook *book = in->book;
    if (ev_xml_is(name, "t") && !in->phonetic) {
        ev_xml_append_string(&book->strings, text);
    } else if (ev_xml_is(name, "si")) {
        EV_BUFFER_PUT(&book->string_ends, book->strings.size);
    }
    in->phonetic = in->phonetic && !ev_xml_is(name, "rPh");
    return ev_buffer_check(&book->strings, error) && ev_buffer_check(&book->string_ends, error);
}

static bool read_parts(reader *in, ev_error *error) {
    ev_archive *archive = in->book->archive;
    if (!read_relationships(in, "", error)) {
        return false;
    }
    const char *named = ev_member_text(in->parts, "officeDocument");
    char main_part[LONGEST_PATH];
    (void)snprintf(main_part, sizeof main_part, "%s", named ? named : "xl/workbook.xml");
    if (!read_relationships(in, main_part, error) ||
        !ev_xml_walk(archive, main_part, (ev_xml_visitor){in, open_in_workbook, NULL}, error)) {
        return false;
    }
    /* Some writers list the strings though they have none. A cell that needs one is then refused.
     */
    const char *styles = ev_member_text(in->parts, "styles");
    const char *strings = ev_member_text(in->parts, "sharedStrings");
    return (!styles || ev_cell_styles_read(archive, styles, &in->book->styles, error)) &&
           (!strings || !ev_archive_has(archive, strings) ||
            ev_xml_walk(archive, strings, (ev_xml_visitor){in, open_in_strings, close_in_strings},
                        error));
}

bool ev_workbook_open(ev_archive *archive, ev_workbook *book, ev_error *error) {
    *book = (ev_workbook){.archive = archive, .sheets = json_array()};
    reader in = {.book = book, .parts = json_object(), .worksheets = json_object()};
    bool ok = book->sheets && in.parts && in.worksheets ? read_parts(&in, error)
                                                        : EV_OUT_OF_MEMORY(error);
    json_decref(in.parts);
    json_decref(in.worksheets);
    return ok;
}

void ev_workbook_close(ev_workbook *book) {
    json_decref(book->sheets);
    ev_buffer_free(&book->styles.formats);
    ev_buffer_free(&book->strings);
    ev_buffer_free(&book->string_ends);
}

bool ev_workbook_string(const ev_workbook *book, size_t index, ev_cell *cell) {
    if (index >= book->string_ends.size / sizeof(size_t)) {
        return false;
    }
    const size_t *ends = (const size_t *)(const void *)book->string_ends.data;
    size_t start = index > 0 ? ends[index - 1] : 0;
    *cell = (ev_cell){.text = ends[index] > start ? book->strings.data + start : "",
                      .size = ends[index] - start};
    return true;
}
