#include "versions/journal.h"

#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/fs.h"
#include "base/map.h"
#include "versions/backlog.h"
#include "versions/versioner.h"

enum { LARGEST_JOURNAL = 1 << 30, FATE_BITS = 2 };

/*
 * Each is followed by its path and a NUL. A later one for the same path knows better. The layout
 * is that of cellgate 0.1.0, which had no tickets and only the first two fates.
 */
struct line {
    struct fingerprint fingerprint;
    uint32_t mode;
    uint32_t keeping;
    char sha256[SHA256_TEXT_SIZE];
    uint64_t ticket_and_fate;
};

struct lines {
    struct map leaving; /* of struct line, by path */
    struct map arriving;
};

static char *journal_name(const char *cell_id)
{
    return xasprintf(STORE_JOURNALS "/%s", cell_id);
}

void journal_add(struct journal *journal, const char *path, const struct version *version,
                 enum journal_fate fate)
{
    struct line line;
    memset(&line, 0, sizeof line);
    line.fingerprint = version->fingerprint;
    line.mode = version->mode;
    line.keeping = version->keeping;
    memcpy(line.sha256, version->sha256, sizeof line.sha256);
    line.ticket_and_fate = (uint64_t)version->ticket << FATE_BITS | fate;
    buf_add(&journal->unwritten, &line, sizeof line);
    buf_add(&journal->unwritten, path, strlen(path) + 1);
}

static struct version version_of(const struct line *line)
{
    struct version version = {.fingerprint = line->fingerprint,
                              .mode = line->mode,
                              .keeping = line->keeping == KEEPING_PENDING ? KEEPING_PENDING
                                                                          : KEEPING_STORED,
                              .ticket = (int64_t)(line->ticket_and_fate >> FATE_BITS)};
    memcpy(version.sha256, line->sha256, SHA256_TEXT_SIZE - 1);
    return version;
}

static enum journal_fate fate_of(const struct line *line)
{
    return (enum journal_fate)(line->ticket_and_fate % (1 << FATE_BITS));
}

void journal_flush(struct journal *journal, const struct workspace *workspace, const char *cell_id)
{
    if (journal->unwritten.size == 0)
        return;
    if (journal->fd < 0) {
        char *name = journal_name(cell_id);
        struct safe_path place;
        if (safe_path_make(&place, workspace->ledger, name, S_IRWXU))
            journal->fd =
                openat(place.folder, place.name,
                       O_WRONLY | O_CREAT | O_APPEND | O_NOFOLLOW | O_CLOEXEC, S_IRUSR | S_IWUSR);
        safe_path_close(&place);
        free(name);
    }
    if (journal->fd >= 0)
        fs_write_all(journal->fd, journal->unwritten.data, journal->unwritten.size);
    buf_resize(&journal->unwritten, 0);
}

bool journal_close(struct journal *journal)
{
    bool has_file = journal->fd >= 0;
    fs_close(&journal->fd);
    buf_free(&journal->unwritten);
    return has_file;
}

void journal_remove(const struct workspace *workspace, const char *cell_id)
{
    char *name = journal_name(cell_id);
    struct safe_path place;
    if (safe_path_find(&place, workspace->ledger, name))
        unlinkat(place.folder, place.name, 0);
    safe_path_close(&place);
    free(name);
}

static void read_lines(const struct workspace *workspace, const char *name, struct lines *lines)
{
    char *file = xasprintf("%s/%s", workspace->ledger, name);
    struct buf bytes = {0};
    bool readable = fs_read_file(file, LARGEST_JOURNAL, &bytes);
    for (size_t at = 0; readable && at + sizeof(struct line) < bytes.size;) {
        struct line line;
        memcpy(&line, bytes.data + at, sizeof line);
        const char *path = bytes.data + at + sizeof line;
        at += sizeof line + strlen(path) + 1;
        struct map *list = fate_of(&line) == JOURNAL_ARRIVING ? &lines->arriving : &lines->leaving;
        if (at <= bytes.size && safe_path_is_plain(path))
            *(struct line *)map_get(list, path, sizeof line) = line;
    }
    buf_free(&bytes);
    free(file);
}

static void lines_free(struct lines *lines)
{
    map_free(&lines->leaving);
    map_free(&lines->arriving);
}

struct visitor {
    const struct workspace *workspace;
    stored_use_fn *visit;
    void *context;
};

static bool visit_uses(void *context, const char *name, const struct safe_path *place)
{
    const struct visitor *visitor = context;
    struct lines lines = {0};
    if (S_ISREG(place->status.st_mode))
        read_lines(visitor->workspace, name, &lines);
    for (size_t i = 0; i < lines.leaving.count; i++) {
        const struct line *line = map_at(&lines.leaving, i);
        struct version version = version_of(line);
        visitor->visit(
            visitor->context,
            &(struct stored_use){.path = map_key(line), .version = &version, .time = clock_wall()});
    }
    lines_free(&lines);
    return false;
}

void journal_each_use(const struct workspace *workspace, stored_use_fn *visit, void *context)
{
    safe_path_walk(workspace->ledger, STORE_JOURNALS, visit_uses,
                   &(struct visitor){workspace, visit, context});
}

static bool note_any(void *any, const char *name, const struct safe_path *place)
{
    *(bool *)any = true;
    return false;
}

bool journal_any(const struct workspace *workspace)
{
    bool any = false;
    safe_path_walk(workspace->ledger, STORE_JOURNALS, note_any, &any);
    return any;
}

static void copy_arrivals(struct store *store, const struct map *arriving)
{
    for (size_t i = 0; i < arriving->count; i++) {
        const struct line *line = map_at(arriving, i);
        struct version version = version_of(line);
        struct version now = version_on_disk(store_workspace(store)->root, map_key(line));
        enum keeping keeping;
        version.fingerprint.ctime_ns = now.fingerprint.ctime_ns;
        backlog_copy(store, map_key(line), &version, NULL, &keeping);
    }
}

/* cellgate 0.1.0 held a file under its look, though it had a hash. */
static struct version settled(struct store *store, struct version version)
{
    char name[STORE_NAME_SIZE];
    if (S_ISDIR(version.mode))
        return version;
    if (store_presence_of(store, version_name(&version, name)) == STORE_MISSING &&
        version.keeping == KEEPING_STORED) {
        version.sha256[0] = '\0';
        version.ticket = 0;
        if (store_presence_of(store, version_name(&version, name)) == STORE_MISSING)
            version.keeping = KEEPING_MISSED;
    }
    version.keeping = versioner_settle(store, &version);
    return version;
}

/* What the cell left in a file's place was never seen, and is recorded as just that. */
static void rescue(struct ledger *ledger, int64_t cell, const char *name, double time)
{
    const struct workspace *workspace = ledger_workspace(ledger);
    struct store *store = store_new(workspace, NULL);
    struct lines lines = {0};
    struct capture capture = {
        .evidence_reason = xstrdup("the kernel died; only the old bytes that it saved are known")};
    read_lines(workspace, name, &lines);
    copy_arrivals(store, &lines.arriving);
    for (size_t i = 0; i < lines.leaving.count; i++) {
        const struct line *line = map_at(&lines.leaving, i);
        struct version before = settled(store, version_of(line));
        struct version now = version_on_disk(workspace->root, map_key(line));
        bool is_gone = fate_of(line) != JOURNAL_WRITTEN && now.mode == 0;
        struct version after = {.mode = is_gone ? 0 : before.mode, .keeping = KEEPING_MISSED};
        if (!version_looks_same(&now, &before) && (is_gone || fate_of(line) != JOURNAL_THREATENED))
            capture_add_change(&capture, map_key(line), &before, &after, false);
    }
    ledger_record_rescue(ledger, cell, time, &capture);
    capture_free(&capture);
    lines_free(&lines);
    store_destroy(store);
}

static bool replay_one(void *context, const char *name, const struct safe_path *place)
{
    struct ledger *ledger = context;
    int64_t cell = S_ISREG(place->status.st_mode) ? ledger_cell_by_id(ledger, place->name) : 0;
    struct record *record = cell ? ledger_load_cell(ledger, cell) : NULL;
    if (record != NULL && record->state == STATE_ABANDONED)
        rescue(ledger, cell, name,
               (double)version_of_status(&place->status).fingerprint.mtime_ns / 1e9);
    if (record != NULL && record->state != STATE_RUNNING && ledger_fault(ledger) == FAULT_NONE)
        unlinkat(place->folder, place->name, 0);
    record_unref(record);
    return false;
}

void journal_replay(struct ledger *ledger)
{
    safe_path_walk(ledger_workspace(ledger)->ledger, STORE_JOURNALS, replay_one, ledger);
}
