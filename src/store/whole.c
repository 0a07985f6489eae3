/* Contents that are kept as files, which costs no copying: by a link, or by a clone. Figures too.
 */
#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "base/fs.h"
#include "base/ids.h"
#include "base/text.h"
#include "store/index.h"
#include "store/platform.h"

#define CLONE_PREFIX STORE_WHOLE "/c-"

/* A file's name is never used again, so one can go once its row has. */
static void begin_entry(struct entry *entry, char kind, const char *name, int64_t size)
{
    char id[SHORT_ID_SIZE];
    id_short(kind, id);
    *entry = (struct entry){.size = size, .file = xasprintf(STORE_WHOLE "/%s", id)};
    snprintf(entry->name, sizeof entry->name, "%s", name);
}

static void add_usage(struct store *store, int64_t bytes)
{
    sql_run(store->index, "UPDATE state SET other_bytes = other_bytes + ?", SQL_INT(bytes));
}

static bool commit_entry(struct store *store, struct entry *entry)
{
    entry_put(store, entry);
    add_usage(store, entry->size);
    bool entered = store_commit(store) == STORE_OK;
    if (!entered)
        index_remove_file(store, entry->file);
    entry_clear(entry);
    return entered;
}

bool store_hold(struct store *store, const struct safe_path *place, const char *name)
{
    struct entry entry;
    struct safe_path held;
    store_begin(store);
    begin_entry(&entry, 'h', name, place->status.st_size);
    index_require(store,
                  safe_path_make(&held, store->workspace->ledger, entry.file, S_IRWXU) &&
                      linkat(place->folder, place->name, held.folder, held.name, 0) == 0,
                  STORE_FAILED);
    safe_path_close(&held);
    return commit_entry(store, &entry);
}

bool whole_clone(struct store *store, int fd, const char *name, const struct fingerprint *state)
{
    if (store->cannot_clone)
        return false;
    struct entry entry;
    struct stat status;
    store_begin(store);
    begin_entry(&entry, 'c', name, state->size);
    int clone = index_open_file(store, entry.file, O_WRONLY | O_CREAT | O_EXCL);
    store->cannot_clone = clone >= 0 && !platform_clone(fd, clone);
    bool is_whole = clone >= 0 && !store->cannot_clone && fstat(fd, &status) == 0 &&
                    (!store->durable || fsync(clone) == 0);
    struct fingerprint now = is_whole ? version_of_status(&status).fingerprint : *state;
    index_require(store, is_whole && fingerprint_equal(&now, state), STORE_CHANGED);
    fs_close(&clone);
    return commit_entry(store, &entry);
}

/* Once its row names it no longer. */
static void remove_whole(struct store *store, const struct entry *entry)
{
    if (!text_starts_with(entry->file, STORE_WHOLE "/"))
        return;
    store_begin(store);
    if (version_on_disk(store->workspace->ledger, entry->file).mode != 0)
        add_usage(store, -entry->size);
    index_remove_file(store, entry->file);
    store_commit(store);
}

/* The file may be old and safe, so its chunks are synced. */
static enum store_result read_whole(struct store *store, const struct entry *entry,
                                    bool into_chunks, char sha256[SHA256_TEXT_SIZE])
{
    struct store_reader *reader = store_reader_new(store, entry->name);
    struct store_writer *writer = into_chunks ? store_writer_new(store) : NULL;
    struct digest *digest = into_chunks ? NULL : digest_new();
    bool durable = store->durable;
    store->durable = true;
    const void *bytes = NULL;
    bool goes_on = true;
    int64_t done = 0;
    for (ssize_t size; goes_on && (size = store_reader_next(reader, &bytes)) > 0; done += size) {
        if (writer != NULL)
            store_writer_add(writer, bytes, (size_t)size);
        else
            digest_add(digest, bytes, (size_t)size);
        goes_on = index_report(store, done, entry->size);
    }
    enum store_result result = store_reader_close(reader);
    if (!goes_on)
        result = STORE_STOPPED;
    digest_end(digest, result == STORE_OK ? sha256 : NULL);
    if (writer != NULL && result == STORE_OK)
        result =
            writer_finish_as(writer, digest_is_valid(entry->name) ? NULL : entry->name, sha256);
    else if (writer != NULL)
        store_writer_abandon(writer);
    store->durable = durable;
    if (into_chunks && result == STORE_OK)
        remove_whole(store, entry);
    return result;
}

enum store_result whole_into_chunks(struct store *store, const char *name,
                                    char sha256[SHA256_TEXT_SIZE])
{
    struct entry entry;
    enum store_result result = entry_find(store, name, &entry);
    if (result == STORE_OK && entry.file != NULL)
        result = read_whole(store, &entry, true, sha256);
    entry_clear(&entry);
    return result;
}

/* A clone shares its blocks with the user's file, which chunks would not. */
enum store_result whole_hash(struct store *store, const struct entry *entry,
                             char sha256[SHA256_TEXT_SIZE])
{
    struct safe_path place;
    bool has_twin =
        safe_path_find(&place, store->workspace->ledger, entry->file) && place.status.st_nlink > 1;
    safe_path_close(&place);
    if (has_twin)
        return STORE_CHANGED;
    enum store_result result = STORE_NO_ROOM;
    if (!text_starts_with(entry->file, CLONE_PREFIX) && store_has_room(store, entry->size))
        result = read_whole(store, entry, true, sha256);
    if (result == STORE_NO_ROOM && (result = read_whole(store, entry, false, sha256)) == STORE_OK)
        result = entry_give_hash(store, entry->name, sha256);
    return result;
}

enum keeping store_settle(struct store *store, const char *name, const struct version *version,
                          bool may_copy)
{
    struct entry entry;
    struct safe_path held = {.folder = -1};
    char sha256[SHA256_TEXT_SIZE];
    enum keeping keeping = version->keeping;
    if (entry_find(store, name, &entry) == STORE_OK && entry.file != NULL &&
        !text_starts_with(entry.file, CLONE_PREFIX) && !digest_is_valid(entry.name)) {
        safe_path_find(&held, store->workspace->ledger, entry.file);
        struct version now = version_of_status(&held.status);
        if (!version_looks_same(&now, version))
            keeping = KEEPING_MISSED;
        else if (held.status.st_nlink > 1 && !may_copy)
            keeping = KEEPING_TOO_LARGE;
        else if (held.status.st_nlink > 1 && read_whole(store, &entry, true, sha256) != STORE_OK)
            keeping = KEEPING_NO_ROOM;
    }
    if (keeping != version->keeping) {
        store_begin(store);
        sql_run(store->index, "DELETE FROM contents WHERE name = ?", SQL_TEXT(name));
        store_commit(store);
        remove_whole(store, &entry);
    }
    safe_path_close(&held);
    entry_clear(&entry);
    return keeping;
}

char *store_figure(struct store *store, const struct buf *bytes, const char *extension)
{
    char sha256[SHA256_TEXT_SIZE];
    char draft[STORE_NAME_SIZE];
    digest_bytes(bytes->data, bytes->size, sha256);
    char *name = xasprintf(FIGURES_FOLDER "/%s.%s", sha256, extension);
    int64_t size = (int64_t)bytes->size;
    struct version there = version_on_disk(store->workspace->ledger, name);
    if (S_ISREG(there.mode) && there.fingerprint.size == size)
        return name;
    store_begin(store);
    snprintf(draft, sizeof draft, STORE_WHOLE "/%s", sha256);
    int fd = index_is_good(store) && store_has_room(store, size)
                 ? index_open_file(store, draft, O_WRONLY | O_CREAT | O_TRUNC)
                 : -1;
    struct safe_path from = {.folder = -1};
    struct safe_path to = {.folder = -1};
    bool placed = fd >= 0 && fs_write_all(fd, bytes->data, bytes->size) &&
                  (!store->durable || fsync(fd) == 0) && fchmod(fd, S_IRUSR) == 0 &&
                  safe_path_find(&from, store->workspace->ledger, draft) &&
                  safe_path_make(&to, store->workspace->ledger, name, S_IRWXU) &&
                  renameat(from.folder, from.name, to.folder, to.name) == 0;
    if (placed)
        add_usage(store, size);
    else if (fd >= 0)
        index_remove_file(store, draft);
    store_commit(store);
    fs_close(&fd);
    safe_path_close(&from);
    safe_path_close(&to);
    if (!placed)
        replace_string(&name, NULL);
    return name;
}
