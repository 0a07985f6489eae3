/* Finding an untraceable program's writes by comparing the workspace before it with the end. */
#include "base/text.h"
#include "capture/touch.h"

struct sighting {
    struct fingerprint fingerprint;
    uint32_t mode;
    bool seen_again;
};

/* The editor saves notebooks at any time, and a scan cannot tell its writes from a program's. */
static bool is_scanned(struct activity *activity, const char *path, mode_t mode)
{
    return (S_ISDIR(mode) || S_ISLNK(mode) || (S_ISREG(mode) && !text_ends_with(path, ".ipynb"))) &&
           scope_counts(activity->scope, path, S_ISDIR(mode));
}

static bool note_first(void *context, const char *path, const struct safe_path *place)
{
    struct activity *activity = context;
    if (!is_scanned(activity, path, place->status.st_mode))
        return false;
    if (!S_ISDIR(place->status.st_mode)) {
        struct sighting *sighting = map_get(&activity->baseline, path, sizeof *sighting);
        sighting->fingerprint = version_of_status(&place->status).fingerprint;
        sighting->mode = place->status.st_mode;
    }
    return true;
}

void scan_begin(struct activity *activity)
{
    activity->scanning = true;
    safe_path_walk(activity->workspace->root, "", note_first, activity);
}

void scan_reconcile(struct activity *activity, const char *path, const struct version *now)
{
    if (!activity->scanning || is_outside(path) || S_ISDIR(now->mode) ||
        !is_scanned(activity, path, S_IFREG))
        return;
    struct sighting *sighting = map_find(&activity->baseline, path);
    struct version first = {0};
    if (sighting != NULL)
        first = (struct version){.fingerprint = sighting->fingerprint, .mode = sighting->mode};
    if (version_looks_same(&first, now) ||
        versioner_knows_writer(&activity->versioner, path, now, 0))
        return;
    struct touch *touch = touch_unannounced(activity, path, &first);
    if (touch != NULL)
        touch->replaced = true;
}

static bool note_second(void *context, const char *path, const struct safe_path *place)
{
    struct activity *activity = context;
    if (!is_scanned(activity, path, place->status.st_mode))
        return false;
    struct version now = version_of_status(&place->status);
    struct sighting *sighting = map_find(&activity->baseline, path);
    if (sighting != NULL)
        sighting->seen_again = !S_ISDIR(now.mode);
    scan_reconcile(activity, path, &now);
    return true;
}

void scan_end(struct activity *activity)
{
    safe_path_walk(activity->workspace->root, "", note_second, activity);
    for (size_t i = 0; i < activity->baseline.count; i++) {
        const struct sighting *sighting = map_at(&activity->baseline, i);
        if (!sighting->seen_again)
            scan_reconcile(activity, map_key(sighting), &(struct version){0});
    }
}
