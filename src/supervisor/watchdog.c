#include "supervisor/watchdog.h"

#include <math.h>
#include <stdlib.h>

#include "base/clock.h"
#include "base/text.h"
#include "base/worker.h"
#include "supervisor/meter.h"

static const double limited_sample_seconds = 0.03;
static const double plain_sample_seconds = 0.25;
/* Sampling never takes more than about this share of one core. */
static const double sample_share = 0.05;
/* What a cell may add when the runner began it near or past the limit, so that it can free some. */
enum { HEADROOM_KB = 16 << 10 };

struct sample {
    struct watchdog *watchdog;
    unsigned long watch;
    pid_t leader;
    int64_t kb;
    double took;
};

struct watchdog {
    struct loop *loop;
    const struct settings *settings;
    const struct watchdog_actions *actions;
    void *context;
    struct worker *sampler; /* started by the first cell that lasts long enough */
    struct timer deadline, grace, next_sample;

    unsigned long watch; /* counts starts and stops, so that a late sample is told apart */
    bool watching;
    pid_t leader;
    double timeout;
    double remaining;
    unsigned pauses;
    bool kills_by_itself;
    bool warned;
    enum stop_cause cause;
    int64_t peak_kb;
    int64_t latest_kb;    /* the last sample, of this cell or an earlier one */
    int64_t inherited_kb; /* what earlier cells left */
};

static void on_grace_over(void *context)
{
    struct watchdog *watchdog = context;
    if (watchdog->kills_by_itself) {
        watchdog->actions->kill(watchdog->context);
        return;
    }
    watchdog->warned = true;
    watchdog->actions->tell(watchdog->context,
                            "The cell has not stopped. Interrupting again will force a reset, "
                            "and its variables will be lost.");
}

static void begin_stopping(struct watchdog *watchdog, enum stop_cause cause, double grace)
{
    if (watchdog->cause <= STOP_INTERRUPT)
        watchdog->cause = cause;
    if (!watchdog->grace.armed || clock_monotonic() + grace < watchdog->grace.due)
        loop_timer_start(watchdog->loop, &watchdog->grace, grace, on_grace_over, watchdog);
    watchdog->actions->interrupt(watchdog->context);
}

static void pass_limit(struct watchdog *watchdog, enum stop_cause cause)
{
    if (watchdog->cause > STOP_INTERRUPT)
        return;
    watchdog->kills_by_itself = true;
    begin_stopping(watchdog, cause, watchdog->settings->interrupt_grace);
}

static void on_deadline(void *context)
{
    pass_limit(context, STOP_TIMEOUT);
}

static bool is_past_memory_limit(const struct watchdog *watchdog, int64_t kb)
{
    uint64_t limit = watchdog->settings->memory_limit;
    return limit > 0 && (uint64_t)kb > limit / 1024 && kb > watchdog->inherited_kb + HEADROOM_KB;
}

static void take_sample(void *context)
{
    struct sample *sample = context;
    double began = clock_monotonic();
    sample->kb = meter_tree_kb(sample->leader);
    sample->took = clock_monotonic() - began;
}

static void schedule_sample(struct watchdog *watchdog, double last_took);

/* What children held at an earlier cell's last sample and still hold at this one's first. */
static void note_inheritance(struct watchdog *watchdog, int64_t kb)
{
    int64_t kept = kb < watchdog->latest_kb ? kb : watchdog->latest_kb;
    if (watchdog->peak_kb < 0 && kept > watchdog->inherited_kb)
        watchdog->inherited_kb = kept;
    watchdog->latest_kb = kb;
}

void watchdog_take_sample(struct watchdog *watchdog, int64_t kb)
{
    if (!watchdog->watching)
        return;
    note_inheritance(watchdog, kb);
    if (kb > watchdog->peak_kb)
        watchdog->peak_kb = kb;
    if (is_past_memory_limit(watchdog, kb))
        pass_limit(watchdog, STOP_MEMORY);
}

static void on_sampled(void *context)
{
    struct sample *sample = context;
    struct watchdog *watchdog = sample->watchdog;
    if (sample->watch == watchdog->watch) {
        schedule_sample(watchdog, sample->took);
        if (watchdog->actions->sampled != NULL)
            watchdog->actions->sampled(watchdog->context, sample->kb);
        else
            watchdog_take_sample(watchdog, sample->kb);
    }
    free(sample);
}

static void on_sample_due(void *context)
{
    struct watchdog *watchdog = context;
    if (watchdog->sampler == NULL)
        watchdog->sampler = worker_new(watchdog->loop);
    struct sample *sample = xmalloc(sizeof *sample);
    *sample = (struct sample){watchdog, watchdog->watch, watchdog->leader, 0, 0};
    worker_submit(watchdog->sampler, take_sample, on_sampled, sample);
}

static void schedule_sample(struct watchdog *watchdog, double last_took)
{
    bool limited = watchdog->settings->memory_limit > 0;
    double usual = limited ? limited_sample_seconds : plain_sample_seconds;
    /* Under a limit, seeing a runaway early is worth more of a core. */
    double share = limited ? 5 * sample_share : sample_share;
    loop_timer_start(watchdog->loop, &watchdog->next_sample, fmax(usual, last_took / share),
                     on_sample_due, watchdog);
}

static void run_clock(struct watchdog *watchdog)
{
    if (watchdog->watching && watchdog->timeout > 0 && watchdog->pauses == 0)
        loop_timer_start(watchdog->loop, &watchdog->deadline, watchdog->remaining, on_deadline,
                         watchdog);
}

struct watchdog *watchdog_new(struct loop *loop, const struct settings *settings,
                              const struct watchdog_actions *actions, void *context)
{
    struct watchdog *watchdog = xmalloc(sizeof *watchdog);
    *watchdog = (struct watchdog){
        .loop = loop, .settings = settings, .actions = actions, .context = context};
    return watchdog;
}

void watchdog_destroy(struct watchdog *watchdog)
{
    watchdog_stop(watchdog, 0);
    if (watchdog->sampler != NULL)
        worker_destroy(watchdog->sampler);
    free(watchdog);
}

void watchdog_start(struct watchdog *watchdog, pid_t leader, double timeout, bool for_agent)
{
    watchdog->watch++;
    watchdog->watching = true;
    watchdog->leader = leader;
    watchdog->timeout = watchdog->remaining = timeout;
    watchdog->pauses = 0;
    watchdog->kills_by_itself = for_agent;
    watchdog->warned = false;
    watchdog->cause = STOP_NONE;
    watchdog->peak_kb = -1;
    run_clock(watchdog);
    if (leader > 0)
        schedule_sample(watchdog, 0);
}

void watchdog_stop(struct watchdog *watchdog, int64_t resident_kb)
{
    watchdog->watch++;
    watchdog->watching = false;
    loop_timer_stop(watchdog->loop, &watchdog->deadline);
    loop_timer_stop(watchdog->loop, &watchdog->grace);
    loop_timer_stop(watchdog->loop, &watchdog->next_sample);
    watchdog->inherited_kb = resident_kb;
    if (resident_kb == 0)
        watchdog->latest_kb = 0;
}

void watchdog_pause(struct watchdog *watchdog, enum pause_reason reason, bool paused)
{
    bool was_paused = watchdog->pauses != 0;
    watchdog->pauses = paused ? watchdog->pauses | reason : watchdog->pauses & ~(unsigned)reason;
    if (paused && watchdog->deadline.armed) {
        watchdog->remaining = watchdog->deadline.due - clock_monotonic();
        loop_timer_stop(watchdog->loop, &watchdog->deadline);
    } else if (was_paused) {
        run_clock(watchdog);
    }
}

void watchdog_interrupt(struct watchdog *watchdog)
{
    if (!watchdog->watching)
        return;
    if (watchdog->warned)
        watchdog->actions->kill(watchdog->context);
    else
        begin_stopping(watchdog, STOP_INTERRUPT, watchdog->settings->interrupt_grace);
}

void watchdog_insist(struct watchdog *watchdog, double grace)
{
    if (!watchdog->watching)
        return;
    watchdog->kills_by_itself = true;
    begin_stopping(watchdog, STOP_INTERRUPT, grace);
}

enum stop_cause watchdog_cause(const struct watchdog *watchdog)
{
    return watchdog->cause;
}

int64_t watchdog_peak_kb(const struct watchdog *watchdog)
{
    return watchdog->peak_kb;
}

void watchdog_explain(const struct watchdog *watchdog, struct buf *out)
{
    if (watchdog->cause == STOP_TIMEOUT) {
        bool own = watchdog->timeout != watchdog->settings->cell_timeout;
        buf_printf(out, "The limit is %g s, set by %s.", watchdog->timeout,
                   own ? "the request's timeout" : "cell_timeout");
    } else if (watchdog->cause == STOP_MEMORY) {
        buf_puts(out, "The runner and its children reached ");
        text_add_size(out, (uint64_t)watchdog->peak_kb * 1024);
        buf_puts(out, ", and memory_limit is ");
        text_add_size(out, watchdog->settings->memory_limit);
        buf_putc(out, '.');
    }
}
