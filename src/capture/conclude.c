/* The end of a stretch of activity: what really changed, what went into it, and what was lost. */
#include <stdlib.h>

#include "base/fs.h"
#include "base/text.h"
#include "capture/touch.h"
#include "store/digest.h"
#include "store/platform.h"
#include "versions/content.h"
#include "versions/journal.h"
#include "versions/sweep.h"

enum { MOST_LOSSES_NAMED = 5, LARGEST_MAPPING_REREAD = 1 << 20 };

/*
 * A write through a mapping makes no call, and on some filesystems it moves no time either. So the
 * file is read again if it was mapped just now or is small, and otherwise asked for its times.
 */
static struct version look_at_mapped(struct activity *activity, const struct version *earlier,
                                     struct version now)
{
    const char *path = map_key(earlier);
    if (!is_outside(path)) {
        if (earlier->sha256[0] == '\0' || now.fingerprint.size <= LARGEST_MAPPING_REREAD)
            versioner_doubt(&activity->versioner, path);
        now = versioner_take(&activity->versioner, path,
                             activity->pinned ? KEEP_PRESENT : KEEP_EDITED, NULL);
    }
    bool changed = !version_looks_same(earlier, &now) ||
                   (earlier->sha256[0] != '\0' && strcmp(earlier->sha256, now.sha256) != 0);
    struct touch *touch = changed ? touch_unannounced(activity, path, earlier) : NULL;
    if (touch != NULL)
        touch->edited = true;
    return now;
}

static void look_at_mappings(struct activity *activity)
{
    struct map lasting = {0};
    for (size_t i = 0; i < activity->mappings.count; i++) {
        const struct version *earlier = map_at(&activity->mappings, i);
        const char *path = map_key(earlier);
        struct safe_path place;
        safe_path_find(&place, activity->workspace->root, path);
        int fd = safe_path_open(&place);
        struct version now = version_of_status(&place.status);
        if (fd >= 0 && now.fingerprint.inode == earlier->fingerprint.inode) {
            now = look_at_mapped(activity, earlier, now);
            if (platform_writers(fd) != WRITERS_NONE) {
                platform_rearm_mappings(fd);
                *(struct version *)map_get(&lasting, path, sizeof now) = now;
            }
        }
        fs_close(&fd);
        safe_path_close(&place);
    }
    map_free(&activity->mappings);
    activity->mappings = lasting;
}

/*
 * A sandbox has its own /tmp, which only a live runner leads to. The file of that name here may be
 * another, and not its business.
 */
static struct version final_state_outside(const struct activity *activity,
                                          const struct touch *touch)
{
    const char *path = map_key(touch);
    char *root =
        activity->confined && activity->runner > 0 ? platform_root_of(activity->runner) : NULL;
    struct version now = root ? version_on_disk(root, path + 1) : version_on_disk("/", path);
    free(root);
    if (activity->confined && now.fingerprint.inode != touch->last.fingerprint.inode)
        now = touch->last;
    now.keeping = KEEPING_OUTSIDE;
    return now;
}

static struct version final_state(struct activity *activity, const struct touch *touch)
{
    if (is_outside(map_key(touch)))
        return final_state_outside(activity, touch);
    bool provisional = !touch->replaced && !activity->pinned;
    return versioner_take(&activity->versioner, map_key(touch),
                          provisional ? KEEP_EDITED : KEEP_PRESENT, NULL);
}

/* SQLite makes an empty log merely to read a database. */
static bool is_empty_database_log(const char *path, const struct version *version)
{
    return version->fingerprint.size == 0 && text_ends_with(path, "-wal");
}

static bool has_changed(const struct touch *touch, const struct version *after)
{
    const struct version *before = &touch->before;
    const char *path = map_key(touch);
    if (is_empty_database_log(path, before) && is_empty_database_log(path, after))
        return false;
    if (touch->rewritten && after->mode != 0)
        return true;
    if (before->sha256[0] != '\0' && after->sha256[0] != '\0') {
        if (strcmp(before->sha256, after->sha256) != 0)
            return true;
        /* An edit that changed no byte is none, while making the same bytes anew is a write. */
        if (!touch->replaced)
            return false;
    }
    return !version_looks_same(before, after);
}

static void add_inputs(struct activity *activity, struct capture *capture)
{
    for (const struct touch *touch = activity->reads.first; touch; touch = touch->next_read) {
        const char *path = map_key(touch);
        const struct version *outdated =
            touch->nominated ? map_find(&activity->outdated, path) : NULL;
        const struct version *input = outdated ? outdated : &touch->before;
        enum input_kind unread = touch->loaded ? INPUT_LOADED : INPUT_MOVED;
        if (!is_empty_database_log(path, input))
            capture_add_input(capture, path, touch->read ? INPUT_READ : unread, input);
    }
}

static void add_change(struct activity *activity, const struct touch *touch,
                       struct capture *capture)
{
    const char *path = map_key(touch);
    if (touch->before.mode == 0 && !scope_counts(activity->scope, path, S_ISDIR(touch->last.mode)))
        return;
    struct version after = final_state(activity, touch);
    if (!has_changed(touch, &after))
        return;
    if (versioner_knows_writer(&activity->versioner, path, &after, activity->first_change))
        activity_doubt(activity, "another kernel changed one of the same files meanwhile");
    const struct version *before = &touch->before;
    capture_add_change(capture, path, before, &after,
                       touch->read_back && !touch->read && S_ISREG(after.mode));
    bool extended = !touch->replaced && before->fingerprint.size > 0;
    if (!touch->read && !touch->linked && !touch->loaded && !S_ISDIR(before->mode) &&
        (extended || touch->moved))
        capture_add_input(capture, path, extended ? INPUT_EXTENDED : INPUT_MOVED, before);
    if (extended && !is_outside(path))
        versioner_thin(&activity->versioner, path, before, &after);
}

static void digest_inputs(struct capture *capture)
{
    struct buf all = {0};
    for (size_t i = 0; i < capture->input_count; i++) {
        const struct file_input *input = &capture->inputs[i];
        buf_add(&all, input->path, strlen(input->path) + 1);
        buf_add(&all, input->version.sha256, strlen(input->version.sha256) + 1);
        buf_add(&all, &input->version.fingerprint, sizeof input->version.fingerprint);
        buf_putc(&all, (char)input->kind);
        buf_putc(&all, (char)input->version.keeping);
    }
    if (all.size > 0)
        digest_bytes(all.data, all.size, capture->inputs_digest);
    buf_free(&all);
}

static void protect_inputs(struct activity *activity)
{
    for (size_t i = 0; i < activity->touches.count; i++) {
        const struct touch *touch = map_at(&activity->touches, i);
        if (touch->before.keeping == KEEPING_STORED && S_ISREG(touch->before.mode))
            store_make_permanent(&activity->versioner.store, &touch->before);
    }
}

/* True when it evicted copies that were the only ones. */
static bool sweep_if_full(struct activity *activity, const struct capture *capture)
{
    enum { SPARE_SHARE = 10 };
    struct versioner *versioner = &activity->versioner;
    struct ledger *ledger = versioner_end_round(versioner) ? versioner_ledger(versioner) : NULL;
    uint64_t limit = versioner->settings->store_limit;
    struct sweep sweep = {.limit = limit,
                          .target = limit - limit / SPARE_SHARE,
                          .pending = capture,
                          .pending_is_pinned = activity->pinned};
    if (ledger == NULL)
        return false;
    journal_replay(ledger);
    sweep_store(&versioner->store, ledger, &sweep);
    /* Merely counting the store, as the first time, leaves all that the versioner knows true. */
    if (sweep.bytes_after == sweep.bytes_before)
        versioner->era = sweep.era;
    return sweep.evicted[SWEEP_SOLE_COPY] > 0;
}

/* NULL, or why the bytes that the change destroyed are gone for good. */
static const char *loss_of(struct activity *activity, const struct file_change *change,
                           const struct map *survivors)
{
    const struct touch *touch = map_find(&activity->touches, change->path);
    const struct version *before = &change->before;
    if (is_outside(change->path) || !S_ISREG(before->mode) || before->fingerprint.size == 0)
        return NULL;
    char look[VERSION_LOOK_SIZE];
    if (touch->moved && map_find(survivors, version_look(before, look)) != NULL)
        return NULL;
    /* What was stored is asked for too: another kernel may evict it, or a cell delete the store. */
    const char *absence = content_absence(activity->workspace, before);
    if (absence != NULL && !touch->replaced) {
        /* Appending loses nothing, and of a database it is enough to say so once. */
        if (!touch->edited || map_find(&activity->warned, change->path) != NULL)
            return NULL;
        map_get(&activity->warned, change->path, 0);
    }
    return absence;
}

static void report_losses(struct activity *activity, const struct capture *capture, bool swept,
                          struct buf *warning)
{
    struct map survivors = {0};
    char look[VERSION_LOOK_SIZE];
    for (size_t i = 0; i < capture->change_count; i++)
        map_get(&survivors, version_look(&capture->changes[i].after, look), 0);
    size_t losses = 0;
    for (size_t i = 0; i < capture->change_count; i++) {
        const struct file_change *change = &capture->changes[i];
        const char *cause = loss_of(activity, change, &survivors);
        if (cause == NULL || ++losses > MOST_LOSSES_NAMED)
            continue;
        buf_puts(warning, "the old bytes of ");
        text_add_one_line(warning, change->path, strlen(change->path));
        buf_printf(warning, " were not kept, so this cannot be undone: %s.\n", cause);
    }
    map_free(&survivors);
    if (losses > MOST_LOSSES_NAMED)
        buf_printf(warning, "nor were those of %zu more files.\n", losses - MOST_LOSSES_NAMED);
    if (activity->overflowed)
        buf_puts(warning, "past a million files, old bytes were not kept.\n");
    if (swept && losses == 0)
        buf_puts(warning, "the store is full, and the only copies of some old versions "
                          "were evicted. Raise store_limit to keep more.\n");
}

void conclude(struct activity *activity, struct capture *capture, struct buf *warning)
{
    look_at_mappings(activity);
    if (activity->pinned)
        protect_inputs(activity);
    for (struct touch *touch = activity->changes.first; touch; touch = touch->next_changed)
        touch_settle(activity, touch);
    add_inputs(activity, capture);
    for (const struct touch *touch = activity->changes.first; touch; touch = touch->next_changed)
        add_change(activity, touch, capture);
    digest_inputs(capture);
    looks_conclude(activity, capture);
    char *from_outside = talks_conclude(&activity->talks, capture);
    if (from_outside != NULL)
        activity_doubt(activity, from_outside);
    free(from_outside);
    capture->wrote_unlisted = activity->wrote_unlisted;
    report_losses(activity, capture, sweep_if_full(activity, capture), warning);
    if (activity->doubt != NULL && capture->evidence != EVIDENCE_NONE) {
        capture->evidence = EVIDENCE_PARTIAL;
        replace_string(&capture->evidence_reason, xstrdup(activity->doubt));
    }
}
