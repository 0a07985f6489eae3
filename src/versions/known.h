/* The inside of a versioner, for versioner.c and editing.c. */
#ifndef CELLGATE_VERSIONS_KNOWN_H
#define CELLGATE_VERSIONS_KNOWN_H

#include "versions/versioner.h"

/* The latest state that was met at a path. */
struct known {
    struct version version;
    /* Read within a tick of its last change, so that another could leave the same fingerprint. */
    bool unsure;
    bool arriving;   /* by a rename, which moves its ctime */
    double appended; /* when a promise was closed with it after mere appends, or 0 */
};

/* Opens the file, unless it is no longer the same one. */
int versioner_open(const struct versioner *versioner, const char *path, int64_t inode);
/* Whether the open file may go into the store: STORED, or why not. */
enum keeping versioner_admit(const struct versioner *versioner, int fd, const struct stat *status);
/* Before a file changes, stores any state that is promised by it. False when that was stopped. */
bool versioner_fulfil_others(struct versioner *versioner, int fd, const struct version *now);

#endif
