#include "evolvd/prometheus.h"

#include <inttypes.h>
#include <string.h>

static void begin(ev_exposition *out, const char *name, const char *type, const char *help) {
    out->family = name;
    ev_buffer_printf(&out->text, "# HELP %s %s\n# TYPE %s %s\n", name, help, name, type);
}

void ev_expose_family(ev_exposition *out, const char *name, const char *help) {
    const char *ending = strrchr(name, '_');
    begin(out, name, ending && strcmp(ending, "_total") == 0 ? "counter" : "gauge", help);
}

void ev_expose_sample(ev_exposition *out, const char *labels, double value) {
    ev_buffer_printf(&out->text, labels[0] ? "%s{%s} %.15g\n" : "%s%s %.15g\n", out->family, labels,
                     value);
}

void ev_expose_value(ev_exposition *out, const char *name, const char *help, double value) {
    ev_expose_family(out, name, help);
    ev_expose_sample(out, "", value);
}

void ev_histogram_add(ev_histogram *histogram, const double *bounds, double value) {
    size_t bucket = 0;
    while (bucket < EV_BUCKETS && value > bounds[bucket]) {
        bucket++;
    }
    histogram->counts[bucket]++;
    histogram->sum += value;
}

void ev_expose_histogram_family(ev_exposition *out, const char *name, const char *help) {
    begin(out, name, "histogram", help);
}

void ev_expose_histogram(ev_exposition *out, const char *labels, const double *bounds,
                         const ev_histogram *histogram) {
    ev_buffer *text = &out->text;
    uint64_t count = 0;
    for (size_t i = 0; i < EV_BUCKETS; i++) {
        count += histogram->counts[i];
        ev_buffer_printf(text, "%s_bucket{%s,le=\"%g\"} %" PRIu64 "\n", out->family, labels,
                         bounds[i], count);
    }
    count += histogram->counts[EV_BUCKETS];
    ev_buffer_printf(text, "%s_bucket{%s,le=\"+Inf\"} %" PRIu64 "\n", out->family, labels, count);
    ev_buffer_printf(text, "%s_sum{%s} %.15g\n", out->family, labels, histogram->sum);
    ev_buffer_printf(text, "%s_count{%s} %" PRIu64 "\n", out->family, labels, count);
}
