/* Most numbers in tables are short, and a general parser spends its time on them mispredicting
 * their signs and lengths. This one works on all their bytes at once, in a 64-bit word. */
#ifndef EVOLVD_TABLE_SHORT_NUMBER_H
#define EVOLVD_TABLE_SHORT_NUMBER_H

#include "cell.h"

#include <endian.h>
#include <string.h>

#define EV_EACH_BYTE(byte) (UINT64_C(0x0101010101010101) * (unsigned char)(byte))

/* 1 to 8 bytes, the first lowest, then zeros. The loads overlap, so as to stay inside the text. */
static inline uint64_t ev_load_word(const unsigned char *text, size_t size) {
    if (size < 4) {
        return text[0] | (uint64_t)text[size / 2] << 8 * (size / 2) |
               (uint64_t)text[size - 1] << 8 * (size - 1);
    }
    uint32_t head = 0;
    uint32_t tail = 0;
    memcpy(&head, text, sizeof head);
    memcpy(&tail, text + size - sizeof tail, sizeof tail);
    return le32toh(head) | (uint64_t)le32toh(tail) << 8 * (size - sizeof tail);
}

/* Each byte is a digit's value, and the lowest leads. Joins them in twos, fours and then all. */
static inline uint32_t ev_join_digits(uint64_t word) {
    word = (word * 10 + (word >> 8U)) & 0x00ff00ff00ff00ffU;
    word = (word * 100 + (word >> 16U)) & 0x0000ffff0000ffffU;
    return (uint32_t)(word * 10000 + (word >> 32U));
}

/* Reads up to 8 bytes of digits, with an optional minus and decimal mark, unless they are a whole
 * number with a leading zero. Both sides of the division are exact, so it rounds as strtod does. */
static inline bool ev_read_short_number(ev_cell cell, char decimal, double *value) {
    static const double scales[2][8] = {{1, 1e1, 1e2, 1e3, 1e4, 1e5, 1e6, 1e7},
                                        {-1, -1e1, -1e2, -1e3, -1e4, -1e5, -1e6, -1e7}};
    if (cell.size == 0 || cell.size > sizeof(uint64_t)) {
        return false;
    }
    size_t negative = cell.text[0] == '-';
    uint64_t word = ev_load_word((const unsigned char *)cell.text, cell.size) >> 8 * negative;
    uint64_t others = word ^ EV_EACH_BYTE(decimal);
    uint64_t marks = (others - EV_EACH_BYTE(1)) & ~others & EV_EACH_BYTE(0x80);
    size_t marked = marks != 0;
    size_t digits = cell.size - negative - marked;
    size_t code = (size_t)(cell.text[0] == '0') & (size_t)(digits > 1) & (marked ^ 1U);
    if (digits == 0 || code) {
        return false;
    }
    uint64_t before_mark = ((marks & -marks) >> 7U) - 1;
    word = (word & before_mark) | (word >> 8U & ~before_mark);
    word = (word ^ EV_EACH_BYTE('0')) << 8 * (sizeof word - digits);
    if ((word | (word + EV_EACH_BYTE(0x80 - 10))) & EV_EACH_BYTE(0x80)) {
        return false;
    }
    size_t decimals = marked * (digits - (size_t)__builtin_ctzll(marks | UINT64_C(1) << 63U) / 8);
    *value = ev_join_digits(word) / scales[negative][decimals];
    return true;
}

#endif
