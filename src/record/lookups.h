/*
 * A lookup is something that a cell learned of a path without reading a file: the names in a
 * folder, whether something is there, or where a symbolic link points. A walk makes one for every
 * file, so they are packed by folder, in memory as in the ledger.
 */
#ifndef CELLGATE_RECORD_LOOKUPS_H
#define CELLGATE_RECORD_LOOKUPS_H

#include <stdbool.h>
#include <stdint.h>

#include "base/buf.h"

enum lookup_kind {
    LOOKUP_LISTING, /* the names in the folder */
    LOOKUP_TEST,    /* nothing is there, or only its type was seen */
    LOOKUP_STAT,    /* a file is there, and the code could see its size, time and mode too */
    LOOKUP_LINK,    /* a link on the way to something that was read, listed or tested */
    LOOKUP_KIND_COUNT
};

/*
 * The path has no link on it but perhaps its last name: each link on the way is a lookup of its
 * own. It is relative to the workspace, which is "" itself, and absolute when outside. No lookup
 * tells of what the cell had changed by then, nor of what it went on to make, unless cache=true.
 */
struct lookup {
    enum lookup_kind kind;
    const char *path;
    uint32_t mode;      /* 0 for nothing; only a stat has more than the type */
    bool changed;       /* the cell went on to replace or remove what it found */
    int64_t size;       /* of a stat */
    int64_t mtime_ns;   /* of a stat */
    const char *target; /* of a link, as readlink gives it */
    const char *names;  /* of a listing, for listing_next */
};

/*
 * A listing's names are in the order in which the program got them. They include those that do not
 * count, such as `__pycache__`, and leave out what the cell made. Starting from a lookup's `names`:
 *
 *     for (struct listed_name entry; listing_next(&names, &entry);)
 */
struct listed_name {
    const char *name;
    uint32_t mode; /* only the type, as S_IFDIR; a link is not followed */
};
bool listing_next(const char **names, struct listed_name *entry);
/* Builds `names`. */
void listing_add(struct buf *names, const char *name, uint32_t mode);

/* The listing of one folder and the lookups of names in it. */
struct lookup_folder {
    char *path;
    struct buf packed;
};

/* Starts as {0}. */
struct lookups {
    struct lookup_folder *folders;
    size_t folder_count;
};

/* The address holds until the next folder is added. */
struct lookup_folder *lookups_add_folder(struct lookups *lookups, const char *path);
/* Here the lookup's `path` is only its name in the folder, and "" for the listing. */
void lookups_pack(struct buf *packed, const struct lookup *lookup);

/* What the lookup points to lasts as long as `lookups`, but its `path` only during the call. */
typedef void lookup_visit_fn(void *context, const struct lookup *lookup);
void lookups_each(const struct lookups *lookups, lookup_visit_fn *visit, void *context);
typedef bool lookup_keep_fn(void *context, const struct lookup *lookup);
void lookups_filter(struct lookups *lookups, lookup_keep_fn *keeps, void *context);
/* Copies the folders that it does not have in just that form. */
void lookups_merge(struct lookups *lookups, const struct lookups *more);

/* "nothing", "file", "folder", "link" or "other". */
const char *lookup_type_name(uint32_t mode);
/* Adds their members of the cell record, with at most `limit` paths of each kind. */
void lookups_add_json(struct buf *out, const struct lookups *lookups, size_t limit);
void lookups_free(struct lookups *lookups);

#endif
