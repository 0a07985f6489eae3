/* The steps of the transaction, which transaction.c puts in order. */
#ifndef CELLGATE_CELL_STEPS_H
#define CELLGATE_CELL_STEPS_H

#include "cell/cell.h"

enum step_verdict step_admit(struct cell *cell);
enum step_verdict step_allocate(struct cell *cell);
enum step_verdict step_network_preflight(struct cell *cell);
enum step_verdict step_prepare(struct cell *cell);
enum step_verdict step_announce(struct cell *cell);
enum step_verdict step_guard(struct cell *cell);
enum step_verdict step_look_for_cancellation(struct cell *cell);
enum step_verdict step_run(struct cell *cell);
enum step_verdict step_capture(struct cell *cell);
enum step_verdict step_record(struct cell *cell);

#endif
