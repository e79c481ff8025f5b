/* What the daemon and the ranks of a job tell each other, through the launcher's standard streams.
 * Rank 0 broadcasts each command and gathers each answer; all between hosts is left to MPI.
 *
 * A message is an envelope and then parts, each after its 64-bit size. A command's first part is an
 * ev_command, and an answer is pairs of parts: an ev_rank_report and its bytes. A newline follows
 * each answer, since a launcher may hold back a line until it ends, as srun does. */
#ifndef EVOLVD_RANK_MESSAGES_H
#define EVOLVD_RANK_MESSAGES_H

#include "evolvd/json.h"
#include "evolvd/learning_curve.h"

/* A rank that fails writes this to its standard error, with the error as JSON on the same line. The
 * others may be waiting for it in a collective, so it cannot answer in the usual way. */
#define EV_RANK_FAILED "evolvd-worker failed: "

typedef struct ev_envelope {
    char sender[24]; /* only the same version understands the rest */
    uint64_t size;
} ev_envelope;

#define EV_SENDER "evolvd " EVOLVD_VERSION

typedef enum ev_command_kind {
    /* Parts: {request, device, tables: [each role's record, or null]}, then each role's bytes.
     * Answered with each rank's device. */
    EV_COMMAND_LOAD,
    EV_COMMAND_OPEN_FIT, /* part: the saved fit */
    /* Parts: an array of ev_assignment, then each one's saved state. Answered with the tasks that
     * moved, and points of learning curves. */
    EV_COMMAND_TAKE_TURN,
    EV_COMMAND_ABSORB, /* parts: the stage's results */
    EV_COMMAND_END,
} ev_command_kind;

typedef struct ev_command {
    double seconds; /* of a turn */
    ev_command_kind kind;
    bool hurry;
    bool spread; /* the turn is shared among a rank's tasks, and not given to the first */
    bool save;   /* unfinished tasks report their states too */
} ev_command;

/* A rank takes its tasks in the order of the array, for as long as the turn lasts. Every rank takes
 * those of a sharded stage. */
typedef struct ev_assignment {
    uint64_t task;
    uint64_t rank;
} ev_assignment;

typedef enum ev_rank_report_kind {
    EV_REPORT_DEVICE, /* bytes: an ev_rank_device */
    EV_REPORT_TASK,   /* bytes: its state, if it is done or was to be saved */
    EV_REPORT_POINT,  /* bytes: the JSON of a curve event */
} ev_rank_report_kind;

typedef struct ev_rank_report {
    uint64_t rank;
    uint64_t task;
    double fraction;
    ev_rank_report_kind kind;
    bool done;
} ev_rank_report;

typedef struct ev_rank_device {
    int64_t gpu;    /* its ordinal on the rank's host, or -1 for the CPU */
    uint64_t lanes; /* how many tasks it steps at once */
} ev_rank_device;

/* Steps past a part that must have exactly this size. */
static inline bool ev_take_exact_part(ev_bytes *message, void *out, size_t size, ev_error *error) {
    ev_bytes part;
    return ev_bytes_take_part(message, &part, error) &&
           (part.size == size || EV_FAIL(error, EV_ERR_INTERNAL, "a rank's message is garbled")) &&
           ev_bytes_take(&part, out, size, error);
}

#endif
