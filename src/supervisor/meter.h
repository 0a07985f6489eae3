/* What a runner uses. Where the system does not tell, a figure is negative. */
#ifndef CELLGATE_SUPERVISOR_METER_H
#define CELLGATE_SUPERVISOR_METER_H

#include <stdbool.h>
#include <stdint.h>
#include <sys/types.h>

struct meter;

struct reading {
    double cpu_seconds; /* its own, and that of the children it has waited for */
    int64_t peak_kb;
    int64_t resident_kb;
};

/* `confined`: the leader is bubblewrap, and the runner is the process that it started. */
struct meter *meter_new(pid_t leader, bool confined);
/* Accepts NULL. */
void meter_destroy(struct meter *meter);

/* Both take microseconds. A reading covers the time since meter_start. */
void meter_start(struct meter *meter);
struct reading meter_read(struct meter *meter);
/* The CPU seconds used in all before meter_start, to set against a dead runner's total. */
double meter_cpu_at_start(const struct meter *meter);
/* Whether the out-of-memory killer has struck in the runner's control group since meter_start. */
bool meter_saw_oom_kill(const struct meter *meter);
pid_t meter_pid(const struct meter *meter);
/* The runner's current folder, or NULL. */
char *meter_folder(const struct meter *meter);

/*
 * The memory of a leader, its group and its descendants, with shared pages counted once. It reads
 * a file for every process on the machine, so call it off the loop.
 */
int64_t meter_tree_kb(pid_t leader);

#endif
