/* faulty_evolvd and faulty_evolvd-worker have faults on demand; none of this is in the real
 * programs.
 *
 * EVOLVD_FAULTS names a folder, whose files are orders:
 *
 *   pretend_gpu   use a GPU that the CPU plays, instead of the real ones
 *   no_gpu        the pretend GPU is not found
 *   no_streams    the pretend GPU is found, but cannot be opened
 *   no_cublas     the pretend GPU works, but its host lacks cuBLAS
 *   go_on         no step is held any longer
 *   SEED          what GPU steps of a fit with this seed meet: "FAULT", or "FAULT STEPS" to let
 *                 that many pass each time the fit is opened
 *   SEED.once     the same, for one step; the file is then removed
 *   SEED.stall    "STEPS": on any device, the fit takes steps that are short and far apart, and
 *                 after that many it marks time until the file is removed. So a test can interrupt
 *                 it halfway on any machine, and a job that is only in the way costs no CPU time.
 *                 "STEPS FRACTION" leaves alone the stages that end by that progress, and
 *                 "STEPS FRACTION FITS" also that many fits from the process's start
 *
 * FAULT is `trap` or `stray` (a kernel that traps, or writes to an illegal address), `memory` (an
 * allocation on a full GPU), or `hold` (the step waits until another has met a fatal fault). */
#ifndef EVOLVD_TESTS_FAULTY_H
#define EVOLVD_TESTS_FAULTY_H

#include "evolvd/device.h"

#ifdef __cplusplus
extern "C" {
#endif

/* Whether the folder has a file of this name. */
bool is_ordered(const char *name);

/* Each returns false, with the error that the fault gave. */
bool pretend_fault(const char *fault, ev_error *error);
bool real_fault(const char *fault, ev_stream *stream, ev_error *error);

/* False once the pretend GPU has met a fatal fault. */
bool pretend_gpu_works(ev_error *error);

#ifdef __cplusplus
}
#endif
#endif
