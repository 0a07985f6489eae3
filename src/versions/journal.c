#include "versions/journal.h"

#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/fs.h"
#include "base/map.h"

enum { LARGEST_JOURNAL = 1 << 30 };

/* Each is followed by its path and a NUL. A later one for the same path knows better. */
struct line {
    struct version before;
    int64_t removed;
};

static char *journal_name(const char *cell_id)
{
    return xasprintf(JOURNAL_FOLDER "/%s", cell_id);
}

void journal_add(const struct workspace *workspace, const char *cell_id, int *fd, const char *path,
                 const struct version *before, bool removed)
{
    if (*fd < 0) {
        char *name = journal_name(cell_id);
        struct safe_path place;
        if (safe_path_make(&place, workspace->ledger, name, S_IRWXU))
            *fd = openat(place.folder, place.name,
                         O_WRONLY | O_CREAT | O_APPEND | O_NOFOLLOW | O_CLOEXEC, S_IRUSR | S_IWUSR);
        safe_path_close(&place);
        free(name);
    }
    struct buf bytes = {0};
    buf_add(&bytes, &(struct line){*before, removed}, sizeof(struct line));
    buf_add(&bytes, path, strlen(path) + 1);
    if (*fd >= 0)
        fs_write_all(*fd, bytes.data, bytes.size);
    buf_free(&bytes);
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

static void read_lines(const struct workspace *workspace, const char *name, struct map *lines)
{
    char *file = xasprintf("%s/%s", workspace->ledger, name);
    struct buf bytes = {0};
    bool readable = fs_read_file(file, LARGEST_JOURNAL, &bytes);
    for (size_t at = 0; readable && at + sizeof(struct line) < bytes.size;) {
        struct line line;
        memcpy(&line, bytes.data + at, sizeof line);
        const char *path = bytes.data + at + sizeof line;
        at += sizeof line + strlen(path) + 1;
        line.before.sha256[SHA256_TEXT_SIZE - 1] = '\0';
        if (at <= bytes.size && safe_path_is_plain(path))
            *(struct line *)map_get(lines, path, sizeof line) = line;
    }
    buf_free(&bytes);
    free(file);
}

struct visitor {
    const struct workspace *workspace;
    stored_use_fn *visit;
    void *context;
};

static bool visit_uses(void *context, const char *name, const struct safe_path *place)
{
    const struct visitor *visitor = context;
    struct map lines = {0};
    if (S_ISREG(place->status.st_mode))
        read_lines(visitor->workspace, name, &lines);
    for (size_t i = 0; i < lines.count; i++) {
        const struct line *line = map_at(&lines, i);
        visitor->visit(visitor->context,
                       &(struct stored_use){map_key(line), &line->before, clock_wall(), false});
    }
    map_free(&lines);
    return false;
}

void journal_each_use(const struct workspace *workspace, stored_use_fn *visit, void *context)
{
    safe_path_walk(workspace->ledger, JOURNAL_FOLDER, visit_uses,
                   &(struct visitor){workspace, visit, context});
}

/* What the cell left in a file's place was never seen, and is recorded as just that. */
static void rescue(struct ledger *ledger, int64_t cell, const char *name, double time)
{
    struct store store = {.workspace = ledger_workspace(ledger)};
    struct map lines = {0};
    struct capture capture = {
        .evidence_reason = xstrdup("the kernel died; only the old bytes that it saved are known")};
    read_lines(store.workspace, name, &lines);
    for (size_t i = 0; i < lines.count; i++) {
        struct line *line = map_at(&lines, i);
        struct version now = version_on_disk(store.workspace->root, map_key(line));
        struct version after = {.mode = line->removed && now.mode == 0 ? 0 : line->before.mode,
                                .keeping = KEEPING_MISSED};
        line->before.keeping =
            S_ISDIR(line->before.mode) ? KEEPING_STORED : store_settle(&store, &line->before);
        if (!version_looks_same(&now, &line->before))
            capture_add_change(&capture, map_key(line), &line->before, &after, false);
    }
    ledger_record_rescue(ledger, cell, time, &capture);
    store_count(&store);
    capture_free(&capture);
    map_free(&lines);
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
    safe_path_walk(ledger_workspace(ledger)->ledger, JOURNAL_FOLDER, replay_one, ledger);
}
