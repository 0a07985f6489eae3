/* Confines a process with bubblewrap. Nothing here needs an event loop. */
#ifndef CELLGATE_SANDBOX_SANDBOX_H
#define CELLGATE_SANDBOX_SANDBOX_H

#include "ledger/workspace.h"
#include "process/launch.h"

struct sandbox {
    const struct settings *settings; /* only `network` and `safety_hook` matter */
    const struct workspace *workspace;
    const char *python;          /* kept readable; may be NULL */
    const char *connection_file; /* hidden; may be NULL */
    /* NULL, or a folder to mount at the workspace's path, so that the real one is out of reach. */
    const char *stand_in;
    bool offline; /* no network, whatever the setting says */
};

/*
 * Makes the launch start inside the sandbox, with its descriptors and its readable and writable
 * paths. Returns NULL, or a sentence, and the launch is then unchanged. A signal that ends the
 * program is reported as the exit status 128 + N. See selftest.h for whether the sandbox holds.
 */
char *sandbox_wrap(const struct sandbox *sandbox, struct launch *launch);

/* The two halves of sandbox_wrap, so that a self-test and a later program get the same sandbox. */
char *sandbox_command(const struct sandbox *sandbox, const struct launch *launch,
                      struct strv *command);
void sandbox_apply(const struct strv *command, struct launch *launch);

/* Adds the absolute paths inside the workspace that a cell cannot write. */
void sandbox_list_guarded(const struct sandbox *sandbox, struct strv *paths);

bool sandbox_denies_network(const struct sandbox *sandbox);
/* The path of the self-test's program, which every sandbox keeps in view. */
char *sandbox_probe_path(void);

#endif
