/* The tracer misses what goes round libc, so the gateway holds its events against the files. */
#include "base/text.h"
#include "capture/touch.h"
#include "store/platform.h"

static bool was_empty_before(struct activity *activity, const char *path, struct version seen)
{
    struct ledger *ledger = versioner_ledger(&activity->versioner);
    struct stored_version latest = {0};
    bool was = versioner_recall(&activity->versioner, path, &seen) ||
               (ledger != NULL &&
                ledger_load_version(ledger, ledger_latest_version(ledger, path), &latest) &&
                latest.version.fingerprint.size == 0 &&
                latest.version.fingerprint.inode == seen.fingerprint.inode);
    stored_version_free(&latest);
    return was;
}

/* 0 when the filesystem does not say. */
static int64_t birth_of(const struct activity *activity, const char *path)
{
    struct safe_path place;
    int64_t birth = safe_path_find(&place, activity->workspace->root, path)
                        ? platform_birth_ns(place.folder, place.name)
                        : 0;
    safe_path_close(&place);
    return birth;
}

/*
 * A file's times lag behind the clock by up to a tick. Within that, a file is taken to have been
 * emptied by the cell, which costs an undo at worst, and not to have been made by it, since undoing
 * that would remove it.
 */
void second_look_at_empty(struct activity *activity, struct touch *touch,
                          const struct version *seen)
{
    const char *path = map_key(touch);
    bool had_bytes = touch->met && touch->before.fingerprint.size > 0;
    if (touch->nominated || activity->cell_id[0] == '\0' || is_outside(path) ||
        !S_ISREG(seen->mode) || seen->fingerprint.size > 0 || text_ends_with(path, "-wal") ||
        seen->fingerprint.mtime_ns < activity->began.file_time_ns ||
        (!had_bytes && was_empty_before(activity, path, *seen)))
        return;
    int64_t birth = birth_of(activity, path);
    if (!had_bytes && birth > activity->began.time_ns) {
        touch->before = (struct version){0};
    } else if (had_bytes || birth < seen->fingerprint.mtime_ns) {
        if (!had_bytes)
            touch->before = (struct version){.mode = seen->mode, .keeping = KEEPING_MISSED};
        activity_doubt(activity, "a file was emptied in a way that cannot be traced");
    } else {
        return;
    }
    touch_nominate(activity, touch);
    touch->replaced = touch->rewritten = true;
}

struct hunt {
    struct activity *activity;
    struct map vanished; /* by inode, whether it is yet to be found in the workspace */
    size_t wanted;
};

static bool *vanished_as(struct hunt *hunt, const struct version *version, bool add)
{
    char key[VERSION_LOOK_SIZE];
    version_look(&(struct version){.fingerprint.inode = version->fingerprint.inode}, key);
    return add ? map_get(&hunt->vanished, key, sizeof(bool)) : map_find(&hunt->vanished, key);
}

static struct version look_now(struct activity *activity, const struct touch *touch)
{
    return safe_path_look(&activity->lookers[0], activity->workspace->root, map_key(touch));
}

static void find_vanished(struct hunt *hunt)
{
    struct activity *activity = hunt->activity;
    for (const struct touch *touch = activity->changes.first; touch; touch = touch->next_changed) {
        bool outside = is_outside(map_key(touch));
        if (S_ISREG(touch->last.mode) && touch->last.fingerprint.inode != 0 &&
            !(outside && activity->confined) && look_now(activity, touch).mode == 0) {
            *vanished_as(hunt, &touch->last, true) = !outside;
            hunt->wanted += !outside;
        }
    }
}

/* True when what is at the path is a file that the stretch wrote under another name. */
static bool claim(struct hunt *hunt, const char *path, const struct version *now)
{
    bool *wanted = S_ISREG(now->mode) ? vanished_as(hunt, now, false) : NULL;
    if (wanted == NULL)
        return false;
    hunt->wanted -= *wanted;
    *wanted = false;
    const struct touch *known = map_find(&hunt->activity->touches, path);
    if (known == NULL || !known->met)
        activity_doubt(hunt->activity, "a file was renamed in a way that cannot be traced");
    struct touch *touch =
        touch_unannounced(hunt->activity, path, &(struct version){.mode = now->mode});
    if (touch != NULL)
        touch->replaced = touch->rewritten = true;
    return true;
}

static bool claim_in_walk(void *context, const char *path, const struct safe_path *place)
{
    struct hunt *hunt = context;
    struct version now = version_of_status(&place->status);
    bool counts = hunt->wanted > 0 && scope_counts(hunt->activity->scope, path, S_ISDIR(now.mode));
    if (counts)
        claim(hunt, path, &now);
    return counts;
}

/* Whoever changed it may have been an editor, so it is no write of the cell's without proof. */
static void look_at_read(struct hunt *hunt, const struct touch *touch)
{
    struct activity *activity = hunt->activity;
    const char *path = map_key(touch);
    const struct version *before = &touch->before;
    if (!touch->read || touch->nominated || is_outside(path) || before->keeping == KEEPING_REPORTED)
        return;
    struct version now = look_now(activity, touch);
    if (version_looks_same(before, &now) || claim(hunt, path, &now))
        return;
    if (now.fingerprint.size != before->fingerprint.size || !version_is_kept(before) ||
        !versioner_matches(&activity->versioner, path, before))
        activity_doubt(activity, "something else changed a file after it was read");
}

void second_look_at_end(struct activity *activity)
{
    struct hunt hunt = {.activity = activity};
    find_vanished(&hunt);
    for (const struct touch *touch = activity->reads.first; touch; touch = touch->next_read)
        look_at_read(&hunt, touch);
    if (hunt.wanted > 0 && !activity->scanning)
        safe_path_walk(activity->workspace->root, "", claim_in_walk, &hunt);
    map_free(&hunt.vanished);
    safe_path_looker_free(&activity->lookers[0]);
}
