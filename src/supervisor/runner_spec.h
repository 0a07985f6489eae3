/* How a runner starts and what it can do. The kernel and replay ask this, and not the settings. */
#ifndef CELLGATE_SUPERVISOR_RUNNER_SPEC_H
#define CELLGATE_SUPERVISOR_RUNNER_SPEC_H

#include "config/settings.h"
#include "process/launch.h"
#include "record/record.h"

/* What a built-in runner is told as it starts. */
struct runner_options {
    const char *python;                 /* absolute; NULL when there is none */
    const char *connection_file;        /* absolute */
    bool for_agent;                     /* the origin setting is agent */
    const struct strv *extra_arguments; /* meant for IPython, such as --profile; may be NULL */
    const char *forgotten_list; /* see ledger/write/ipython_history.h; NULL saves no history */
    bool for_cache;             /* the cache setting */
};

/* What is known before it starts. It lists the requests that it understands when it is ready. */
struct runner_traits {
    /* It can be traced and measured, and its files are ours. */
    bool is_local;
    /* It is, but a kernel starts it through the launcher, where it cannot be confined. */
    bool is_far;
    /* It has the descriptors of runners/channel/ring.h. Else frames share stdin and stdout. */
    bool has_own_channels;
    /* An interrupt is for the work. It must not end a runner that is starting, nor ssh. */
    bool starts_ignoring_sigint;
    /* It says `started` before any of a task's code runs or prints. */
    bool tells_start_first;
    /* Its parts are valid JSON, so a large display need not be parsed. */
    bool encodes_with_care;
    /* It starts soon and knows the other requests, so those wait for it. */
    bool is_worth_awaiting;
    /* The tracer loads into it, whatever programs its start goes through. */
    bool is_traceable;
};

struct runner_spec {
    enum language language;
    const char *name; /* in a sentence, as "Python runner" */
    struct runner_traits traits;
    const struct strv *command; /* an outside runner's; NULL for a built-in one */
    struct runner_options options;
};

/* What their arguments point to must outlive the spec. */
struct runner_spec runner_spec_built_in(enum language language,
                                        const struct runner_options *options);
/* The settings `runner` and `remote` speak only of the runner for the kernel's own language. */
struct runner_spec runner_spec_choose(const struct settings *settings,
                                      enum language kernel_language, enum language language,
                                      const struct runner_options *options);

/*
 * Fills in the launch's argv, variables and readable paths. Returns NULL, or a sentence that names
 * the missing interpreter and says how to get it.
 */
char *runner_spec_launch(const struct runner_spec *spec, struct launch *launch);
/* Its two built-in cases. */
char *runner_spec_launch_python(const struct runner_options *options, struct launch *launch);
char *runner_spec_launch_r(const struct runner_options *options, struct launch *launch);

#endif
