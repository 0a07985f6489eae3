/* The JupyterLab extension's copy in a Jupyter data folder, beside the `kernels` folder given. */
#ifndef CELLGATE_CLI_LABEXTENSION_H
#define CELLGATE_CLI_LABEXTENSION_H

#include "cli/cli.h"

/* Each says what it did, except under --json, whose lines are kernels. False when it failed. */
bool labextension_install(const struct cli *cli, const char *kernels);
bool labextension_remove(const struct cli *cli, const char *kernels);

#endif
