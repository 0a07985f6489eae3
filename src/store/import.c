/*
 * The store of cellgate 0.1.0, which kept each content as a file. They are entered in the index
 * where they lie, so no byte is copied and no file changes.
 *
 *     store/ab/ab12...          a content, by its SHA-256
 *     store/ab/ab12....within   it is the start of the content that is named inside
 *     store/ab/ab12....gone     it was evicted
 *     store/large/I-S-T         a deleted file that has no hash, by its inode, size and mtime
 *     store/held/I-S-T          the same, of a cell that had not ended
 *     store/usage               rewritten whenever the store changed
 */
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "base/fs.h"
#include "base/map.h"
#include "base/text.h"
#include "store/index.h"

struct note {
    char longer[SHA256_TEXT_SIZE];
    struct note *last; /* the end of its chain, once that is known */
};

struct import {
    struct store *store;
    struct map notes;
};

static int64_t last_change(const struct store *store)
{
    return version_on_disk(store->workspace->ledger, STORE_FOLDER "/usage").fingerprint.mtime_ns;
}

/* Also after the first time, since a kernel of that release may have been running then. */
bool import_is_due(struct store *store)
{
    return sql_number(store->index, "SELECT imported IS NULL OR ?1 NOT IN (0, imported) FROM state",
                      SQL_INT(last_change(store)));
}

static void read_note(struct import *import, const char *name, const struct safe_path *place)
{
    struct safe_path file = *place;
    int fd = safe_path_open(&file);
    struct note note = {0};
    if (fd >= 0 && read(fd, note.longer, sizeof note.longer - 1) > 0 &&
        digest_is_valid(note.longer))
        *(struct note *)map_get(&import->notes, name, sizeof note) = note;
    fs_close(&fd);
}

static bool import_file(void *context, const char *path, const struct safe_path *place)
{
    struct import *import = context;
    struct ledger *index = import->store->index;
    if (S_ISDIR(place->status.st_mode))
        return strlen(place->name) == 2 || strcmp(place->name, "large") == 0 ||
               strcmp(place->name, "held") == 0;
    if (strrchr(path, '/') == path + strlen(STORE_FOLDER))
        return false;
    char *name = xmemdup(place->name, strcspn(place->name, "."));
    struct stat status;
    /* A note says nothing once the content has been stored again. */
    bool is_on_disk = fstatat(place->folder, name, &status, AT_SYMLINK_NOFOLLOW) == 0;
    if (!is_on_disk && text_ends_with(path, ".within"))
        read_note(import, name, place);
    else if (!is_on_disk && text_ends_with(path, ".gone"))
        sql_run(index,
                "INSERT INTO contents (name, time) VALUES (?, ?)"
                " ON CONFLICT DO UPDATE SET file = NULL",
                SQL_TEXT(name), SQL_INT(place->status.st_ctime));
    else if (strcmp(name, place->name) == 0 &&
             sql_run(index,
                     "INSERT INTO contents (name, size, time, file) VALUES (?1, ?2, ?3, ?4)"
                     " ON CONFLICT DO UPDATE SET size = ?2, file = ?4"
                     " WHERE file IS NULL AND runs IS NULL",
                     SQL_TEXT(name), SQL_INT(place->status.st_size),
                     SQL_INT(place->status.st_ctime), SQL_TEXT(path)))
        sql_run(index, "UPDATE state SET other_bytes = other_bytes + ?",
                SQL_INT(place->status.st_size));
    free(name);
    return false;
}

static const struct note *end_of_chain(const struct map *notes, struct note *first)
{
    struct note *last = first;
    for (size_t steps = 0; steps < notes->count; steps++) {
        struct note *next = last->last ? last->last : map_find(notes, last->longer);
        if (next == NULL || next == last)
            break;
        last = next;
    }
    for (struct note *on = first; on != NULL && on->last == NULL; on = map_find(notes, on->longer))
        on->last = last;
    return last;
}

void import_old_store(struct store *store)
{
    struct import import = {.store = store};
    sql_run(store->index,
            "UPDATE state SET other_bytes = iif(imported IS NULL, ?, other_bytes), imported = ?",
            SQL_INT(index_figure_bytes(store)), SQL_INT(last_change(store)));
    safe_path_walk(store->workspace->ledger, STORE_FOLDER, import_file, &import);
    /* A note does not say how long its content is: see store_reader_of_size. */
    for (size_t i = 0; i < import.notes.count; i++) {
        struct note *note = map_at(&import.notes, i);
        sql_run(store->index,
                "INSERT INTO contents (name, size, time, file) SELECT ?1, NULL, time, file"
                " FROM contents WHERE name = ?2"
                " ON CONFLICT DO UPDATE SET file = excluded.file WHERE runs IS NULL",
                SQL_TEXT(map_key(note)), SQL_TEXT(end_of_chain(&import.notes, note)->longer));
    }
    map_free(&import.notes);
}
