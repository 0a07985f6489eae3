/* A subcommand. Each file under cli/ defines one, and main.c lists them. */
#ifndef CELLGATE_CLI_COMMAND_H
#define CELLGATE_CLI_COMMAND_H

#include <stdbool.h>

enum exit_status { EXIT_FINE, EXIT_NO, EXIT_USAGE };

/* Who may run a command through %cellgate. */
enum notebook_access { NOTEBOOK_NOBODY, NOTEBOOK_PEOPLE, NOTEBOOK_AGENTS_TOO };

struct command {
    const char *name;
    const char *arguments; /* as the usage line shows them */
    const char *summary;
    const char *options; /* for --help: one indented line each; may be NULL */
    enum notebook_access access;
    /* argv[0] is the command's name. */
    enum exit_status (*run)(int argc, char **argv);
};

#endif
