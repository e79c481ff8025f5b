#include "sched/launcher.h"

#include "evolvd/log.h"
#include "evolvd/parallel.h"

#include <ctype.h>
#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <signal.h>
#include <spawn.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

/* The launcher gets its three standard streams, and then a pipe that is never written. */
enum { LIFELINE = 3, STREAMS = 4 };
enum { POLL_MILLISECONDS = 20, LINE_BYTES = 4096, MOST_LOGGED_LINES = 100 };
enum { PIPE_BYTES = 1 << 16, MOST_GATHERED = PIPE_BYTES };

/* By default mpirun gives its ranks a second between SIGTERM and SIGKILL. */
static const double seconds_to_end = 1.5;

struct ev_launcher {
    pid_t process;
    int pipes[STREAMS]; /* by the launcher's descriptors; -1 once closed */
    const char *job;
    ev_interrupt interrupt;
    bool told_to_end;
    ev_error failure;
    char line[LINE_BYTES]; /* the unfinished one of its standard error */
    size_t line_size;
    size_t lines;
    char complaint[320]; /* its first words there */
};

static void close_pipe(int *end) {
    if (*end >= 0) {
        close(*end);
    }
    *end = -1;
}

/* In a session of its own, so that it can be killed with all that it starts here, and with none of
 * the daemon's files or ignored signals. Returns an errno. */
static int spawn(char *const *arguments, const int *streams, pid_t *process) {
    posix_spawn_file_actions_t files;
    posix_spawnattr_t attributes;
    sigset_t all;
    sigset_t none;
    sigfillset(&all);
    sigemptyset(&none);
    int status = posix_spawn_file_actions_init(&files);
    if (status != 0) {
        return status;
    }
    status = posix_spawnattr_init(&attributes);
    if (status == 0) {
        for (int i = 0; i < STREAMS; i++) {
            status = status ? status : posix_spawn_file_actions_adddup2(&files, streams[i], i);
        }
        short flags = POSIX_SPAWN_SETSID | POSIX_SPAWN_SETSIGDEF | POSIX_SPAWN_SETSIGMASK;
        status = status ? status : posix_spawn_file_actions_addclosefrom_np(&files, STREAMS);
        status = status ? status : posix_spawnattr_setsigdefault(&attributes, &all);
        status = status ? status : posix_spawnattr_setsigmask(&attributes, &none);
        status = status ? status : posix_spawnattr_setflags(&attributes, flags);
        status = status
                     ? status
                     : posix_spawnp(process, arguments[0], &files, &attributes, arguments, environ);
        posix_spawnattr_destroy(&attributes);
    }
    posix_spawn_file_actions_destroy(&files);
    return status;
}

/* However the daemon ends, its end of the lifeline closes, and the kernel then signals the
 * launcher's group. The end of their input would not reach ranks that hang with some of it unread,
 * so only those are left if this fails. */
static void tie_to_daemon(int lifeline, pid_t process) {
    (void)(fcntl(lifeline, F_SETOWN, -process) == 0 && fcntl(lifeline, F_SETSIG, SIGTERM) == 0 &&
           fcntl(lifeline, F_SETFL, O_ASYNC) == 0);
}

ev_launcher *ev_launcher_start(char *const *arguments, const char *job, ev_interrupt interrupt,
                               ev_error *error) {
    ev_launcher *launcher = EV_NEW(ev_launcher, 1, error);
    if (!launcher) {
        return NULL;
    }
    launcher->job = job;
    launcher->interrupt = interrupt;
    int theirs[STREAMS];
    int status = 0;
    for (int i = 0; i < STREAMS; i++) {
        int ends[2] = {-1, -1};
        bool ok = pipe2(ends, O_CLOEXEC) == 0;
        bool writes = i == STDIN_FILENO || i == LIFELINE;
        launcher->pipes[i] = ends[writes];
        theirs[i] = ends[!writes];
        status = ok && fcntl(launcher->pipes[i], F_SETFL, O_NONBLOCK) == 0 ? status : errno;
    }
    status = status ? status : spawn(arguments, theirs, &launcher->process);
    if (status == 0) {
        tie_to_daemon(theirs[LIFELINE], launcher->process);
    }
    for (int i = 0; i < STREAMS; i++) {
        close_pipe(&theirs[i]);
    }
    if (status != 0) {
        launcher->process = 0;
        ev_launcher_stop(launcher);
        ev_error_set(error, EV_ERR_UNAVAILABLE, "%s cannot be run: %s", arguments[0],
                     strerror(status));
        return NULL;
    }
    return launcher;
}

static void note_line(ev_launcher *launcher, const char *line) {
    const char *reported = strstr(line, EV_RANK_FAILED);
    if (reported && !launcher->failure.code) {
        json_t *cause = json_loads(reported + strlen(EV_RANK_FAILED), 0, NULL);
        ev_error_from_json(cause, &launcher->failure);
        json_decref(cause);
    }
    if (line[strspn(line, "- ")] == '\0') {
        return;
    }
    size_t used = strlen(launcher->complaint);
    (void)snprintf(launcher->complaint + used, sizeof launcher->complaint - used, " %.*s",
                   (int)(sizeof launcher->complaint - 2), line);
    if (launcher->lines++ < MOST_LOGGED_LINES) {
        ev_log("warning", "job %s, from its launcher: %s", launcher->job, line);
    }
}

/* `moved` is what read or write has just returned. */
static bool is_closed(ssize_t moved) {
    return moved == 0 || (moved < 0 && errno != EAGAIN && errno != EINTR);
}

static void read_errors(ev_launcher *launcher) {
    char piece[LINE_BYTES];
    ssize_t size = read(launcher->pipes[STDERR_FILENO], piece, sizeof piece);
    if (is_closed(size)) {
        close_pipe(&launcher->pipes[STDERR_FILENO]);
        piece[0] = '\n';
        size = 1;
    }
    for (ssize_t i = 0; i < size; i++) {
        if (piece[i] == '\n') {
            launcher->line[launcher->line_size] = '\0';
            launcher->line_size = 0;
            note_line(launcher, launcher->line);
        } else if (launcher->line_size + 1 < LINE_BYTES) {
            launcher->line[launcher->line_size++] =
                iscntrl((unsigned char)piece[i]) ? (char)' ' : piece[i];
        }
    }
}

/* Waits a moment for `wanted`, and meanwhile keeps the standard error from filling. */
static void await(ev_launcher *launcher, struct pollfd wanted) {
    struct pollfd watched[] = {wanted, {.fd = launcher->pipes[STDERR_FILENO], .events = POLLIN}};
    if (poll(watched, EV_COUNT_OF(watched), POLL_MILLISECONDS) > 0 && watched[1].revents) {
        read_errors(launcher);
    }
}

/* It is not reaped yet, so that its number still stands for its group. */
static bool has_ended(const ev_launcher *launcher) {
    siginfo_t ended = {0};
    return waitid(P_PID, (id_t)launcher->process, &ended, WEXITED | WNOHANG | WNOWAIT) != 0 ||
           ended.si_pid != 0;
}

static void discard_output(ev_launcher *launcher) {
    char piece[PIPE_BYTES];
    if (is_closed(read(launcher->pipes[STDOUT_FILENO], piece, sizeof piece))) {
        close_pipe(&launcher->pipes[STDOUT_FILENO]);
    }
}

/* srun does not end while its output is full, and if it is killed, its nodes stay allocated. */
static void await_end(ev_launcher *launcher) {
    double deadline = ev_clock_seconds() + seconds_to_end;
    while ((!has_ended(launcher) || launcher->pipes[STDERR_FILENO] >= 0) &&
           ev_clock_seconds() < deadline) {
        await(launcher, (struct pollfd){.fd = launcher->pipes[STDOUT_FILENO], .events = POLLIN});
        discard_output(launcher);
    }
}

static void note_loss(ev_launcher *launcher) {
    await_end(launcher);
    if (!launcher->failure.code) {
        ev_error_set(&launcher->failure, EV_ERR_UNAVAILABLE, "the launcher ended%s%s",
                     launcher->complaint[0] ? ", saying:" : "", launcher->complaint);
    }
}

static bool transfer(ev_launcher *launcher, int stream, char *bytes, size_t size) {
    int file = launcher->pipes[stream];
    bool writes = stream == STDIN_FILENO;
    while (size > 0 && !launcher->failure.code) {
        ssize_t moved = writes ? write(file, bytes, size) : read(file, bytes, size);
        if (moved > 0) {
            bytes += moved;
            size -= (size_t)moved;
        } else if (is_closed(moved) || has_ended(launcher)) {
            note_loss(launcher);
        } else if (launcher->interrupt.is_due(launcher->interrupt.context)) {
            ev_error_set(&launcher->failure, EV_ERR_UNAVAILABLE, "the ranks were stopped");
        } else {
            await(launcher, (struct pollfd){.fd = file, .events = writes ? POLLOUT : POLLIN});
        }
    }
    return !launcher->failure.code;
}

static bool write_gathered(ev_launcher *launcher, ev_buffer *gathered) {
    bool ok = !launcher->failure.code && ev_buffer_check(gathered, &launcher->failure) &&
              transfer(launcher, STDIN_FILENO, gathered->data, gathered->size);
    gathered->size = 0;
    return ok;
}

/* Each write wakes the launcher, and a turn may have thousands of empty parts. */
static bool write_part(ev_launcher *launcher, ev_buffer *gathered, ev_bytes part) {
    uint64_t size = part.size;
    EV_BUFFER_PUT(gathered, size);
    if (gathered->size + part.size <= MOST_GATHERED) {
        ev_buffer_append(gathered, part.data, part.size);
        return true;
    }
    return write_gathered(launcher, gathered) &&
           transfer(launcher, STDIN_FILENO, (char *)part.data, part.size);
}

static bool outcome(const ev_launcher *launcher, ev_error *error) {
    if (launcher->failure.code) {
        *error = launcher->failure;
    }
    return !launcher->failure.code;
}

bool ev_launcher_send(ev_launcher *launcher, ev_command command, const ev_bytes *parts,
                      size_t count, ev_error *error) {
    ev_envelope envelope = {EV_SENDER, sizeof command + (count + 1) * sizeof(uint64_t)};
    for (size_t i = 0; i < count; i++) {
        envelope.size += parts[i].size;
    }
    ev_buffer gathered = {0};
    EV_BUFFER_PUT(&gathered, envelope);
    bool ok = write_part(launcher, &gathered, (ev_bytes){&command, sizeof command});
    for (size_t i = 0; ok && i < count; i++) {
        ok = write_part(launcher, &gathered, parts[i]);
    }
    ok = ok && write_gathered(launcher, &gathered);
    ev_buffer_free(&gathered);
    launcher->told_to_end = ok && command.kind == EV_COMMAND_END;
    return outcome(launcher, error);
}

bool ev_launcher_receive(ev_launcher *launcher, ev_buffer *answer, ev_error *error) {
    ev_envelope envelope = {0};
    if (transfer(launcher, STDOUT_FILENO, (char *)&envelope, sizeof envelope)) {
        if (strncmp(envelope.sender, EV_SENDER, sizeof envelope.sender) != 0) {
            ev_error_set(&launcher->failure, EV_ERR_NO_DEVICE,
                         "the launcher's output begins \"%.24s\", and not with the worker's answer",
                         envelope.sender);
            ev_error_hint(&launcher->failure,
                          "the launcher and the hosts' shells must print nothing");
        } else {
            char *bytes = ev_buffer_extend(answer, envelope.size);
            char last = 0;
            if (ev_buffer_check(answer, &launcher->failure) &&
                transfer(launcher, STDOUT_FILENO, bytes, envelope.size) &&
                transfer(launcher, STDOUT_FILENO, &last, 1) && last != '\n') {
                ev_error_set(&launcher->failure, EV_ERR_NO_DEVICE,
                             "the launcher changed the worker's answer on its way");
            }
        }
    }
    return outcome(launcher, error);
}

void ev_launcher_stop(ev_launcher *launcher) {
    if (!launcher) {
        return;
    }
    if (launcher->process > 0) {
        if (launcher->told_to_end) {
            await_end(launcher);
        }
        /* What it says of being stopped is no news. */
        launcher->lines = MOST_LOGGED_LINES;
        close_pipe(&launcher->pipes[STDIN_FILENO]);
        (void)kill(launcher->process, SIGTERM);
        await_end(launcher);
        (void)kill(-launcher->process, SIGKILL);
        while (waitpid(launcher->process, NULL, 0) < 0 && errno == EINTR) {
        }
    }
    for (int i = 0; i < STREAMS; i++) {
        close_pipe(&launcher->pipes[i]);
    }
    free(launcher);
}
