#include "settings.h"
#include "evolvd/suggest.h"

#include <ctype.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

typedef enum setting_type { TEXT, SWITCH, COUNT, BYTES, SECONDS } setting_type;

typedef struct setting {
    const char *name;
    setting_type type;
    size_t offset;
    const char *fallback; /* NULL for text that may be left unset */
    double minimum, maximum;
    const char *description;
} setting;

#define AT(member) offsetof(ev_settings, member)

static const setting settings_table[] = {
    {"listen", TEXT, AT(api.listen), "127.0.0.1:8080", 0, 0,
     "HOST:PORT to serve on; port 0 takes a free one"},
    {"data-dir", TEXT, AT(data_dir), "evolvd-data", 0, 0,
     "Where the database, tables and models are kept"},
    {"devices", TEXT, AT(sched.devices), "auto", 0, 0,
     "auto (every GPU and the CPU), or a list such as cuda:0,cuda:1,cpu"},
    {"workers", COUNT, AT(sched.workers), "0", 0, 512,
     "Workers on each device; 0 is one for each core, and at most 16 on a GPU"},
    {"max-running-jobs", COUNT, AT(sched.max_running_jobs), "8", 1, 1024,
     "Jobs that share a device at once; the others wait in the queue"},
    {"express-seconds", SECONDS, AT(sched.express_seconds), "10", 0, 86400,
     "A job that has waited this long may run this long beside those; 0 never lets it"},
    {"checkpoint-seconds", SECONDS, AT(sched.checkpoint_seconds), "3", 0.01, 86400,
     "Time between a job's checkpoints"},
    {"max-attempts", COUNT, AT(sched.max_attempts), "10", 1, 1000000,
     "A job fails once the daemon has died this often between two of its checkpoints"},
    {"mpi-hosts", TEXT, AT(sched.mpi.hosts), NULL, 0, 0,
     "Where a job's ranks run, such as one:8,two:8; otherwise on this host"},
    {"mpi-launcher", TEXT, AT(sched.mpi.launcher), NULL, 0, 0,
     "The command that starts {ranks} ranks on {hosts}; otherwise mpirun"},
    {"mpi-worker", TEXT, AT(sched.mpi.worker), NULL, 0, 0,
     "The path of evolvd-worker on those hosts; otherwise beside this program"},
    {"max-ranks", COUNT, AT(sched.mpi.max_ranks), "0", 0, EV_MAX_RANKS,
     "The most that a job may ask for; 0 is the hosts' slots, or else the cores but at least 4"},
    {"request-workers", COUNT, AT(request_workers), "4", 1, 256,
     "Threads for slow requests: uploads, submissions, curves and long predictions"},
    {"max-memory", BYTES, AT(max_memory), "0", 0, 1e15,
     "Host memory for tables and fits; 0 is whatever the host has free"},
    {"cached-models", COUNT, AT(cached_models), "16", 1, 100000,
     "Models kept in memory. Fewer are kept if their stored forms come to over a 32nd of memory"},
    {"log-level", TEXT, AT(log_level), "info", 0, 0,
     "The least that is logged: debug, info, warning or error"},
    {"log-format", TEXT, AT(log_format), "auto", 0, 0,
     "json, text, or auto for text on a terminal and JSON elsewhere"},
    {"token-file", TEXT, AT(api.token_file), NULL, 0, 0,
     "Bearer tokens, one on each line; read again on SIGHUP"},
    {"allow-anonymous", SWITCH, AT(api.allow_anonymous), "false", 0, 0,
     "Serve other machines with no token; takes no value"},
    {"allow-hosts", TEXT, AT(api.allow_hosts), NULL, 0, 0,
     "More names that Host may carry, with commas"},
    {"allow-origins", TEXT, AT(api.allow_origins), NULL, 0, 0,
     "Origins whose pages may use the API, with commas"},
    {"tls-cert", TEXT, AT(api.tls_cert), NULL, 0, 0, "A PEM certificate chain, to serve HTTPS"},
    {"tls-key", TEXT, AT(api.tls_key), NULL, 0, 0, "The certificate's PEM key"},
    {"max-body-bytes", BYTES, AT(api.max_body_bytes), "8G", 1024, 1e15,
     "The largest request body; takes K, M or G"},
    {"max-expanded-bytes", BYTES, AT(api.max_expanded_bytes), "4G", 1024, 1e15,
     "The most that a compressed, sparse or xlsx table may expand to"},
    {"max-json-bytes", BYTES, AT(api.max_json_bytes), "16M", 1024, 1e15, "The largest JSON body"},
    {"max-spool-bytes", BYTES, AT(api.max_spool_bytes), "32G", 1024, 1e15,
     "Disk for all transfers in progress; never less than one largest body"},
    {"max-queued-jobs", COUNT, AT(api.max_queued_jobs), "100000", 1, 1e9,
     "Jobs that may wait in the queue"},
    {"max-pending-requests", COUNT, AT(api.max_pending_requests), "1024", 1, 1000000,
     "Slow requests that may be running or waiting for a thread"},
    {"max-connections", COUNT, AT(api.max_connections), "4096", 8, 1000000,
     "Connections that may be open at once, waiting ones included"},
    {"idle-seconds", COUNT, AT(api.idle_seconds), "120", 1, 86400,
     "How far a client may fall behind in sending or reading before it is cut off"},
};

enum { SETTING_COUNT = EV_COUNT_OF(settings_table), MAX_NAME = 64 };

static void name_variable(const setting *row, char variable[MAX_NAME]) {
    (void)snprintf(variable, MAX_NAME, "EVOLVD_%s", row->name);
    for (char *at = variable; *at; at++) {
        *at = (char)(*at == '-' ? '_' : toupper((unsigned char)*at));
    }
}

static bool parse_number(const setting *row, const char *text, double *value) {
    static const char units[] = "KMG";
    char *end = NULL;
    *value = strtod(text, &end);
    if (end == text) {
        return false;
    }
    const char *unit =
        row->type == BYTES && *end ? strchr(units, toupper((unsigned char)*end)) : NULL;
    if (unit) {
        *value = floor(ldexp(*value, 10 * (int)(unit - units + 1)));
        end++;
    }
    return !*end && *value >= row->minimum && *value <= row->maximum &&
           (row->type == SECONDS || *value == floor(*value));
}

/* `source` is the flag or the variable that gave the text. */
static bool assign(const setting *row, const char *source, const char *text, ev_settings *settings,
                   ev_error *error) {
    void *place = (char *)settings + row->offset;
    double value = 0;
    if (row->type == TEXT) {
        *(const char **)place = text;
        return !text || text[0] || EV_FAIL(error, EV_ERR_INVALID, "%s cannot be empty", source);
    }
    if (row->type == SWITCH) {
        json_t *answer = ev_json_switch_from_text(text);
        *(bool *)place = json_is_true(answer);
        return answer ||
               EV_FAIL(error, EV_ERR_INVALID, "%s must be true or false, not \"%s\"", source, text);
    }
    if (!parse_number(row, text, &value)) {
        return EV_FAIL(error, EV_ERR_INVALID, "%s must be %s from %.15g to %.15g, not \"%s\"",
                       source, row->type == SECONDS ? "a number" : "a whole number", row->minimum,
                       row->maximum, text);
    }
    if (row->type == SECONDS) {
        *(double *)place = value;
    } else {
        *(size_t *)place = (size_t)value;
    }
    return true;
}

/* The row of a flag written as --name or --name=value, or SETTING_COUNT. */
static size_t find_flag(const char *argument, ev_error *error) {
    const char *names[SETTING_COUNT];
    size_t dashes = strspn(argument, "-");
    char name[MAX_NAME];
    (void)snprintf(name, sizeof name, "%.*s", (int)strcspn(argument + dashes, "="),
                   argument + dashes);
    for (size_t i = 0; i < SETTING_COUNT; i++) {
        names[i] = settings_table[i].name;
        if (dashes == 2 && strcmp(names[i], name) == 0) {
            return i;
        }
    }
    ev_error_set(error, EV_ERR_UNKNOWN_FIELD, "there is no flag %s", argument);
    const char *nearest = ev_nearest_name(name, names, SETTING_COUNT);
    if (nearest) {
        ev_error_hint(error, "did you mean --%s?", nearest);
    }
    return SETTING_COUNT;
}

static bool read_flags(char *const *arguments, const char **given, ev_error *error) {
    while (*arguments) {
        const char *flag = *arguments++;
        size_t row = find_flag(flag, error);
        if (row == SETTING_COUNT) {
            return false;
        }
        const char *equals = strchr(flag, '=');
        given[row] = equals                               ? equals + 1
                     : settings_table[row].type == SWITCH ? "true"
                                                          : *arguments++;
        if (!given[row]) {
            return EV_FAIL(error, EV_ERR_INVALID, "%s needs a value", flag);
        }
    }
    return true;
}

bool ev_settings_read(char *const *arguments, ev_settings *settings, ev_error *error) {
    const char *given[SETTING_COUNT] = {0};
    bool ok = read_flags(arguments, given, error);
    for (size_t i = 0; ok && i < SETTING_COUNT; i++) {
        const setting *row = &settings_table[i];
        char source[MAX_NAME];
        name_variable(row, source);
        const char *text = getenv(source);
        if (given[i]) {
            (void)snprintf(source, sizeof source, "--%s", row->name);
            text = given[i];
        } else if (!text || !text[0]) {
            text = row->fallback;
        }
        ok = assign(row, source, text, settings, error);
    }
    return ok;
}

void ev_settings_print_help(FILE *out) {
    (void)fputs("Usage: evolvd serve [--FLAG VALUE]...\n"
                "       evolvd backup [--data-dir DIR] BACKUP    (also while DIR is served)\n"
                "       evolvd restore [--data-dir DIR] BACKUP   (DIR must be new or empty)\n"
                "       evolvd --help | --version\n\n"
                "Trains models on tables sent over HTTP:\n"
                "  curl -F data=@train.csv -F target=class 'localhost:8080/jobs?wait=60'\n\n"
                "Flags, with their defaults and variables:\n",
                out);
    for (size_t i = 0; i < SETTING_COUNT; i++) {
        const setting *row = &settings_table[i];
        char variable[MAX_NAME];
        name_variable(row, variable);
        (void)fprintf(out, "  --%s %s  (%s)\n      %s.\n", row->name,
                      row->fallback ? row->fallback : "none", variable, row->description);
    }
}
