/*
 * What the commands share. A command's `run` usually reads:
 *
 *     struct cli cli;
 *     const char *output = NULL;
 *     const struct cli_option options[] = {{"output", 'o', .value = &output}, {0}};
 *     enum exit_status status = cli_begin(&cli, argc, argv, options, 1, 1);
 *     if (status == EXIT_FINE)
 *         status = cli_open_ledger(&cli) ? work(&cli, output) : EXIT_NO;
 *     return cli_end(&cli, status);
 *
 * Whatever fails here has already said why on stderr.
 */
#ifndef CELLGATE_CLI_CLI_H
#define CELLGATE_CLI_CLI_H

#include "cli/command.h"
#include "ledger/read/cells.h"
#include "ledger/read/naming.h"

/* One of `flag`, `value` and `values` is set. A list of options ends with {0}. */
struct cli_option {
    const char *name; /* without its dashes */
    char letter;      /* 0 for none */
    bool *flag;
    const char **value;
    struct strv *values; /* for one that may be repeated */
};

struct cli {
    const char *name;
    struct strv operands;
    struct strv assignments; /* each --set */
    bool json;
    struct settings settings;
    struct workspace workspace;
    struct ledger *ledger; /* NULL until cli_open_ledger */
    bool problem_told;     /* so cli_end need not say why the ledger failed */
    bool needs_no_hashes;  /* so cli_open_ledger leaves pending versions as they are */
};

/*
 * Parses the arguments, with --json and --set besides `options` (which may be NULL) and between
 * `fewest` and `most` operands; loads the settings; finds the workspace. cli_end always follows.
 */
enum exit_status cli_begin(struct cli *cli, int argc, char **argv, const struct cli_option *options,
                           size_t fewest, size_t most);
/* Frees all. A ledger that failed or output that could not be written turns into EXIT_NO. */
enum exit_status cli_end(struct cli *cli, enum exit_status status);

/*
 * Each prints a line on stderr, and returns EXIT_USAGE and EXIT_NO in turn. A refusal says what to
 * type next. In a notebook `cellgate why` is shown as `%cellgate why`, unless the line sends its
 * reader to a terminal.
 */
enum exit_status cli_usage_error(const struct cli *cli, const char *format, ...) PRINTF_LIKE(2, 3);
enum exit_status cli_fail(const char *format, ...) PRINTF_LIKE(1, 2);

/*
 * Enters the reports of jobs, and creates a ledger only for those. When it fails for want of any
 * ledger, cli_has_no_ledger is true.
 */
bool cli_open_ledger(struct cli *cli);
bool cli_has_no_ledger(const struct cli *cli);

/* The kernel's session id under %cellgate, else NULL. */
const char *cli_notebook_session(void);
/* What starts a command where this one was typed: "cellgate" or "%cellgate". */
const char *cli_invocation(void);
/* Whether the command may do no more than a sandboxed cell could. */
bool cli_is_confined(void);
/* Whether the calling kernel keeps its cells from writing this path in the workspace. */
bool cli_is_guarded(const struct workspace *workspace, const char *path);

/*
 * CELL: a prompt number as `[11]` or `analysis.ipynb [11]`, `last`, a cell id, a unique start of
 * one, an index in this notebook's session or else the latest, or SESSION:INDEX. Returns its row,
 * or 0.
 */
int64_t cli_find_cell(struct cli *cli, const char *argument);
#define CELL_HELP                                                                                  \
    "  CELL  a prompt number, as '[11]' or 'analysis.ipynb [11]'; last; a cell id or\n"            \
    "        the start of one; an index in the latest session (in a notebook, its\n"               \
    "        own); or SESSION:INDEX\n"
/* Whether an argument is a prompt number alone, as `[11]`. */
bool cli_is_prompt(const char *argument);
/* Whether an argument is spelled in any of the ways of CELL. */
bool cli_may_be_cell(const char *argument);
/* V, of a ledger's path: `v2`, a version's id, or the start of its hash. Returns its row, or 0. */
int64_t cli_find_version(const struct cli *cli, const char *path, const char *argument);
/* For a path that the record lacks. */
#define LIST_FILES_HINT "`cellgate versions .` lists the files on record"
/* SESSION: a session id, a unique start of one, `latest` or `this`. Returns its row, or 0. */
int64_t cli_find_session(struct cli *cli, const char *argument);
/*
 * PATH, from the current folder, as the ledger spells it: links resolved as far as it exists,
 * relative to the workspace when inside it and absolute otherwise.
 */
char *cli_ledger_path(const struct cli *cli, const char *argument);

#endif
