/* Files that hold files: gzip, zip (and so xlsx, docx and npz) and tar. */
#ifndef CELLGATE_COMPARE_ARCHIVES_H
#define CELLGATE_COMPARE_ARCHIVES_H

#include <stdbool.h>

#include "base/buf.h"

#define GZIP_TIME "the time in the gzip header"
enum { UNPACKED_LIMIT = 512 << 20 };

struct member {
    char *name;
    size_t position;
    bool is_whole;     /* it is all that was compressed, and its name follows from the file's */
    struct buf traits; /* its mode, comment and the like, which have to be equal */
    struct buf time;
    struct buf bytes;
};

/* Starts as {0}. */
struct archive {
    const char *times; /* a phrase for its members' times, which also tells the format */
    struct buf comment;
    struct member *members; /* by name */
    size_t count;
};

/*
 * False unless all of the file is a sound archive. What is unpacked comes off `*room`, which is 0
 * if it ran out. archive_free follows either way.
 */
bool archive_unpack(struct archive *archive, const char *name, const struct buf *file,
                    size_t *room);
void archive_free(struct archive *archive);

/* The usual case, which needs no unpacking. */
bool gzip_differs_only_in_time(const struct buf *one, const struct buf *other);
/* Appends a zlib stream's content, and returns how many bytes it took up; 0 if it is unsound. */
size_t zlib_unpack(const char *bytes, size_t size, size_t *room, struct buf *out);

#endif
