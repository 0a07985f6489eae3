#ifndef CELLGATE_KERNEL_KERNEL_H
#define CELLGATE_KERNEL_KERNEL_H

#include "config/settings.h"
#include "record/record.h"

struct kernel_options {
    const char *connection_file;
    enum language language;
    const char *python; /* NULL for python3 on PATH */
    const struct settings *settings;
    const struct strv *extra_arguments; /* what the client or the kernelspec added */
};

/* Serves until it is shut down. Returns NULL, or one line that says why it could not start. */
char *kernel_run(const struct kernel_options *options);

#endif
