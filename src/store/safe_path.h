/*
 * Reaching a path below a folder without following any symbolic link. Paths come from runners and
 * from ledgers, so this is the only way in which this layer touches a file.
 */
#ifndef CELLGATE_STORE_SAFE_PATH_H
#define CELLGATE_STORE_SAFE_PATH_H

#include <sys/stat.h>

#include "record/capture.h"

struct safe_path {
    int folder;         /* the folder that holds the name; -1 when it could not be reached */
    const char *name;   /* points into the path */
    struct stat status; /* its mode is 0 when nothing is there */
};

/* Relative, with no empty component, no `.` and no `..`. */
bool safe_path_is_plain(const char *path);

/*
 * An absolute `path` ignores `top`. False leaves the cause in errno: the place is open only when
 * that is ENOENT for the last component. safe_path_close follows either way.
 */
bool safe_path_find(struct safe_path *place, const char *top, const char *path);
/* The same, making the folders on the way with `mode`. True when they are all there. */
bool safe_path_make(struct safe_path *place, const char *top, const char *path, mode_t mode);
void safe_path_close(struct safe_path *place);

/* Opens a regular file to read and refreshes the status, or returns -1. Never waits on a pipe. */
int safe_path_open(struct safe_path *place);
/* Appends a symbolic link's target. */
bool safe_path_read_link(const struct safe_path *place, struct buf *target);

/* The mode and fingerprint. Anything but a file, a link or a folder counts as nothing. */
struct version version_of_status(const struct stat *status);
struct version version_on_disk(const char *top, const char *path);
/* The same for many paths in a row, keeping the latest one's folder open. Starts as {0}. */
struct safe_path_looker {
    struct buf parent;
    int folder; /* negative when it is not there */
};
struct version safe_path_look(struct safe_path_looker *looker, const char *top, const char *path);
void safe_path_looker_free(struct safe_path_looker *looker);
/* Whether two states look alike, leaving out ctime, which a new link or a rename moves. */
bool version_looks_same(const struct version *one, const struct version *other);
/* The same as text, which a file keeps when it is renamed. Returns `look`. */
enum { VERSION_LOOK_SIZE = 64 };
const char *version_look(const struct version *version, char look[VERSION_LOOK_SIZE]);

/* `place` is open during the call. For a folder, true asks to go inside. */
typedef bool safe_path_visit_fn(void *context, const char *path, const struct safe_path *place);
/* Visits what is below `path`, which may be "" for `top` itself. */
void safe_path_walk(const char *top, const char *path, safe_path_visit_fn *visit, void *context);

#endif
