#include "evolvd/log.h"
#include "settings.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

enum { EXIT_USAGE = 2 };

static bool has_argument(char *const *arguments, const char *wanted) {
    while (*arguments && strcmp(*arguments, wanted) != 0) {
        arguments++;
    }
    return *arguments != NULL;
}

static int report(const ev_error *error, int status) {
    (void)fprintf(stderr, "evolvd: %s%s%s\n", error->message, error->hint[0] ? "; " : "",
                  error->hint);
    return status;
}

/* Removes the first argument that is neither a flag nor a flag's value. */
static const char *take_operand(char **arguments) {
    while (*arguments && (*arguments)[0] == '-') {
        arguments += strchr(*arguments, '=') || !arguments[1] ? 1 : 2;
    }
    const char *operand = *arguments;
    for (; *arguments; arguments++) {
        arguments[0] = arguments[1];
    }
    return operand;
}

static int copy_directory(const char *command, char **arguments) {
    const char *backup = take_operand(arguments);
    ev_settings settings = {0};
    ev_error error;
    if (!backup || !backup[0]) {
        ev_error_set(&error, EV_ERR_INVALID, "usage: evolvd %s [--data-dir DIR] BACKUP", command);
        return report(&error, EXIT_USAGE);
    }
    if (!ev_settings_read(arguments, &settings, &error)) {
        return report(&error, EXIT_USAGE);
    }
    bool restoring = strcmp(command, "restore") == 0;
    ev_copied copied = {0};
    if (!(restoring ? ev_store_restore : ev_store_back_up)(settings.data_dir, backup, &copied,
                                                           &error)) {
        return report(&error, EXIT_FAILURE);
    }
    (void)printf("copied and checked %zu files, %" PRIu64 " bytes in all, to %s\n", copied.files,
                 copied.bytes, restoring ? settings.data_dir : backup);
    return EXIT_SUCCESS;
}

int main(int count, char **arguments) {
    if (has_argument(arguments, "--help") || has_argument(arguments, "-h")) {
        ev_settings_print_help(stdout);
        return EXIT_SUCCESS;
    }
    if (has_argument(arguments, "--version")) {
        (void)printf("evolvd %s (%s)\n", EVOLVD_VERSION, ev_cuda_compiled() ? "CUDA" : "CPU only");
        return EXIT_SUCCESS;
    }
    if (count >= 2 &&
        (strcmp(arguments[1], "backup") == 0 || strcmp(arguments[1], "restore") == 0)) {
        return copy_directory(arguments[1], arguments + 2);
    }
    if (count < 2 || strcmp(arguments[1], "serve") != 0) {
        ev_settings_print_help(stderr);
        return EXIT_USAGE;
    }
    ev_settings settings = {0};
    ev_error error;
    if (!ev_settings_read(arguments + 2, &settings, &error) ||
        !ev_log_configure(settings.log_level, settings.log_format, &error)) {
        return report(&error, EXIT_USAGE);
    }
    return ev_serve(&settings, arguments, &error) ? EXIT_SUCCESS : report(&error, EXIT_FAILURE);
}
