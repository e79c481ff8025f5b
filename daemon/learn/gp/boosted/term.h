/* Terms as trees, and their translation to programs and formulas.
 *
 * Every node of a term has a scale and an offset, which suits search and tuning but says most
 * things twice. Folding moves them outwards until only the constants that matter are left, and the
 * last scale and offset go to the model's weights and intercepts. So a folded term's size depends
 * on its operators alone, and tuning cannot take it over a limit that the search kept. */
#ifndef EVOLVD_BOOSTED_TERM_H
#define EVOLVD_BOOSTED_TERM_H

#include "evolvd/tune_kernels.h"
#include "learn/gp/boosted/settings.h"
#include "learn/gp/features.h"

/* What terms are made of. */
typedef struct ev_vocabulary {
    const ev_features *features;
    const ev_boost_settings *settings;
} ev_vocabulary;

static inline ev_term_node *ev_term_root(ev_term *term) {
    return &term->nodes[term->length - 1];
}

/* Makes the node's value scale * (its value) + offset. */
static inline void ev_term_rescale(ev_term_node *node, double scale, double offset) {
    node->scale = (float)(node->scale * scale);
    node->offset = (float)(node->offset * scale + offset);
}

/* The first node of the subtree whose root is at `root`. */
size_t ev_term_subtree_start(const ev_term *term, size_t root);

void ev_term_subtree(const ev_term *term, size_t root, ev_term *copy);

/* `child` is `parent` with the subtree at `root` replaced; false if it would have no node to spare.
 */
bool ev_term_replace(const ev_term *parent, size_t root, const ev_term *part, ev_term *child);

/* The nodes that an operator adds to a folded term, and the size of a whole one. */
size_t ev_term_op_size(uint32_t op, ev_vocabulary vocabulary);
size_t ev_term_size(const ev_term *term, ev_vocabulary vocabulary);

/* The term is scale * (the folded term) + offset. */
typedef struct ev_folded {
    double scale;
    double offset;
    double typical; /* the folded term's value where every feature is at its centre */
} ev_folded;

/* Over the features. Writes at most ev_term_size genes, and their number to `*length`. */
ev_folded ev_term_to_program(const ev_term *term, ev_vocabulary vocabulary, ev_gene *genes,
                             size_t *length);

/* Over the user's columns, with short constants. Pushes onto `formula`. The offset is NaN if the
 * columns' scales are too extreme for doubles. */
ev_folded ev_term_to_formula(const ev_term *term, ev_vocabulary vocabulary, ev_formula *formula);

#endif
