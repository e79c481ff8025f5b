/* The parts of a workbook, with form feeds between them. They are zipped here, because hardly any
 * change to a zipped file gets past its checksums. */
#include "fuzz.h"
#include "table_laws.h"

#include <string.h>
#include <zip.h>

static const char *const given_parts[] = {"xl/one.xml", "xl/strings.xml", "xl/styles.xml",
                                          "xl/workbook.xml", "xl/two.xml"};

#define RELATION(id, kind, target) \
    "<Relationship Id='" id "' Type='/" kind "' Target='" target "'/>"

static const char *const fixed_parts[][2] = {
    {"[Content_Types].xml", "<Types/>"},
    {"_rels/.rels", RELATION("0", "officeDocument", "xl/workbook.xml")},
    {"xl/_rels/workbook.xml.rels",
     "<all>" RELATION("1", "worksheet", "one.xml") RELATION("2", "worksheet", "/xl/two.xml")
         RELATION("3", "styles", "styles.xml")
             RELATION("4", "sharedStrings", "strings.xml") "</all>"},
};

static void add_part(zip_t *zip, const char *name, const char *text, size_t size) {
    zip_int64_t index = zip_file_add(zip, name, zip_source_buffer(zip, text, size, 0), 0);
    HOLDS(index >= 0 && zip_set_file_compression(zip, (zip_uint64_t)index, ZIP_CM_STORE, 0) == 0,
          "%s", zip_strerror(zip));
}

static ev_buffer zipped(ev_bytes input) {
    zip_source_t *file = zip_source_buffer_create(NULL, 0, 0, NULL);
    zip_t *zip = zip_open_from_source(file, ZIP_TRUNCATE, NULL);
    HOLDS(zip, "cannot start an archive");
    zip_source_keep(file);
    for (size_t i = 0; i < EV_COUNT_OF(fixed_parts); i++) {
        add_part(zip, fixed_parts[i][0], fixed_parts[i][1], strlen(fixed_parts[i][1]));
    }
    const char *at = input.data;
    const char *end = at + input.size;
    for (size_t i = 0; i < EV_COUNT_OF(given_parts) && at < end; i++) {
        const char *feed = memchr(at, '\f', (size_t)(end - at));
        add_part(zip, given_parts[i], at, (size_t)((feed ? feed : end) - at));
        at = feed ? feed + 1 : end;
    }
    HOLDS(zip_close(zip) == 0 && zip_source_open(file) == 0, "cannot finish the archive");
    ev_buffer bytes = {0};
    char chunk[4096];
    for (zip_int64_t size = 0; (size = zip_source_read(file, chunk, sizeof chunk)) > 0;) {
        ev_buffer_append(&bytes, chunk, (size_t)size);
    }
    (void)zip_source_close(file);
    zip_source_free(file);
    return bytes;
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    ev_bytes input = {data, size};
    json_t *overrides = take_overrides(&input);
    if (overrides) {
        ev_buffer workbook = zipped(input);
        check_table_laws(ev_buffer_bytes(&workbook), overrides);
        ev_buffer_free(&workbook);
    }
    json_decref(overrides);
    return 0;
}
