/*
 * The ladder that stops work: an interrupt, a grace, then a kill. Limits and an agent's interrupt
 * climb it by themselves. A person's interrupt stops at a warning, and only another one kills.
 */
#ifndef CELLGATE_SUPERVISOR_WATCHDOG_H
#define CELLGATE_SUPERVISOR_WATCHDOG_H

#include <sys/types.h>

#include "base/loop.h"
#include "config/settings.h"

struct watchdog;

enum stop_cause { STOP_NONE, STOP_INTERRUPT, STOP_TIMEOUT, STOP_MEMORY };
enum pause_reason { PAUSE_FOR_INPUT = 1, PAUSE_AT_BREAKPOINT = 2 };

struct watchdog_actions {
    void (*interrupt)(void *context);
    void (*kill)(void *context);
    void (*tell)(void *context, const char *sentence);
    /* Where set, it only samples, for a watchdog on another machine. */
    void (*sampled)(void *context, int64_t kb);
};

struct watchdog *watchdog_new(struct loop *loop, const struct settings *settings,
                              const struct watchdog_actions *actions, void *context);
void watchdog_destroy(struct watchdog *watchdog);

/* `leader` is 0 when there is no local process to measure. A timeout of 0 is none. */
void watchdog_start(struct watchdog *watchdog, pid_t leader, double timeout, bool for_agent);
/* `resident_kb` is what the runner holds now, 0 when it is gone. */
void watchdog_stop(struct watchdog *watchdog, int64_t resident_kb);
/* The memory of the runner and its children, where there is no leader to measure. */
void watchdog_take_sample(struct watchdog *watchdog, int64_t kb);
void watchdog_pause(struct watchdog *watchdog, enum pause_reason reason, bool paused);
void watchdog_interrupt(struct watchdog *watchdog);
/* Interrupts, and kills after `grace` whoever the work is for. */
void watchdog_insist(struct watchdog *watchdog, double grace);

/* These hold from one watchdog_start to the next. */
enum stop_cause watchdog_cause(const struct watchdog *watchdog);
/* The most that the runner and its children were seen to hold together. */
int64_t watchdog_peak_kb(const struct watchdog *watchdog);
/* Adds which limit was passed and how to change it; nothing for other causes. */
void watchdog_explain(const struct watchdog *watchdog, struct buf *out);

#endif
