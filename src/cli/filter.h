/* The options that pick cells, which `log` and `export` share. */
#ifndef CELLGATE_CLI_FILTER_H
#define CELLGATE_CLI_FILTER_H

#include "cli/cli.h"

/* Starts as {0}. */
struct filter_options {
    struct cell_filter filter;
    const char *session;
    const char *states;
    const char *since;
    const char *until;
    const char *last;
};

/* For a list of struct cli_option. */
/* clang-format off */
#define FILTER_OPTIONS(options)                            \
    {"all", 'a', .flag = &(options).filter.all},           \
    {"session", .value = &(options).session},              \
    {"notebook", .value = &(options).filter.notebook},     \
    {"state", .value = &(options).states},                 \
    {"group", .value = &(options).filter.group},           \
    {"language", .value = &(options).filter.language},     \
    {"origin", .value = &(options).filter.origin},         \
    {"since", .value = &(options).since},                  \
    {"until", .value = &(options).until},                  \
    {"grep", .value = &(options).filter.text},             \
    {"last", 'n', .value = &(options).last}
/* clang-format on */

#define FILTER_HELP                                                                                \
    "  -a, --all          scratch, system and recovery cells too\n"                                \
    "  --session SESSION  a session's id or the start of it, latest, this or all\n"                \
    "  --notebook NAME    cells run from that notebook\n"                                          \
    "  --state STATE,...  cells that ended so, as failed,worker_died\n"                            \
    "  --group ID         cells of one action group\n"                                             \
    "  --language NAME    python or r\n"                                                           \
    "  --origin NAME      user, agent, system or recovery\n"                                       \
    "  --since TIME       as 2026-01-31, '2026-01-31 14:00', today, yesterday,\n"                  \
    "                     30m, 2h or 7d\n"                                                         \
    "  --until TIME       the same; a day counts to its end\n"                                     \
    "  --grep TEXT        cells whose source holds the text, in any case\n"                        \
    "  -n, --last N       only the latest N cells\n"

/* A TIME as --since takes it. A day means its start, or with `is_end` its end. */
bool filter_parse_time(const char *text, bool is_end, double *wall);
/* Fills in `filter`, but for its session, or reports wrong usage. */
enum exit_status filter_parse(const struct cli *cli, struct filter_options *options);
/* Fills in the session, once the ledger is open. */
bool filter_find_session(struct cli *cli, struct filter_options *options);

#endif
