/* What a session's cells did to files since the target, and what else they did that lasts. */
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>

#include "base/array.h"
#include "base/text.h"
#include "replay/gateway.h"
#include "replay/rewinding.h"
#include "store/safe_path.h"
#include "versions/content.h"

enum { MOST_CELLS_TOLD = 20 };

/* Of one path. */
struct trail {
    struct version left; /* as the session's latest change left it */
    bool is_begun;
    bool is_broken; /* someone else changed it between two of those */
    bool has_step;
};

static struct version version_of(struct ledger *ledger, int64_t id, char **path)
{
    struct stored_version stored = {0};
    if (ledger_load_version(ledger, id, &stored))
        replace_string(path, xstrdup(stored.path));
    struct version version = stored.version;
    stored_version_free(&stored);
    return version;
}

static bool is_same(const struct version *one, const struct version *other)
{
    if (!S_ISREG(one->mode) || !S_ISREG(other->mode))
        return (one->mode & S_IFMT) == (other->mode & S_IFMT);
    return (one->sha256[0] && text_is(one->sha256, other->sha256)) ||
           version_looks_same(one, other);
}

static void follow_changes(struct ledger *ledger, int64_t capture, struct map *trails)
{
    struct row_list befores = {0};
    struct row_list afters = {0};
    ledger_list_all_changes(ledger, capture, &befores, &afters);
    for (size_t i = 0; i < befores.count; i++) {
        char *path = NULL;
        struct version before = version_of(ledger, befores.rows[i], &path);
        struct version after = version_of(ledger, afters.rows[i], &path);
        struct trail *trail = path ? map_get(trails, path, sizeof *trail) : NULL;
        if (trail != NULL) {
            trail->is_broken |= trail->is_begun && !is_same(&trail->left, &before);
            trail->left = after;
            trail->is_begun = true;
        }
        free(path);
    }
    row_list_free(&befores);
    row_list_free(&afters);
}

static bool is_as_left(const struct workspace *workspace, const char *path,
                       const struct trail *trail)
{
    struct version now = version_on_disk(workspace->root, path);
    if (trail->is_broken || (now.mode & S_IFMT) != (trail->left.mode & S_IFMT))
        return false;
    return now.mode == 0 || S_ISDIR(now.mode) ||
           content_compare(workspace, path, &trail->left) == CONTENT_SAME;
}

/* The oldest change of a path knows what it was before them all. */
static void take_steps(struct undo *undo, int64_t capture, struct map *trails, struct strv *left)
{
    struct undo one = {.ledger = undo->ledger, .settings = undo->settings};
    undo_add_changes(&one, capture, "");
    undo_add_unkept(&one, capture, capture, "");
    for (struct undo_step *step = one.steps; step < one.steps + one.count; step++) {
        struct trail *trail = map_get(trails, step->path, sizeof *trail);
        if (trail->has_step)
            continue;
        trail->has_step = true;
        if (trail->is_begun && !is_as_left(ledger_workspace(undo->ledger), step->path, trail)) {
            strv_push(left, xasprintf("%s stays as it is, since someone else has changed it; "
                                      "`%%cellgate versions` lists what it held.",
                                      step->path));
            continue;
        }
        ARRAY_ADD(undo->steps, undo->count, *step);
        *step = (struct undo_step){0};
    }
    undo_free(&one);
}

static int by_path(const void *one, const void *other)
{
    return strcmp(((const struct undo_step *)one)->path, ((const struct undo_step *)other)->path);
}

void rewinding_add_files(struct undo *undo, int64_t session, int64_t target, int64_t own,
                         struct strv *left)
{
    struct row_list captures = {0};
    struct map trails = {0};
    ledger_list_captures_from(undo->ledger, session, target, own, &captures);
    for (size_t i = 0; i < captures.count; i++)
        follow_changes(undo->ledger, captures.rows[i], &trails);
    for (size_t i = 0; i < captures.count; i++)
        take_steps(undo, captures.rows[i], &trails, left);
    for (size_t i = 0; i < trails.count; i++) {
        const struct trail *trail = map_at(&trails, i);
        if (map_key(trail)[0] == '/' && !S_ISDIR(trail->left.mode))
            strv_push(left, xasprintf("%s is outside the workspace, where no bytes are kept.",
                                      map_key(trail)));
    }
    if (undo->count > 0)
        qsort(undo->steps, undo->count, sizeof *undo->steps, by_path);
    map_free(&trails);
    row_list_free(&captures);
}

static void list_lasting(struct ledger *ledger, const struct record *record, struct strv *left)
{
    const struct capture *capture = &record->capture;
    const struct {
        bool applies;
        const char *phrase;
    } deeds[] = {
        {capture->sent_on_socket, "sent something on a socket"},
        {capture->started_process, "started a process"},
        {capture->wrote_unlisted, "wrote a file that the record leaves out"},
        {record->submission != NULL, "submitted an output"},
        {capture->evidence != EVIDENCE_COMPLETE, "may have done things that were not seen"},
    };
    struct buf text = {0};
    for (size_t i = 0; i < COUNT_OF(deeds); i++) {
        if (!deeds[i].applies)
            continue;
        if (text.size == 0)
            buf_puts(&text, name_original(ledger, record).text);
        else
            buf_puts(&text, " and");
        buf_printf(&text, " %s", deeds[i].phrase);
    }
    if (text.size > 0)
        strv_push(left, xasprintf("%s, which cannot be taken back.", text.data));
    buf_free(&text);
}

void rewinding_list_lasting(struct ledger *ledger, int64_t session, int64_t target, int64_t own,
                            struct strv *left)
{
    struct row_list cells = {0};
    ledger_list_cells_with_effects(ledger, session, target, own, &cells);
    for (size_t i = 0; i < cells.count && i < MOST_CELLS_TOLD; i++) {
        struct record *record = ledger_load_cell(ledger, cells.rows[i]);
        if (record != NULL)
            list_lasting(ledger, record, left);
        record_unref(record);
    }
    if (cells.count > MOST_CELLS_TOLD)
        strv_push(left,
                  xasprintf("%zu more cells did such things.", cells.count - MOST_CELLS_TOLD));
    row_list_free(&cells);
}
