/* The end of a stretch of activity: what really changed, and what went into it. */
#include <stdlib.h>

#include "base/fs.h"
#include "base/text.h"
#include "capture/touch.h"
#include "store/digest.h"
#include "store/platform.h"

enum { LARGEST_MAPPING_REREAD = 1 << 20 };

static bool has_same_name(const struct version *one, const struct version *other)
{
    char names[2][STORE_NAME_SIZE];
    return (one->ticket != 0 && one->ticket == other->ticket) ||
           strcmp(version_name(one, names[0]), version_name(other, names[1])) == 0;
}

/*
 * A write through a mapping makes no call, and on some filesystems it moves no time either. So the
 * file is read again if it was mapped just now or is small, and otherwise asked for its times. Nor
 * does anything announce the next write, so its state is stored at once.
 */
static struct version look_at_mapped(struct activity *activity, const struct version *earlier,
                                     struct version now)
{
    struct versioner *versioner = &activity->versioner;
    const char *path = map_key(earlier);
    bool is_new = earlier->sha256[0] == '\0' && earlier->ticket == 0;
    if (!is_outside(path)) {
        struct version known = now;
        if ((is_new || now.fingerprint.size <= LARGEST_MAPPING_REREAD) &&
            versioner_recall(versioner, path, &known) && version_is_kept(&known) &&
            !versioner_matches(versioner, path, &known))
            versioner_doubt(versioner, path);
        now = versioner_take(versioner, path, KEEP_PRESENT, NULL);
    }
    bool changed = !version_looks_same(earlier, &now) || (!is_new && !has_same_name(earlier, &now));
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
    struct versioner *versioner = &activity->versioner;
    const char *path = map_key(touch);
    struct version now =
        safe_path_look(&activity->lookers[touch->arrived], activity->workspace->root, path);
    if (touch->racy && fingerprint_equal(&now.fingerprint, &touch->before.fingerprint) &&
        version_is_kept(&touch->before) && !versioner_matches(versioner, path, &touch->before))
        versioner_doubt(versioner, path);
    return activity->pinned ? versioner_take(versioner, path, KEEP_PRESENT, NULL)
                            : versioner_note(versioner, path, now, ROLE_OUTPUT);
}

/* SQLite makes an empty log merely to read a database. */
static bool is_empty_database_log(const char *path, const struct version *version)
{
    return version->fingerprint.size == 0 && text_ends_with(path, "-wal");
}

static bool has_changed(struct activity *activity, const struct touch *touch,
                        const struct version *after)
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
    } else if (!touch->replaced && S_ISREG(before->mode) && version_is_kept(before) &&
               version_is_kept(after) && before->fingerprint.size == after->fingerprint.size) {
        char names[2][STORE_NAME_SIZE];
        return !has_same_name(before, after) &&
               (store_surely_differ(activity->versioner.store, version_name(before, names[0]),
                                    version_name(after, names[1])) ||
                !versioner_matches(&activity->versioner, path, before));
    }
    return !version_looks_same(before, after);
}

/* Starts as {0}. The first file of a folder speaks for the rest, which saves a look at each. */
struct reach {
    char *folder;
    bool is_shared;
};

/* A file that only the runner's machine has would else seem to be missing from the start. */
static bool is_out_of_reach(struct reach *reach, const char *path, const struct version *seen)
{
    char *folder = fs_parent(path);
    if (!text_is(reach->folder, folder))
        reach->is_shared =
            version_on_disk("/", path + 1).fingerprint.inode == seen->fingerprint.inode;
    replace_string(&reach->folder, folder);
    return !reach->is_shared;
}

static void add_inputs(struct activity *activity, struct capture *capture)
{
    bool is_far = activity->versioner.settings->launcher.count > 0;
    struct reach reach = {0};
    for (const struct touch *touch = activity->reads.first; touch; touch = touch->next_read) {
        const char *path = map_key(touch);
        const struct version *outdated =
            touch->nominated ? map_find(&activity->outdated, path) : NULL;
        struct version input = outdated ? *outdated : touch->before;
        if (is_far && is_outside(path) && !touch->nominated &&
            is_out_of_reach(&reach, path, &input)) {
            input.keeping = KEEPING_REPORTED;
            activity_doubt(activity, "it read a file that only the runner's machine has");
        }
        enum input_kind unread = touch->loaded ? INPUT_LOADED : INPUT_MOVED;
        if ((touch->read || touch->linked || touch->loaded) && !is_empty_database_log(path, &input))
            capture_add_input(capture, path, touch->read ? INPUT_READ : unread, &input);
    }
    free(reach.folder);
}

static void add_change(struct activity *activity, struct touch *touch, bool is_shared,
                       struct capture *capture)
{
    const char *path = map_key(touch);
    if (touch->before.mode == 0 && !scope_counts(activity->scope, path, S_ISDIR(touch->last.mode)))
        return;
    struct version after = final_state(activity, touch);
    bool changed = has_changed(activity, touch, &after);
    if (touch->promised)
        touch->before.keeping =
            versioner_close(&activity->versioner, path, &touch->before, &after, !touch->edited);
    if (!changed)
        return;
    if (is_shared &&
        versioner_knows_writer(&activity->versioner, path, &after, activity->first_change))
        activity_doubt(activity, "another kernel changed one of the same files meanwhile");
    const struct version *before = &touch->before;
    capture_add_change(capture, path, before, &after,
                       touch->read_back && !touch->read && S_ISREG(after.mode));
    capture->edited_in_place |= !touch->replaced && S_ISREG(before->mode) && S_ISREG(after.mode);
    bool extended = !touch->replaced && before->fingerprint.size > 0;
    if (!touch->read && !touch->linked && !touch->loaded && !S_ISDIR(before->mode) &&
        (extended || touch->moved))
        capture_add_input(capture, path, extended ? INPUT_EXTENDED : INPUT_MOVED, before);
}

static void digest_inputs(struct capture *capture)
{
    struct buf all = {0};
    for (size_t i = 0; i < capture->input_count; i++) {
        const struct file_input *input = &capture->inputs[i];
        buf_add(&all, input->path, strlen(input->path) + 1);
        const struct version *version = &input->version;
        buf_add(&all, &version->fingerprint, sizeof version->fingerprint);
        if (version->ticket != 0)
            buf_add(&all, &version->ticket, sizeof version->ticket);
        else
            buf_add(&all, version->sha256, strlen(version->sha256) + 1);
        buf_putc(&all, (char)input->kind);
        buf_putc(&all, (char)(version_is_kept(version) ? KEEPING_STORED : version->keeping));
    }
    if (all.size > 0)
        digest_bytes(all.data, all.size, capture->inputs_digest);
    buf_free(&all);
}

static void add_changes(struct activity *activity, struct capture *capture)
{
    if (activity->changes.first == NULL)
        return;
    versioner_begin_batch(&activity->versioner);
    struct ledger *ledger = versioner_ledger(&activity->versioner);
    bool is_shared = ledger != NULL && ledger_has_capture_since(ledger, activity->first_change);
    for (struct touch *touch = activity->changes.first; touch; touch = touch->next_changed)
        add_change(activity, touch, is_shared, capture);
    versioner_end_batch(&activity->versioner);
    for (size_t i = 0; i < COUNT_OF(activity->lookers); i++)
        safe_path_looker_free(&activity->lookers[i]);
}

bool conclude(struct activity *activity, struct capture *capture, struct buf *warning)
{
    look_at_mappings(activity);
    second_look_at_end(activity);
    for (struct touch *touch = activity->changes.first; touch; touch = touch->next_changed)
        touch_settle(activity, touch);
    add_inputs(activity, capture);
    add_changes(activity, capture);
    unkept_conclude(activity, capture);
    losses_limit_inputs(activity, capture);
    digest_inputs(capture);
    looks_conclude(activity, capture);
    char *from_outside = talks_conclude(&activity->talks, capture, activity->is_job);
    if (from_outside != NULL)
        activity_doubt(activity, from_outside);
    free(from_outside);
    job_news_conclude(activity, capture);
    capture->wrote_unlisted = activity->wrote_unlisted;
    strv_extend(&capture->credentials, &activity->credentials);
    bool has_work = versioner_end_round(&activity->versioner) || capture->figures.count > 0;
    losses_report(activity, capture, has_work, warning);
    if (activity->doubt != NULL && capture->evidence != EVIDENCE_NONE) {
        capture->evidence = EVIDENCE_PARTIAL;
        replace_string(&capture->evidence_reason, xstrdup(activity->doubt));
    }
    return has_work;
}
