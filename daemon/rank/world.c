#include "rank/world.h"

#include "evolvd/parallel.h"
#include "evolvd/random.h"

#include <mpi.h>
#include <poll.h>
#include <pthread.h>
#include <sched.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>
#include <termios.h>
#include <unistd.h>

/* MPI counts in ints. */
enum { MOST_AT_ONCE = 1 << 27 };

static int own_rank;
static int rank_count;
static FILE *answers;

/* The launcher closes rank 0's input when the daemon closes its own, however the daemon ends, and
 * ends every rank once one has gone. This notices it in the middle of a step too. */
static void *watch_daemon(void *unused) {
    (void)unused;
    struct pollfd input = {.fd = STDIN_FILENO};
    while (poll(&input, 1, -1) <= 0) {
    }
    _exit(EXIT_FAILURE);
}

static int colour_of_cores(void) {
    cpu_set_t cores;
    uint64_t hash = 0;
    bool known = sched_getaffinity(0, sizeof cores, &cores) == 0;
    for (size_t core = 0; known && core < CPU_SETSIZE; core++) {
        hash = CPU_ISSET(core, &cores) ? ev_derive_seed(hash, core) : hash;
    }
    return (int)(hash % INT32_MAX);
}

static void find_neighbours(ev_world *world) {
    MPI_Comm host = MPI_COMM_NULL;
    MPI_Comm cores = MPI_COMM_NULL;
    int place = 0;
    int on_host = 0;
    int on_cores = 0;
    MPI_Comm_split_type(MPI_COMM_WORLD, MPI_COMM_TYPE_SHARED, own_rank, MPI_INFO_NULL, &host);
    MPI_Comm_split(host, colour_of_cores(), own_rank, &cores);
    MPI_Comm_rank(host, &place);
    MPI_Comm_size(host, &on_host);
    MPI_Comm_size(cores, &on_cores);
    MPI_Comm_free(&cores);
    MPI_Comm_free(&host);
    *world = (ev_world){(size_t)own_rank, (size_t)rank_count, (size_t)place, (size_t)on_host,
                        (size_t)on_cores};
}

/* A launcher may give a rank a terminal, which would look at every byte and change some. */
static bool keep_output_raw(void) {
    struct termios mode;
    if (tcgetattr(STDOUT_FILENO, &mode) != 0) {
        return true;
    }
    mode.c_oflag &= ~(tcflag_t)OPOST;
    return tcsetattr(STDOUT_FILENO, TCSANOW, &mode) == 0;
}

bool ev_world_join(ev_world *world, ev_error *error) {
    /* Whatever a library prints must not get into an answer. */
    answers = fdopen(dup(STDOUT_FILENO), "w");
    bool ok = answers && keep_output_raw() && dup2(STDERR_FILENO, STDOUT_FILENO) >= 0 &&
              prctl(PR_SET_PDEATHSIG, SIGKILL) == 0 &&
              setenv("OMPI_MCA_mpi_yield_when_idle", "1", 0) == 0;
    int threads = 0;
    MPI_Init_thread(NULL, NULL, MPI_THREAD_FUNNELED, &threads);
    MPI_Comm_rank(MPI_COMM_WORLD, &own_rank);
    MPI_Comm_size(MPI_COMM_WORLD, &rank_count);
    find_neighbours(world);
    pthread_t watcher;
    return (ok && (own_rank > 0 || pthread_create(&watcher, NULL, watch_daemon, NULL) == 0)) ||
           EV_FAIL(error, EV_ERR_INTERNAL, "a rank cannot take over its standard streams");
}

/* MPI's own waits keep a core busy, which the daemon or another rank may need. */
static void await_the_others(void) {
    const double busy_seconds = 0.002;
    const useconds_t nap = 200;
    MPI_Request request = MPI_REQUEST_NULL;
    MPI_Ibarrier(MPI_COMM_WORLD, &request);
    double began = ev_clock_seconds();
    for (int done = 0; MPI_Test(&request, &done, MPI_STATUS_IGNORE) == MPI_SUCCESS && !done;) {
        if (ev_clock_seconds() - began > busy_seconds) {
            (void)usleep(nap);
        }
    }
}

static bool read_input(void *bytes, size_t size, ev_error *error) {
    return own_rank > 0 || fread(bytes, 1, size, stdin) == size ||
           EV_FAIL(error, EV_ERR_UNAVAILABLE, "rank 0 lost its input from the daemon");
}

bool ev_world_receive(ev_buffer *command, ev_error *error) {
    ev_envelope envelope = {0};
    if (!read_input(&envelope, sizeof envelope, error)) {
        return false;
    }
    await_the_others();
    MPI_Bcast(&envelope, sizeof envelope, MPI_BYTE, 0, MPI_COMM_WORLD);
    if (strncmp(envelope.sender, EV_SENDER, sizeof envelope.sender) != 0) {
        return EV_FAIL(error, EV_ERR_NO_DEVICE,
                       "the worker is " EV_SENDER ", and the daemon is %.24s", envelope.sender);
    }
    char *bytes = ev_buffer_extend(command, envelope.size);
    bool ok = ev_buffer_check(command, error) && read_input(bytes, envelope.size, error);
    for (size_t at = 0; ok && at < envelope.size; at += MOST_AT_ONCE) {
        MPI_Bcast(bytes + at, (int)ev_min_size(envelope.size - at, MOST_AT_ONCE), MPI_BYTE, 0,
                  MPI_COMM_WORLD);
    }
    return ok;
}

static bool write_output(const void *bytes, size_t size, ev_error *error) {
    return (fwrite(bytes, 1, size, answers) == size && fflush(answers) == 0) ||
           EV_FAIL(error, EV_ERR_UNAVAILABLE, "rank 0 lost its output to the daemon");
}

static bool pass_on(int rank, size_t size, ev_error *error) {
    char *piece = EV_NEW(char, ev_min_size(size, MOST_AT_ONCE), error);
    bool ok = piece != NULL;
    for (size_t at = 0; ok && at < size; at += MOST_AT_ONCE) {
        size_t count = ev_min_size(size - at, MOST_AT_ONCE);
        MPI_Recv(piece, (int)count, MPI_BYTE, rank, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
        ok = write_output(piece, count, error);
    }
    free(piece);
    return ok;
}

static bool write_answer(const ev_buffer *own, const uint64_t *sizes, ev_error *error) {
    ev_envelope envelope = {EV_SENDER, 0};
    for (int rank = 0; rank < rank_count; rank++) {
        envelope.size += sizes[rank];
    }
    bool ok = write_output(&envelope, sizeof envelope, error) &&
              (own->size == 0 || write_output(own->data, own->size, error));
    for (int rank = 1; ok && rank < rank_count; rank++) {
        ok = pass_on(rank, sizes[rank], error);
    }
    return ok && write_output("\n", 1, error);
}

bool ev_world_answer(const ev_buffer *reports, ev_error *error) {
    uint64_t size = reports->size;
    uint64_t *sizes =
        ev_buffer_check(reports, error) ? EV_NEW(uint64_t, (size_t)rank_count, error) : NULL;
    if (!sizes) {
        return false;
    }
    await_the_others();
    MPI_Gather(&size, 1, MPI_UINT64_T, sizes, 1, MPI_UINT64_T, 0, MPI_COMM_WORLD);
    for (size_t at = 0; own_rank > 0 && at < size; at += MOST_AT_ONCE) {
        MPI_Send(reports->data + at, (int)ev_min_size(size - at, MOST_AT_ONCE), MPI_BYTE, 0, 0,
                 MPI_COMM_WORLD);
    }
    bool ok = own_rank > 0 || write_answer(reports, sizes, error);
    free(sizes);
    return ok;
}

bool ev_world_sum(ev_summand summand, void *values, size_t count, ev_error *error) {
    (void)error;
    for (size_t at = 0; at < count; at += MOST_AT_ONCE) {
        MPI_Allreduce(
            MPI_IN_PLACE, (uint64_t *)values + at, (int)ev_min_size(count - at, MOST_AT_ONCE),
            summand == EV_SUM_DOUBLES ? MPI_DOUBLE : MPI_UINT64_T, MPI_SUM, MPI_COMM_WORLD);
    }
    return true;
}

/* There is nothing to flush, and freeing a large fit would only keep the next job waiting. */
void ev_world_leave(void) {
    MPI_Finalize();
    _exit(EXIT_SUCCESS);
}

void ev_world_fail(const ev_error *error) {
    ev_error cause = *error;
    ev_error located;
    ev_error_set(&located, error->code, "on rank %d: %s", own_rank, error->message);
    memcpy(cause.message, located.message, sizeof cause.message);
    json_t *described = ev_error_to_json(&cause);
    char *text = described ? json_dumps(described, JSON_COMPACT) : NULL;
    (void)fprintf(stderr, EV_RANK_FAILED "%s\n", text ? text : "");
    free(text);
    json_decref(described);
    _exit(EXIT_FAILURE);
}
