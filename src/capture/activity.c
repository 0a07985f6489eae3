#include <stdio.h>
#include <stdlib.h>

#include "base/clock.h"
#include "base/fs.h"
#include "base/text.h"
#include "capture/touch.h"
#include "store/promise.h"
#include "versions/credential.h"

/* Past ACTIVITY_FILE_LIMIT reads go unlisted, but old bytes are saved up to this many paths. */
enum { MOST_TOUCHES = 1000000, MOST_MAPPINGS = 1024 };

static const char *const blindness_phrases[BLIND_END] = {
    [BLIND_STATIC] = "is statically linked",
    [BLIND_SETUID] = "runs with raised privileges",
    [BLIND_GO] = "is a Go program",
    [BLIND_FOREIGN] = "is built for another architecture or C library",
    [BLIND_OTHER_USER] = "runs as another user",
    [BLIND_CUT_OFF] = "runs where the tracer or the kernel is out of reach",
    [BLIND_UNREADABLE] = "cannot be read",
    [BLIND_CONTAINER] = "runs containers",
    [BLIND_IO_URING] = "uses io_uring",
    [BLIND_NESTED] = "runs under another cellgate kernel",
    [BLIND_DEEPBIND] = "is loaded with RTLD_DEEPBIND",
    [BLIND_OWN_LIBC] = "is loaded with dlmopen",
    [BLIND_SECCOMP] = "restricts its own system calls",
};

static void start_stretch(struct activity *activity)
{
    map_free(&activity->touches);
    map_free(&activity->unsaved);
    map_free(&activity->outdated);
    map_free(&activity->baseline);
    looks_clear(&activity->looks);
    capture_free(&activity->of_jobs);
    activity->reads = (struct touch_list){NULL, &activity->reads.first};
    activity->changes = (struct touch_list){NULL, &activity->changes.first};
    replace_string(&activity->doubt, NULL);
    activity->scanning = activity->pinned = activity->overflowed = activity->wrote_unlisted = false;
    strv_free(&activity->credentials);
    activity->cell_id[0] = '\0';
    journal_close(&activity->journal);
    removals_clear(&activity->removals);
    map_free(&activity->unkept);
    activity->bytes_read = activity->touches_copied = 0;
}

struct activity *activity_new(const struct workspace *workspace, const struct settings *settings,
                              struct upkeep *upkeep, struct connections *connections)
{
    struct activity *activity = xcalloc(1, sizeof *activity);
    activity->workspace = workspace;
    activity->confined = settings->sandbox != SANDBOX_OFF || settings->launcher.count > 0;
    activity->scope = scope_new(workspace, settings);
    activity->journal.fd = -1;
    activity->upkeep = upkeep;
    activity->talks.all = connections;
    versioner_init(&activity->versioner, workspace, settings);
    start_stretch(activity);
    return activity;
}

void activity_destroy(struct activity *activity)
{
    start_stretch(activity);
    map_free(&activity->mappings);
    map_free(&activity->warned);
    map_free(&activity->evictions_told);
    talks_free(&activity->talks);
    versioner_free(&activity->versioner);
    scope_destroy(activity->scope);
    free(activity);
}

struct store *activity_store(struct activity *activity)
{
    return activity->versioner.store;
}

void activity_share(struct activity *activity, struct trace_area *area)
{
    activity->area = area;
}

bool activity_work_ahead(struct activity *activity)
{
    return removals_work_ahead(activity);
}

void activity_own(struct activity *activity, const char *cell_id, bool pinned)
{
    snprintf(activity->cell_id, sizeof activity->cell_id, "%s", cell_id);
    activity->pinned = pinned;
    activity->began = platform_now();
}

void activity_own_job(struct activity *activity)
{
    activity_own(activity, "", false);
    activity->is_job = true;
}

void activity_look_through(struct activity *activity, pid_t runner)
{
    activity->runner = runner;
}

void activity_doubt(struct activity *activity, const char *reason)
{
    if (activity->doubt == NULL)
        activity->doubt = xstrdup(reason);
}

void activity_go_blind(struct activity *activity, const char *reason)
{
    activity_doubt(activity, reason);
    old_bytes_before_blindness(activity);
    if (!activity->scanning && !activity->is_job)
        scan_begin(activity);
}

void activity_stay_blind(struct activity *activity, enum trace_blindness reason)
{
    char *sentence =
        xasprintf("something from before this cell still runs and %s, so it cannot be traced",
                  blindness_phrases[reason]);
    activity_doubt(activity, sentence);
    free(sentence);
}

bool activity_has_news(const struct activity *activity)
{
    return activity->touches.count > 0 || activity->doubt != NULL || activity->wrote_unlisted ||
           activity->credentials.count > 0 || activity->looks.count > 0 ||
           activity->unkept.count > 0 || capture_has_news(&activity->of_jobs) ||
           activity->talks.present.count + activity->talks.requests.count > 0;
}

bool activity_has_changed(const struct activity *activity, const char *path)
{
    const struct touch *touch = map_find(&activity->touches, scope_spell(activity->scope, path));
    return touch != NULL && touch->nominated;
}

bool activity_would_count(struct activity *activity, const struct event *event)
{
    if (event->kind == TRACE_BLIND || (event->kind >= TRACE_NAMES && event->path[0] != '/'))
        return event->kind == TRACE_BLIND || event->kind == TRACE_TALKED;
    return scope_counts(activity->scope, scope_spell(activity->scope, event->path),
                        S_ISDIR(event->seen.mode));
}

bool activity_has_mappings(const struct activity *activity)
{
    return activity->mappings.count > 0;
}

/* NULL when there are too many to follow. */
static struct touch *find_touch(struct activity *activity, const char *path, bool may_change)
{
    struct touch *touch = map_find(&activity->touches, path);
    if (touch != NULL)
        return touch;
    size_t count = activity->touches.count;
    if (count >= ACTIVITY_FILE_LIMIT)
        activity_doubt(activity, "more than 100,000 files were touched");
    activity->overflowed |= may_change && count >= MOST_TOUCHES;
    if (count >= (may_change ? MOST_TOUCHES : ACTIVITY_FILE_LIMIT))
        return NULL;
    return map_get(&activity->touches, path, sizeof *touch);
}

/* Most of what does not count is modules, which are passed over before the patterns are tried. */
static void note_if_credential(struct activity *activity, const char *path,
                               const struct version *seen)
{
    enum { MOST_CREDENTIALS = 64 };
    struct strv *paths = &activity->credentials;
    if (S_ISREG(seen->mode) && paths->count < MOST_CREDENTIALS &&
        strstr(path, "-packages/") == NULL && !text_ends_with(path, ".pyc") &&
        credential_by_name(path) && !strv_contains(paths, path))
        strv_add(paths, path);
}

struct touch *touch_for(struct activity *activity, const char *path, const struct version *seen,
                        bool may_change)
{
    bool is_folder = S_ISDIR(seen->mode);
    if (is_folder && is_outside(path))
        return NULL;
    enum verdict verdict = scope_judge(activity->scope, path, is_folder);
    activity->wrote_unlisted |= may_change && verdict == UNLISTED;
    if (!may_change && (verdict != COUNTS || is_outside(path)))
        note_if_credential(activity, path, seen);
    return verdict == COUNTS ? find_touch(activity, path, may_change) : NULL;
}

void touch_nominate(struct activity *activity, struct touch *touch)
{
    if (touch->nominated)
        return;
    if (activity->changes.first == NULL) {
        activity->first_change = clock_wall();
        if (activity->cell_id[0] != '\0' && !activity->is_job)
            upkeep_watch_disk(activity->upkeep);
    }
    touch->nominated = touch->met = true;
    *activity->changes.end = touch;
    activity->changes.end = &touch->next_changed;
}

struct version touch_from_memory(struct activity *activity, const char *path, struct version seen)
{
    seen.keeping = is_outside(path) ? KEEPING_OUTSIDE : KEEPING_MISSED;
    if (!is_outside(path) && S_ISREG(seen.mode))
        versioner_recall(&activity->versioner, path, &seen);
    return seen;
}

struct touch *touch_unannounced(struct activity *activity, const char *path,
                                const struct version *before)
{
    struct touch *touch = find_touch(activity, path, true);
    if (touch == NULL || touch->nominated)
        return NULL;
    if (!touch->met)
        touch->before = before->sha256[0] || before->ticket
                            ? *before
                            : touch_from_memory(activity, path, *before);
    touch_nominate(activity, touch);
    return touch;
}

static bool holds_old_content(const struct touch *touch, const struct version *seen)
{
    if (!touch->nominated)
        return true;
    return touch->before.mode != 0 && !touch->rewritten &&
           (!touch->replaced || version_looks_same(&touch->before, seen));
}

static void note_as_read(struct activity *activity, struct touch *touch, struct version seen)
{
    struct versioner *versioner = &activity->versioner;
    const char *path = map_key(touch);
    touch->before = is_outside(path) ? touch_from_memory(activity, path, seen)
                                     : versioner_note(versioner, path, seen, ROLE_INPUT);
    /* Only for a pin is an evicted copy made again, since a full store would evict it again. */
    if (activity->pinned && !is_outside(path)) {
        struct version now = versioner_take(versioner, path, KEEP_PRESENT, NULL);
        if (version_looks_same(&now, &seen))
            touch->before = now;
    }
    if (version_is_kept(&touch->before))
        activity->bytes_read += (uint64_t)seen.fingerprint.size;
    touch->copies_early = touch->before.keeping == KEEPING_PENDING &&
                          activity->bytes_read <= versioner->settings->input_limit;
    if (touch->copies_early)
        upkeep_add(activity->upkeep, path, &touch->before);
}

void touch_list_as_read(struct activity *activity, struct touch *touch, enum trace_kind kind)
{
    touch->met = true;
    if (!touch->listed) {
        touch->listed = true;
        *activity->reads.end = touch;
        activity->reads.end = &touch->next_read;
    }
    touch->linked |= kind == TRACE_LINKED_FROM;
    touch->loaded |= kind == TRACE_LOADED;
    touch->read |= kind == TRACE_READ || kind == TRACE_READ_BACK;
}

static void on_read(struct activity *activity, const char *path, const struct version *seen,
                    enum trace_kind kind)
{
    struct touch *touch = touch_for(activity, path, seen, false);
    if (touch == NULL)
        return;
    scan_reconcile(activity, path, seen);
    if (!holds_old_content(touch, seen)) {
        touch->read_back |= kind == TRACE_READ;
        return;
    }
    if (!touch->met)
        note_as_read(activity, touch, *seen);
    else if (!touch->nominated && !version_looks_same(&touch->before, seen))
        activity_doubt(activity, "something else changed a file between two reads of it");
    touch_list_as_read(activity, touch, kind);
}

/* Python reads a module's source only when its bytecode is stale. */
static void on_read_of_any(struct activity *activity, const char *path, const struct event *event)
{
    char *source = is_outside(path) ? NULL : scope_source_of_bytecode(path);
    if (source == NULL) {
        on_read(activity, path, &event->seen, event->kind);
    } else if (scope_counts(activity->scope, source, false)) {
        struct version seen = version_on_disk(activity->workspace->root, source);
        if (S_ISREG(seen.mode))
            on_read(activity, source, &seen, event->kind);
    }
    free(source);
}

void touch_removal(struct activity *activity, const char *path, const struct version *seen,
                   enum threat threat)
{
    struct touch *touch = before_change(activity, path, seen, threat);
    if (touch == NULL) {
        unkept_note(activity, path, S_ISDIR(seen->mode), true);
        return;
    }
    touch->moved |= threat != THREAT_REMOVAL && holds_old_content(touch, seen);
    touch->replaced = true;
    touch->last = (struct version){0};
    if (threat == THREAT_REMOVAL && S_ISREG(touch->before.mode) && !is_outside(path))
        removals_add(activity, path);
}

static void on_fresh(struct activity *activity, const char *path, const struct event *event)
{
    struct touch *touch = touch_for(activity, path, &event->seen, true);
    if (touch == NULL && event->kind == TRACE_CREATED)
        unkept_note(activity, path, S_ISDIR(event->seen.mode), false);
    if (touch == NULL)
        return;
    if (event->kind == TRACE_CREATED)
        scan_reconcile(activity, path, &(struct version){0});
    /* Its announcement went to the stretch before, which saved the old bytes. */
    if (!touch->met && event->kind == TRACE_REPLACED)
        touch->before = (struct version){.mode = event->seen.mode, .keeping = KEEPING_MISSED};
    touch_nominate(activity, touch);
    touch->replaced = touch->rewritten = true;
    touch->last = event->seen;
}

static void on_mapped(struct activity *activity, const char *path, const struct version *seen)
{
    if (!scope_counts(activity->scope, path, false) || (is_outside(path) && activity->confined))
        return;
    if (activity->mappings.count < MOST_MAPPINGS)
        *(struct version *)map_get(&activity->mappings, path, sizeof *seen) = *seen;
}

static void on_blind(struct activity *activity, const struct event *event)
{
    struct buf reason = {0};
    const char *slash = strrchr(event->path, '/');
    const char *name = slash ? slash + 1 : event->path;
    text_add_one_line(&reason, name, strnlen(name, NAME_MAX));
    buf_printf(&reason, " %s, so it cannot be traced", blindness_phrases[event->blindness]);
    activity_go_blind(activity, reason.data);
    buf_free(&reason);
}

void activity_add(struct activity *activity, const struct event *event)
{
    const char *path = scope_spell(activity->scope, event->path);
    mode_t mode = event->seen.mode;
    bool is_of_file = event->kind != TRACE_BLIND &&
                      (event->kind < TRACE_LISTED || event->kind >= TRACE_WILL_APPEND);
    if (is_of_file && !S_ISREG(mode) && !S_ISLNK(mode) && !S_ISDIR(mode))
        return;
    switch (event->kind) {
    case TRACE_READ:
    case TRACE_READ_BACK:
    case TRACE_LINKED_FROM:
    case TRACE_LOADED:
        on_read_of_any(activity, path, event);
        break;
    case TRACE_LISTED:
    case TRACE_NAMES:
    case TRACE_TESTED:
    case TRACE_STATTED:
    case TRACE_LINK_FOLLOWED:
        looks_add(activity, event);
        break;
    case TRACE_TALKED:
    case TRACE_RESOLVED:
    case TRACE_NAMED:
        talks_add(&activity->talks, event);
        break;
    case TRACE_JOB:
        job_news_add(activity, event);
        break;
    case TRACE_WILL_APPEND:
    case TRACE_WILL_PATCH:
    case TRACE_WILL_EDIT:
    case TRACE_WILL_REPLACE:
        old_bytes_add_write(activity, path, event);
        break;
    case TRACE_WILL_REMOVE:
        touch_removal(activity, path, &event->seen, THREAT_REMOVAL);
        break;
    case TRACE_WILL_RENAME:
        renames_add(activity, path, event);
        break;
    case TRACE_CREATED:
    case TRACE_REPLACED:
        on_fresh(activity, path, event);
        break;
    case TRACE_MAPPED:
        on_mapped(activity, path, &event->seen);
        break;
    case TRACE_BLIND:
        on_blind(activity, event);
        break;
    case TRACE_KIND_END:
        break;
    }
    journal_flush(&activity->journal, activity->workspace, activity->cell_id);
    activity->versioner.stopped = false;
}

void activity_add_reported(struct activity *activity, const char *path, bool local)
{
    if (local && safe_path_is_plain(path)) {
        struct version seen = version_on_disk(activity->workspace->root, path);
        if (S_ISREG(seen.mode))
            on_read(activity, path, &seen, TRACE_READ);
    }
    struct touch *touch = find_touch(activity, path, false);
    if (touch == NULL || touch->met)
        return;
    touch->before = (struct version){.mode = S_IFREG, .keeping = KEEPING_REPORTED};
    touch_list_as_read(activity, touch, TRACE_READ);
}

struct leftovers activity_finish(struct activity *activity, struct capture *capture,
                                 struct buf *warning)
{
    job_news_collect(activity);
    if (activity->scanning)
        scan_end(activity);
    /* A folder that the stretch filled may have turned out to be installed software. */
    if (activity->changes.first != NULL)
        scope_forget(activity->scope);
    struct leftovers leftovers = {.has_work = conclude(activity, capture, warning)};
    leftovers.has_journal = journal_close(&activity->journal);
    if (!activity->is_job)
        upkeep_end_stretch(activity->upkeep);
    start_stretch(activity);
    return leftovers;
}

/* A promise rests on the file as it is now, which no other host can count on. */
void activity_rest(struct activity *activity, struct capture *capture)
{
    struct versioner *versioner = &activity->versioner;
    const struct settings *settings = versioner->settings;
    for (size_t i = 0; i < capture->change_count; i++) {
        struct file_change *change = &capture->changes[i];
        char name[STORE_NAME_SIZE];
        enum keeping keeping;
        if (change->before.keeping == KEEPING_PENDING &&
            promise_exists(versioner->store, version_name(&change->before, name)) &&
            backlog_copy(versioner->store, change->path, &change->before, NULL, &keeping) !=
                STORE_OK)
            change->before.keeping = KEEPING_MISSED;
    }
    versioner_free(versioner);
    versioner_init(versioner, activity->workspace, settings);
}
