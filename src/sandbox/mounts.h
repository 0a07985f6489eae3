/*
 * A table of paths and how a sandbox sees each, turned into bubblewrap's arguments. Whatever is not
 * listed is read-only. The longest path that holds a file decides for it.
 */
#ifndef CELLGATE_SANDBOX_MOUNTS_H
#define CELLGATE_SANDBOX_MOUNTS_H

#include "base/strv.h"

/* Of two entries for one path, the later kind wins. */
enum mount_kind {
    MOUNT_LINK,      /* a symbolic link to the source, made only in a private folder */
    MOUNT_IN_VIEW,   /* read-only if it would be out of sight, else left as it is */
    MOUNT_PINNED,    /* left as it is, but cannot be renamed or removed */
    MOUNT_READ_ONLY, /* in view, and read-only even inside a writable folder */
    MOUNT_PRIVATE,   /* an empty, writable folder that ends with the sandbox */
    MOUNT_HIDDEN,    /* an empty, read-only folder, or a file that cannot be opened */
    MOUNT_WRITABLE,
};

struct mount_entry {
    char *path;   /* in the sandbox */
    char *source; /* on the host */
    enum mount_kind kind;
};

/* Starts as {0}. */
struct mounts {
    struct mount_entry *items;
    size_t count;
};

/* Resolves the links in `path`. One that is NULL or does not exist is left out. */
void mounts_add(struct mounts *mounts, enum mount_kind kind, const char *path);
/* Takes both paths as they are. */
void mounts_add_exact(struct mounts *mounts, enum mount_kind kind, const char *source,
                      const char *path);
void mounts_add_arguments(struct mounts *mounts, struct strv *arguments);
void mounts_free(struct mounts *mounts);

#endif
