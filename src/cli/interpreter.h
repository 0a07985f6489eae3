/* Asks the user's Python and R about themselves, for install and doctor. */
#ifndef CELLGATE_CLI_INTERPRETER_H
#define CELLGATE_CLI_INTERPRETER_H

#include "base/strv.h"

/* Starts as {0}. `path` stays NULL unless the interpreter answered. */
struct interpreter {
    char *path;
    char *version;
    char *prefix;
    struct strv packages; /* those that it has, of the ones that cellgate can use */
};

/* These return NULL, or a sentence. With no `named` Python it is the active environment's. */
char *interpreter_ask_python(struct interpreter *python, const char *named);
char *interpreter_ask_r(struct interpreter *r, const struct interpreter *python);
/*
 * Leaves the runner's bytecode where boot.py looks, since a sandboxed runner cannot write it and
 * would compile at every start. A failure costs only that time.
 */
void interpreter_compile_runner(const struct interpreter *python);
void interpreter_free(struct interpreter *interpreter);

#endif
