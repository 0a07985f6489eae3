/* Renames. One loses no bytes of what it moves, so nothing is copied while that stays in sight. */
#include <stdlib.h>

#include "capture/touch.h"
#include "versions/credential.h"

struct move {
    struct activity *activity;
    const char *from;
    const char *to;
    bool is_vacant; /* nothing is at or below `to` */
};

static void move_one(const struct move *move, const char *from, const char *to,
                     const struct version *seen)
{
    struct activity *activity = move->activity;
    bool is_folder = S_ISDIR(seen->mode);
    bool arrives = scope_counts(activity->scope, to, is_folder);
    bool stays_in_sight = arrives && !is_outside(to) && (is_folder || !credential_by_name(to));

    touch_removal(activity, from, seen, stays_in_sight ? THREAT_MOVE : THREAT_LEAVING);
    struct version there = {0};
    if (!move->is_vacant && (!is_outside(to) || !activity->confined))
        there = version_on_disk(activity->workspace->root, to);
    struct touch *touch = is_folder && (is_outside(to) || !arrives)
                              ? NULL
                              : before_change(activity, to, &there, THREAT_REMOVAL);
    if (touch != NULL) {
        touch->replaced = true;
        touch->last = *seen;
        touch->arrived = stays_in_sight;
    }
    const struct version *moved =
        touch != NULL && stays_in_sight ? versioner_move(&activity->versioner, from, to) : NULL;
    if (moved != NULL && moved->keeping == KEEPING_PENDING)
        touch_journal(activity, to, moved, JOURNAL_ARRIVING);
}

static bool move_inner(void *context, const char *path, const struct safe_path *place)
{
    const struct move *move = context;
    struct activity *activity = move->activity;
    struct version seen = version_of_status(&place->status);
    char *to = xasprintf("%s%s", move->to, path + strlen(move->from));
    bool counts = seen.mode != 0 && !activity->versioner.stopped &&
                  (scope_counts(activity->scope, path, S_ISDIR(seen.mode)) ||
                   scope_counts(activity->scope, to, S_ISDIR(seen.mode)));
    if (counts)
        move_one(move, path, to, &seen);
    else if (seen.mode != 0)
        unkept_note(activity, path, S_ISDIR(seen.mode), true);
    free(to);
    return counts && !activity->overflowed;
}

void renames_add(struct activity *activity, const char *from, const struct event *event)
{
    struct move move = {activity, from, scope_spell(activity->scope, event->second), false};
    if (*from == '\0' || strcmp(from, move.to) == 0)
        return;
    move_one(&move, from, move.to, &event->seen);
    if (!S_ISDIR(event->seen.mode) || (is_outside(from) && activity->confined) ||
        !(scope_counts(activity->scope, from, true) ||
          scope_counts(activity->scope, move.to, true)))
        return;
    move.is_vacant = version_on_disk(activity->workspace->root, move.to).mode == 0;
    versioner_begin_batch(&activity->versioner);
    safe_path_walk(activity->workspace->root, from, move_inner, &move);
    versioner_end_batch(&activity->versioner);
}
