/* Where ranks run, as the operator has set it up. To the scheduler that is one more device, with
 * one worker and one job at a time. Nothing of a request but the number of ranks reaches the
 * launcher. */
#include "evolvd/log.h"
#include "sched/internal.h"

#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

/* A rank has nothing to save, so it need not be given time to end. */
#define MPIRUN "mpirun --bind-to none --mca odls_base_sigkill_timeout 0 -n {ranks}"

/* On this host the ranks have the daemon's own rights, and may outnumber its cores. */
static const char local_launcher[] = MPIRUN " --allow-run-as-root --oversubscribe";
static const char remote_launcher[] = MPIRUN " --host {hosts}";

static const char worker_name[] = "evolvd-worker";

enum { LEAST_LOCAL_RANKS = 4 };

static bool is_local(const ev_mpi_settings *settings) {
    return !settings->hosts && !settings->launcher;
}

static const char *launcher_of(const ev_mpi_settings *settings) {
    if (settings->launcher) {
        return settings->launcher + strspn(settings->launcher, " ");
    }
    return settings->hosts ? remote_launcher : local_launcher;
}

static bool count_slots(const char *hosts, size_t *slots, ev_error *error) {
    for (const char *host = hosts; host;) {
        char *end = (char *)host + strcspn(host, ":, ");
        bool named = end > host && host[0] != '-';
        long count = *end == ':' ? strtol(end + 1, &end, 10) : 1;
        if (!named || count < 1 || count > EV_MAX_RANKS || (*end && *end != ',')) {
            return EV_FAIL(error, EV_ERR_INVALID,
                           "--mpi-hosts must be a list such as one:8,two:8, not \"%s\"", hosts);
        }
        *slots += (size_t)count;
        host = *end ? end + 1 : NULL;
    }
    return true;
}

static bool is_on_path(const char *command) {
    int length = (int)strcspn(command, " ");
    const char *folders = memchr(command, '/', (size_t)length) ? "" : getenv("PATH");
    for (const char *folder = folders; folder;) {
        int size = (int)strcspn(folder, ":");
        char path[PATH_MAX];
        (void)snprintf(path, sizeof path, "%.*s%s%.*s", size, folder, size ? "/" : "", length,
                       command);
        if (access(path, X_OK) == 0) {
            return true;
        }
        folder = folder[size] ? folder + size + 1 : NULL;
    }
    return false;
}

/* A worker that the operator names may be on the other hosts only. */
static bool find_worker(const ev_mpi_settings *settings, char path[PATH_MAX], ev_error *error) {
    if (settings->worker) {
        (void)snprintf(path, PATH_MAX, "%s", settings->worker);
        return true;
    }
    ssize_t size = readlink("/proc/self/exe", path, PATH_MAX - sizeof worker_name);
    char *slash = size > 0 ? memrchr(path, '/', (size_t)size) : NULL;
    if (slash) {
        memcpy(slash + 1, worker_name, sizeof worker_name);
    }
    return (slash && access(path, X_OK) == 0) ||
           EV_FAIL(error, EV_ERR_NO_DEVICE,
                   "there is no %s beside evolvd, as in a build without Open MPI", worker_name);
}

bool ev_cluster_open(ev_sched *sched, ev_error *error) {
    const ev_mpi_settings *settings = &sched->settings.mpi;
    const char *launcher = launcher_of(settings);
    size_t slots = 0;
    if (!count_slots(settings->hosts, &slots, error)) {
        return false;
    }
    if (!strstr(launcher, "{ranks}") || !strstr(launcher, "{hosts}") != !settings->hosts) {
        return EV_FAIL(error, EV_ERR_INVALID,
                       "--mpi-launcher must hold {ranks}, and {hosts} just if --mpi-hosts is set");
    }
    slots = slots ? slots : ev_max_size(uv_available_parallelism(), LEAST_LOCAL_RANKS);
    sched->most_ranks =
        settings->max_ranks ? settings->max_ranks : ev_min_size(slots, EV_MAX_RANKS);
    sched->workers[sched->worker_count] = (ev_worker){
        .request.data = &sched->workers[sched->worker_count], .sched = sched, .device = EV_CLUSTER};
    sched->worker_count++;
    return true;
}

bool ev_cluster_admits(const ev_sched *sched, size_t ranks, const char *device, ev_error *error) {
    const ev_mpi_settings *settings = &sched->settings.mpi;
    const char *launcher = launcher_of(settings);
    char worker[PATH_MAX];
    bool set_up =
        find_worker(settings, worker, error) &&
        (is_on_path(launcher) || EV_FAIL(error, EV_ERR_NO_DEVICE, "\"%.*s\" is not installed",
                                         (int)strcspn(launcher, " "), launcher));
    if (!set_up) {
        ev_error_set(error, EV_ERR_NO_DEVICE,
                     "ranks must be 1, since MPI is not set up on this server: %s", error->message);
        ev_error_field(error, "ranks");
        ev_error_hint(error, "its operator can follow docs/clusters.md");
        return false;
    }
    if (ranks > sched->most_ranks) {
        return EV_FAIL_FIELD(error, "ranks", "ranks must be at most %zu on this server, not %zu",
                             sched->most_ranks, ranks);
    }
    ev_device_set here = 0;
    return !is_local(settings) || ev_devices_select(sched, device, &here, error);
}

const char *ev_cluster_device(const ev_sched *sched, const char *wanted) {
    return is_local(&sched->settings.mpi) && sched->no_gpu.code ? "cpu" : wanted;
}

/* Ends each word with a NUL, and counts them. */
static size_t write_words(const ev_mpi_settings *settings, size_t ranks, ev_buffer *words) {
    size_t count = 0;
    for (const char *at = launcher_of(settings); *at; at += strspn(at, " "), count++) {
        while (*at && *at != ' ') {
            if (strncmp(at, "{ranks}", strlen("{ranks}")) == 0) {
                ev_buffer_printf(words, "%zu", ranks);
                at += strlen("{ranks}");
            } else if (strncmp(at, "{hosts}", strlen("{hosts}")) == 0) {
                ev_buffer_printf(words, "%s", settings->hosts);
                at += strlen("{hosts}");
            } else {
                ev_buffer_append(words, at++, 1);
            }
        }
        ev_buffer_append(words, "", 1);
    }
    return count;
}

ev_launcher *ev_cluster_launch(const ev_sched *sched, const ev_job *job, ev_interrupt interrupt,
                               ev_error *error) {
    char worker[PATH_MAX];
    ev_buffer words = {0};
    size_t count = write_words(&sched->settings.mpi, job->rank_count, &words);
    char **arguments =
        find_worker(&sched->settings.mpi, worker, error) && ev_buffer_check(&words, error)
            ? EV_NEW(char *, count + 2, error)
            : NULL;
    ev_launcher *launcher = NULL;
    if (arguments) {
        for (size_t i = 0, at = 0; i < count; at += strlen(arguments[i++]) + 1) {
            arguments[i] = words.data + at;
        }
        arguments[count] = worker;
        ev_log("info", "job %s starts %zu ranks", job->id.text, job->rank_count);
        launcher = ev_launcher_start(arguments, job->id.text, interrupt, error);
    }
    free(arguments);
    ev_buffer_free(&words);
    return launcher;
}
