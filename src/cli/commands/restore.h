/* The parts of `cellgate restore`. */
#ifndef CELLGATE_CLI_COMMANDS_RESTORE_H
#define CELLGATE_CLI_COMMANDS_RESTORE_H

#include "cli/cli.h"
#include "versions/undo.h"

/*
 * A path's past. A turn is a capture, other than a restore, that left it in another state than it
 * found. `--back N` goes to just before the Nth latest.
 */
struct past {
    char *path;
    struct change_summary *changes; /* the latest first */
    size_t change_count;
    size_t *turns; /* their places in `changes` */
    size_t turn_count;
    size_t back; /* how many turns are undone; 0 for --version */
};

void restore_announce(const struct cli *cli, const struct undo *undo, const struct past *past);
enum exit_status restore_report(const struct cli *cli, const struct undo *undo,
                                const struct past *past);
/* Names the states before the turns from `first` on. */
void restore_list_states(const struct cli *cli, const struct past *past, size_t first);

#endif
