/*
 * What does not count has no versions, so a tree that held a .git or a virtual environment cannot
 * come back whole. The outermost such paths that a stretch removed go on record, for `restore` to
 * name.
 */
#include <stdlib.h>
#include <string.h>

#include "base/fs.h"
#include "capture/touch.h"

enum { MOST_FOLLOWED = 100000, MOST_RECORDED = 1000 };

/* What the stretch made itself is no loss. */
struct fate {
    enum verdict verdict;
    bool was_there;
    bool was_made; /* at first, or anew */
};

void unkept_note(struct activity *activity, const char *path, bool is_folder, bool is_removal)
{
    if (is_outside(path) || activity->unkept.count >= MOST_FOLLOWED)
        return;
    char *parent = fs_parent(path);
    const char *name = *parent ? path + strlen(parent) + 1 : path;
    enum verdict verdict = scope_judge(activity->scope, path, is_folder);
    if (*name != '\0' && verdict != COUNTS && !scope_is_cache(name) &&
        (*parent == '\0' || scope_counts(activity->scope, parent, true))) {
        struct fate *fate = map_get(&activity->unkept, path, sizeof *fate);
        fate->verdict = verdict;
        fate->was_there |= is_removal && !fate->was_made;
        fate->was_made |= !is_removal;
    }
    free(parent);
}

/*
 * A removal is announced before it is tried, and may have failed. What the user chose to ignore is
 * missed only when its folder went too.
 */
static bool is_missed(const struct activity *activity, const struct fate *fate)
{
    char *parent = fs_parent(map_key(fate));
    const struct touch *folder = map_find(&activity->touches, parent);
    free(parent);
    bool folder_went = folder != NULL && folder->replaced;
    return fate->was_there && (folder == NULL || folder->before.mode != 0) &&
           (fate->verdict == SOFTWARE || folder_went) &&
           (fate->was_made || (folder_went && folder->arrived) ||
            version_on_disk(activity->workspace->root, map_key(fate)).mode == 0);
}

void unkept_conclude(struct activity *activity, struct capture *capture)
{
    for (size_t i = 0; i < activity->unkept.count && capture->unkept.count < MOST_RECORDED; i++)
        if (is_missed(activity, map_at(&activity->unkept, i)))
            strv_add(&capture->unkept, map_key(map_at(&activity->unkept, i)));
}
