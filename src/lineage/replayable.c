#include "lineage/replayable.h"

#include <string.h>
#include <sys/stat.h>

#include "base/text.h"
#include "cell/source.h"
#include "lineage/folder_calls.h"
#include "store/safe_path.h"

enum { CALL_CHARACTERS = 60 };

struct replay_labels replay_labels_of(struct ledger *ledger, const struct record *record)
{
    struct record *original =
        record->replay_of[0]
            ? ledger_load_cell(ledger, ledger_cell_by_id(ledger, record->replay_of))
            : NULL;
    const struct record *labelled = original ? original : record;
    struct replay_labels labels = {labelled->replay_policy, labelled->origin == ORIGIN_AGENT};
    record_unref(original);
    return labels;
}

const char *replay_code(const struct record *record)
{
    struct language_line line = source_language_line(record->code, record->code_size);
    return record->code + line.start + line.size;
}

static char *side_effect(const struct node *cell)
{
    const struct capture *capture = &cell->record->capture;
    if (capture->written.count > 0)
        return xasprintf("wrote %s", capture->written.items[0]);
    if (capture->deleted.count > 0)
        return xasprintf("deleted %s", capture->deleted.items[0]);
    if (capture->wrote_unlisted)
        return xstrdup("wrote a file that the record leaves out");
    if (json_flag(cell->names, "buffered", false))
        return xstrdup("may have written to a file that it left open");
    if (cell->record->submission != NULL)
        return xstrdup("submitted an output");
    if (capture->started_process)
        return xstrdup("started a process");
    if (capture->sent_on_socket)
        return xstrdup("sent on a socket");
    if (json_text(cell->names, "beside") != NULL)
        return xstrdup("ran beside other code");
    const char *call = json_text(cell->names, "unrepeatable");
    if (call != NULL)
        return xasprintf("may call %.*s", (int)text_offset(call, strlen(call), CALL_CHARACTERS),
                         call);
    if (capture->evidence != EVIDENCE_COMPLETE)
        return xstrdup("has no complete evidence of what it did");
    return NULL;
}

static char *changed_lookup(struct staleness *staleness, const struct node *cell,
                            const struct node *lookup)
{
    const struct assessment *assessment = staleness_assess(staleness, cell);
    for (size_t i = 0; i < assessment->cause_count; i++) {
        const struct cause *cause = assessment->causes[i];
        if (cause->input == lookup)
            return xasprintf("looked for files, and %s %s", cause->path,
                             cause->change == CHANGE_NEW       ? "is new"
                             : cause->change == CHANGE_MISSING ? "is missing"
                                                               : "changed");
    }
    return NULL;
}

static char *changed_input(struct staleness *staleness, const struct node *cell)
{
    for (size_t i = 0; i < cell->link_count; i++) {
        const struct node *file = cell->links[i].source;
        char *change = file->kind == NODE_LOOKUP ? changed_lookup(staleness, cell, file) : NULL;
        if (change != NULL)
            return change;
        enum likeness likeness =
            file->kind == NODE_FILE ? staleness_compare(staleness, file) : CONTENT_SAME;
        if (likeness != CONTENT_SAME)
            return xasprintf("read %s, which %s", file->file.path, likeness_phrase(likeness));
    }
    return NULL;
}

/* Its replay would fail, and stop those that follow. */
static char *made_folder(struct ledger *ledger, const struct node *cell)
{
    struct row_list befores = {0};
    struct row_list afters = {0};
    char *obstacle = NULL;
    const char *code = replay_code(cell->record);
    size_t size = cell->record->code_size - (size_t)(code - cell->record->code);
    if (cell->record->language == LANGUAGE_PYTHON && insists_on_new_folder(code, size))
        ledger_list_all_changes(ledger, cell->capture, &befores, &afters);
    for (size_t i = 0; i < afters.count && obstacle == NULL; i++) {
        struct stored_version made = {0};
        if (ledger_load_version(ledger, afters.rows[i], &made) &&
            S_ISDIR(version_on_disk(ledger_workspace(ledger)->root, made.path).mode))
            obstacle = xasprintf("made the folder %s, which is there now", made.path);
        stored_version_free(&made);
    }
    row_list_free(&befores);
    row_list_free(&afters);
    return obstacle;
}

char *replay_obstacle(struct ledger *ledger, struct staleness *staleness, const struct node *cell)
{
    const struct record *record = cell->record;
    enum replay_policy policy = replay_labels_of(ledger, record).policy;
    if (cell->place.forgotten != 0)
        return xstrdup("was forgotten");
    if (policy == REPLAY_NEVER)
        return xstrdup("has the replay policy never");
    if (policy == REPLAY_SAFE)
        return NULL;
    if (record->state != STATE_COMPLETED)
        return xasprintf("did not complete (%s)", state_names[record->state]);
    char *obstacle = side_effect(cell);
    if (obstacle == NULL)
        obstacle = made_folder(ledger, cell);
    return obstacle || staleness == NULL ? obstacle : changed_input(staleness, cell);
}

static void add_once(struct strv *reasons, bool applies, const char *reason)
{
    if (applies && !strv_contains(reasons, reason))
        strv_add(reasons, reason);
}

void replay_list_variations(const struct node *cell, struct strv *reasons)
{
    add_once(reasons, node_lists(cell, "varies", "randomness"), "randomness");
    add_once(reasons, node_lists(cell, "varies", "clock"), "the clock");
    add_once(reasons, json_text(cell->names, "beside") != NULL, "code that ran beside it");
    add_once(reasons, cell->follows_callback, "a widget's callback");
    add_once(reasons, cell->record->capture.sent_on_socket, "the network");
}
