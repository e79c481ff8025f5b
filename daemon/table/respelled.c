#include "respelled.h"

#include <string.h>

static int32_t find_known(const ev_names *levels, size_t known, const char *text) {
    int32_t code = ev_names_find(levels, ev_cell_of(text));
    return code != EV_NO_NAME && (size_t)code < known ? code : EV_NO_NAME;
}

static int32_t find_boolean(const ev_names *levels, size_t known, ev_cell cell) {
    static const char *const spellings[] = {"true", "True", "TRUE", "false", "False", "FALSE"};
    int32_t code = EV_NO_NAME;
    for (size_t i = 0; code == EV_NO_NAME && i < EV_COUNT_OF(spellings); i++) {
        if (ev_cell_is_any_case(cell, spellings[i])) {
            code = find_known(levels, known, spellings[i]);
        }
    }
    return code;
}

int32_t ev_find_respelled(const ev_names *levels, size_t known, ev_cell cell) {
    static const char point[] = ".0";
    char text[32] = {0};
    if (known == 0 || cell.size == 0 || cell.size + sizeof point > sizeof text) {
        return EV_NO_NAME;
    }
    memcpy(text, cell.text, cell.size);
    char *digits = text + (text[0] == '-');
    char *rest = digits + strspn(digits, "0123456789");
    if (rest == digits) {
        return find_boolean(levels, known, cell);
    }
    if (*rest == '\0') {
        memcpy(rest, point, sizeof point);
    } else if (strcmp(rest, point) == 0) {
        *rest = '\0';
    }
    return find_known(levels, known, text);
}
