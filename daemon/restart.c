#include "restart.h"

#include "evolvd/log.h"
#include "evolvd/memory.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>
#include <unistd.h>

#define VARIABLE "EVOLVD_RESTARTED"

ev_inheritance ev_inherit(void) {
    const char *text = getenv(VARIABLE);
    char *rest = NULL;
    ev_inheritance inheritance = {0};
    if (text && strtol(text, &rest, 10) == getpid()) {
        inheritance.listener = (int)strtol(rest, &rest, 10);
        inheritance.faults_in_a_row = strtoul(rest, NULL, 10);
        (void)fcntl(inheritance.listener, F_SETFD, FD_CLOEXEC);
        /* Or ps would list the daemon as "exe". */
        (void)prctl(PR_SET_NAME, program_invocation_short_name);
    }
    (void)unsetenv(VARIABLE);
    return inheritance;
}

/* A descriptor that the driver left open would keep the spoilt context and its memory alive. */
static void keep_only(int kept) {
    DIR *files = opendir("/proc/self/fd");
    for (const struct dirent *entry = files ? readdir(files) : NULL; entry;
         entry = readdir(files)) {
        int file = (int)strtol(entry->d_name, NULL, 10);
        if (file > STDERR_FILENO) {
            (void)fcntl(file, F_SETFD, FD_CLOEXEC);
        }
    }
    if (files) {
        closedir(files);
    }
    (void)fcntl(kept, F_SETFD, 0);
}

_Noreturn void ev_restart(char *const *arguments, ev_inheritance inheritance) {
    char note[96];
    (void)snprintf(note, sizeof note, VARIABLE "=%ld %d %zu", (long)getpid(), inheritance.listener,
                   inheritance.faults_in_a_row);
    /* A copy, since setenv is not safe beside other threads. */
    size_t count = 0;
    while (environ[count]) {
        count++;
    }
    ev_error error;
    char **variables = EV_NEW(char *, count + 2, &error);
    if (variables) {
        memcpy(variables, environ, count * sizeof *variables);
        variables[count] = note;
        keep_only(inheritance.listener);
        /* This is the running version even if an upgrade has replaced its file. */
        execve("/proc/self/exe", arguments, variables);
    }
    ev_log("error", "cannot restart: %s", strerror(errno));
    _exit(EXIT_FAILURE);
}
