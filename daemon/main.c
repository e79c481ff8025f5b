#include "settings.h"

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

int main(int count, char **arguments) {
    if (has_argument(arguments, "--help") || has_argument(arguments, "-h")) {
        ev_settings_print_help(stdout);
        return EXIT_SUCCESS;
    }
    if (has_argument(arguments, "--version")) {
        (void)printf("evolvd %s (%s)\n", EVOLVD_VERSION, ev_cuda_compiled() ? "CUDA" : "CPU only");
        return EXIT_SUCCESS;
    }
    if (count < 2 || strcmp(arguments[1], "serve") != 0) {
        ev_settings_print_help(stderr);
        return EXIT_USAGE;
    }
    ev_settings settings = {0};
    ev_error error;
    if (!ev_settings_read(arguments + 2, &settings, &error)) {
        return report(&error, EXIT_USAGE);
    }
    return ev_serve(&settings, arguments, &error) ? EXIT_SUCCESS : report(&error, EXIT_FAILURE);
}
