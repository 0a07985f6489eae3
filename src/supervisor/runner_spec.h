/* The command lines of the built-in runners. */
#ifndef CELLGATE_SUPERVISOR_RUNNER_SPEC_H
#define CELLGATE_SUPERVISOR_RUNNER_SPEC_H

#include "process/launch.h"

struct runner_spec {
    const char *python;                 /* absolute; NULL when there is none */
    const char *connection_file;        /* absolute */
    bool for_agent;                     /* the origin setting is agent */
    const struct strv *extra_arguments; /* meant for IPython, such as --profile; may be NULL */
    const char *forgotten_list; /* see ledger/write/ipython_history.h; NULL saves no history */
};

/*
 * Fill in the launch's argv, variables and readable paths. They return NULL, or a sentence that
 * names the missing interpreter and says how to get it.
 */
char *runner_spec_launch_python(const struct runner_spec *spec, struct launch *launch);
char *runner_spec_launch_r(const struct runner_spec *spec, struct launch *launch);

#endif
