/* Walks an XML part of a workbook as it is expanded. A document type is refused, so no entity is
 * ever defined, expanded or fetched. */
#ifndef EVOLVD_TABLE_XML_H
#define EVOLVD_TABLE_XML_H

#include "table/formats/archive.h"

#include <string.h>

/* Names come without their prefixes, which differ between writers. */
typedef struct ev_xml_element {
    const char *name;
    const char **attributes;
} ev_xml_element;

typedef struct ev_xml_visitor {
    void *context;
    bool (*open)(void *context, const ev_xml_element *element, ev_error *error);
    /* Optional. `text` is all that follows the element's last child, and ends with a NUL. */
    bool (*close)(void *context, const char *name, ev_bytes text, ev_error *error);
} ev_xml_visitor;

bool ev_xml_walk(ev_archive *archive, const char *part, ev_xml_visitor visitor, ev_error *error);

/* "" if there is none. */
const char *ev_xml_attribute(const ev_xml_element *element, const char *name);

static inline bool ev_xml_is(const char *text, const char *other) {
    return strcmp(text, other) == 0;
}

static inline bool ev_xml_is_true(const char *text) {
    return ev_xml_is(text, "1") || ev_xml_is(text, "true");
}

/* Appends a string's text, with the _x000D_ escapes of Office undone. */
void ev_xml_append_string(ev_buffer *out, ev_bytes text);

#endif
