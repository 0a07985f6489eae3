/* Making old bytes safe before a traced process may destroy them. */
#include "capture/touch.h"

/* Past these, copying the file whole is quicker than hearing of each write. */
enum {
    FEW_PATCHES = 16,
    BYTES_FOR_A_PATCH = 256 << 10,
    PATCHED_SHARE = 8,
    LARGEST_PATCH = 4 << 20
};

enum { MOST_UNWRITTEN = 64 << 10 };

void touch_journal(struct activity *activity, const char *path, const struct version *version,
                   enum journal_fate fate)
{
    if (activity->cell_id[0] != '\0' && version->mode != 0 && version_is_kept(version))
        journal_add(&activity->journal, path, version, fate);
    if (activity->journal.unwritten.size > MOST_UNWRITTEN)
        journal_flush(&activity->journal, activity->workspace, activity->cell_id);
}

void touch_settle(struct activity *activity, struct touch *touch)
{
    if (touch->held)
        touch->before.keeping = versioner_settle(activity->versioner.store, &touch->before);
    touch->held = false;
}

void touch_fulfil(struct activity *activity, struct touch *touch)
{
    if (touch->promised)
        touch->before.keeping =
            versioner_fulfil(&activity->versioner, map_key(touch), &touch->before);
    touch->promised &= activity->versioner.stopped;
}

static struct version old_state(struct activity *activity, struct touch *touch,
                                const struct version *seen, enum threat threat)
{
    struct versioner *versioner = &activity->versioner;
    const char *path = map_key(touch);
    struct version version = *seen;
    if (threat == THREAT_MOVE || threat == THREAT_LEAVING) {
        /* No link keeps a file that is only renamed: gzip and its kind refuse one that has two. */
        bool may_wait =
            threat == THREAT_MOVE && !activity->pinned && !versioner_is_promised(versioner, seen);
        return may_wait ? versioner_note(versioner, path, version, ROLE_MOVED)
                        : versioner_take(versioner, path, KEEP_BEFORE_MOVE, NULL);
    }
    if (threat == THREAT_REMOVAL)
        return seen->mode == 0 || removals_recall(activity, path, &version)
                   ? version
                   : versioner_take(versioner, path, KEEP_BEFORE_REMOVAL, &touch->held);
    touch->promised = threat == THREAT_PARTIAL && map_find(&activity->mappings, path) == NULL &&
                      versioner_promise(versioner, path, &version);
    if (!touch->promised)
        return versioner_take(versioner, path, KEEP_BEFORE_WRITE, &touch->held);
    upkeep_add(activity->upkeep, path, &version);
    return version;
}

static void save_old_bytes(struct activity *activity, struct touch *touch,
                           const struct version *seen, enum threat threat)
{
    const char *path = map_key(touch);
    struct version now = old_state(activity, touch, seen, threat);
    if (activity->versioner.stopped)
        return;
    if (touch->met && !version_looks_same(&touch->before, &now)) {
        activity_doubt(activity, "something else changed a file after it was read");
        *(struct version *)map_get(&activity->outdated, path, sizeof now) = touch->before;
    }
    touch->before = now;
    touch->racy = threat <= THREAT_WRITE && version_changed_just_now(&now);
    touch_journal(activity, path, &now, threat <= THREAT_WRITE ? JOURNAL_WRITTEN : JOURNAL_REMOVED);
    char look[VERSION_LOOK_SIZE];
    if (now.keeping == KEEPING_TOO_LARGE || now.keeping == KEEPING_NO_ROOM ||
        (now.keeping == KEEPING_PENDING && threat == THREAT_MOVE))
        *(struct touch **)map_get(&activity->unsaved, version_look(&now, look), sizeof(void *)) =
            touch;
}

/* Old bytes that were not kept get a last chance, under whatever name they are about to be lost. */
static void save_at_last(struct activity *activity, const char *path, const struct version *seen,
                         enum threat threat)
{
    char look[VERSION_LOOK_SIZE];
    struct touch **origin = activity->unsaved.count > 0 && seen->mode != 0
                                ? map_find(&activity->unsaved, version_look(seen, look))
                                : NULL;
    if (origin == NULL || *origin == NULL || (is_outside(path) && activity->confined))
        return;
    struct touch *touch = *origin;
    bool held = false;
    struct version now =
        versioner_take(&activity->versioner, path,
                       threat <= THREAT_WRITE ? KEEP_BEFORE_WRITE : KEEP_BEFORE_REMOVAL,
                       threat == THREAT_LEAVING ? NULL : &held);
    if (activity->versioner.stopped)
        return;
    if (version_is_kept(&now) && version_looks_same(&now, &touch->before)) {
        now.fingerprint = touch->before.fingerprint;
        now.mode = touch->before.mode;
        touch->before = now;
        touch->held = held;
        touch_journal(activity, map_key(touch), &now,
                      touch->moved || threat == THREAT_REMOVAL ? JOURNAL_REMOVED : JOURNAL_WRITTEN);
        *origin = NULL;
    } else if (held) {
        versioner_settle(activity->versioner.store, &now);
    } else if (touch->before.keeping == KEEPING_PENDING &&
               version_looks_same(&now, &touch->before)) {
        touch->before.keeping = now.keeping;
    }
}

struct touch *before_change(struct activity *activity, const char *path, const struct version *seen,
                            enum threat threat)
{
    if (threat != THREAT_MOVE)
        save_at_last(activity, path, seen, threat);
    struct touch *touch =
        activity->versioner.stopped ? NULL : touch_for(activity, path, seen, true);
    if (touch == NULL)
        return NULL;
    scan_reconcile(activity, path, seen);
    second_look_at_empty(activity, touch, seen);
    if (is_outside(path) && !touch->met)
        touch->before = touch_from_memory(activity, path, *seen);
    else if (!is_outside(path) && !touch->nominated)
        save_old_bytes(activity, touch, seen, threat);
    else if (touch->promised && threat != THREAT_PARTIAL)
        touch_fulfil(activity, touch);
    else if (threat <= THREAT_WRITE && version_looks_same(&touch->before, seen))
        touch_settle(activity, touch);
    if (activity->versioner.stopped)
        return NULL;
    if (touch->arrived && threat <= THREAT_WRITE)
        versioner_forget(&activity->versioner, path);
    touch_nominate(activity, touch);
    touch->last = *seen;
    return touch;
}

/* Cutting the file short is told as a write without end. */
static void patch(struct activity *activity, struct touch *touch, const struct event *event)
{
    int64_t total = touch->before.fingerprint.size;
    int64_t left = total > event->offset ? total - event->offset : 0;
    int64_t size = event->length < left ? event->length : left;
    touch->patched_bytes += size;
    if (++touch->patches > FEW_PATCHES + total / BYTES_FOR_A_PATCH ||
        (size > 0 && event->length > LARGEST_PATCH) ||
        touch->patched_bytes > total / PATCHED_SHARE ||
        !versioner_patch(&activity->versioner, map_key(touch), &touch->before, event->offset, size))
        touch_fulfil(activity, touch);
}

void old_bytes_add_write(struct activity *activity, const char *path, const struct event *event)
{
    bool is_partial = event->kind == TRACE_WILL_APPEND || event->kind == TRACE_WILL_PATCH;
    struct touch *touch =
        before_change(activity, path, &event->seen, is_partial ? THREAT_PARTIAL : THREAT_WRITE);
    if (touch != NULL && touch->promised && event->kind == TRACE_WILL_PATCH)
        patch(activity, touch, event);
    if (activity->versioner.stopped)
        return;
    if (is_partial && (touch == NULL || !touch->promised))
        trace_clear(activity->area, event->path, event->seen.fingerprint.inode, 0);
    if (touch == NULL)
        return;
    touch->edited |= event->kind == TRACE_WILL_EDIT || event->kind == TRACE_WILL_PATCH;
    touch->replaced |= event->kind == TRACE_WILL_REPLACE;
}

void old_bytes_before_blindness(struct activity *activity)
{
    struct versioner *versioner = &activity->versioner;
    enum keeping keeping;
    for (struct touch *touch = activity->changes.first; touch; touch = touch->next_changed)
        touch_fulfil(activity, touch);
    for (; activity->touches_copied < activity->touches.count && !versioner->stopped;
         activity->touches_copied++) {
        const struct touch *touch = map_at(&activity->touches, activity->touches_copied);
        if (touch->copies_early && !touch->nominated)
            versioner->stopped = backlog_copy(versioner->store, map_key(touch), &touch->before,
                                              NULL, &keeping) == STORE_STOPPED;
    }
    struct ledger *ledger = activity->scanning ? NULL : versioner_ledger(versioner);
    if (ledger != NULL && !versioner->stopped)
        backlog_copy_all(versioner->store, ledger);
}
