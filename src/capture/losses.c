/* What a stretch leaves unkept: inputs past `input_limit`, what is evicted, and telling the user.
 */
#include <stdlib.h>

#include "base/array.h"
#include "base/text.h"
#include "capture/touch.h"
#include "versions/content.h"
#include "versions/sweep.h"

enum { MOST_LOSSES_NAMED = 5 };

static int by_size_downwards(const void *one, const void *other)
{
    int64_t a = (*(struct file_input *const *)one)->version.fingerprint.size;
    int64_t b = (*(struct file_input *const *)other)->version.fingerprint.size;
    return (a < b) - (a > b);
}

static void leave_uncopied(struct version *version, const struct map *names)
{
    char name[STORE_NAME_SIZE];
    if (version->keeping == KEEPING_PENDING && map_find(names, version_name(version, name)) != NULL)
        version->keeping = KEEPING_UNCOPIED;
}

/* Those that are stored already count too, or each run of the cell would copy some more. */
void losses_limit_inputs(struct activity *activity, struct capture *capture)
{
    uint64_t total = 0;
    struct file_input **inputs = NULL;
    size_t count = 0;
    for (size_t i = 0; i < capture->input_count; i++) {
        struct file_input *input = &capture->inputs[i];
        if (input->kind == INPUT_EXTENDED || !version_is_kept(&input->version))
            continue;
        total += (uint64_t)input->version.fingerprint.size;
        ARRAY_ADD(inputs, count, input);
    }
    uint64_t limit = activity->versioner.settings->input_limit;
    struct map names = {0};
    char name[STORE_NAME_SIZE];
    if (total > limit && count > 0)
        qsort((void *)inputs, count, sizeof(void *), by_size_downwards);
    for (size_t i = 0; i < count && total > limit; i++) {
        const struct version *version = &inputs[i]->version;
        const struct touch *touch = map_find(&activity->touches, inputs[i]->path);
        total -= (uint64_t)version->fingerprint.size;
        if (version->keeping == KEEPING_PENDING && (!touch->nominated || touch->moved) &&
            !versioner_has_bytes(&activity->versioner, version))
            map_add(&names, version_name(version, name));
    }
    for (size_t i = 0; names.count > 0 && i < capture->input_count; i++)
        leave_uncopied(&capture->inputs[i].version, &names);
    for (size_t i = 0; names.count > 0 && i < capture->change_count; i++) {
        leave_uncopied(&capture->changes[i].before, &names);
        leave_uncopied(&capture->changes[i].after, &names);
    }
    map_free(&names);
    free((void *)inputs);
}

/* A large store is left to the upkeep, whose losses a later cell is told of. */
static void sweep_if_quick(struct activity *activity, const struct capture *capture,
                           struct map *evicted)
{
    struct versioner *versioner = &activity->versioner;
    struct ledger *ledger = sweep_excess(versioner->store) > 0 && store_is_small(versioner->store)
                                ? versioner_ledger(versioner)
                                : NULL;
    if (ledger == NULL)
        return;
    struct sweep sweep = {.unrecorded = capture, .is_pinned = activity->pinned};
    sweep_to_allowance(versioner->store, ledger, &sweep);
    const struct map *lost = &sweep.eviction.lost_by_label;
    for (size_t i = 0; i < lost->count; i++)
        map_add(evicted, map_key(map_at(lost, i)));
    sweep_free(&sweep);
}

/* NULL, or why the bytes that the change destroyed are gone for good. */
static const char *loss_of(struct activity *activity, const struct file_change *change,
                           const struct map *survivors)
{
    const struct touch *touch = map_find(&activity->touches, change->path);
    const struct version *before = &change->before;
    if (is_outside(change->path) || !S_ISREG(before->mode) || before->fingerprint.size == 0 ||
        (touch->promised && version_is_kept(before)))
        return NULL;
    char look[VERSION_LOOK_SIZE];
    if (touch->moved && map_find(survivors, version_look(before, look)) != NULL)
        return NULL;
    /* What was stored is asked for too: another kernel may evict it, or a cell delete the store. */
    const char *absence = content_absence_in(activity->versioner.store, before);
    if (absence != NULL && !touch->replaced) {
        /* Appending loses nothing, and of a database it is enough to say so once. */
        if (!touch->edited || !map_add(&activity->warned, change->path))
            return NULL;
    }
    return absence;
}

static void report_destroyed(struct activity *activity, const struct capture *capture,
                             struct map *told, struct buf *warning)
{
    struct map survivors = {0};
    char look[VERSION_LOOK_SIZE];
    for (size_t i = 0; i < capture->change_count; i++)
        if (capture->changes[i].after.mode != 0)
            map_add(&survivors, version_look(&capture->changes[i].after, look));
    store_refresh(activity->versioner.store);
    store_begin_reading(activity->versioner.store);
    for (size_t i = 0; i < capture->change_count; i++) {
        const struct file_change *change = &capture->changes[i];
        const char *cause = loss_of(activity, change, &survivors);
        if (cause == NULL || !map_add(told, change->path) || told->count > MOST_LOSSES_NAMED)
            continue;
        buf_puts(warning, "the old bytes of ");
        text_add_one_line(warning, change->path, strlen(change->path));
        buf_printf(warning, " were not kept, so this cannot be undone: %s.\n", cause);
    }
    store_end_reading(activity->versioner.store);
    map_free(&survivors);
    if (told->count > MOST_LOSSES_NAMED)
        buf_printf(warning, "nor were those of %zu more files.\n", told->count - MOST_LOSSES_NAMED);
    if (activity->overflowed)
        buf_puts(warning, "past a million files, old bytes were not kept.\n");
}

/* A checkpoint that is rewritten in every cell is named once. */
static void report_evicted(struct activity *activity, const struct map *evicted,
                           const struct map *told, struct buf *warning)
{
    size_t count = 0;
    for (size_t i = 0; i < evicted->count; i++) {
        const char *label = map_key(map_at(evicted, i));
        if (map_find(told, label) != NULL || !map_add(&activity->evictions_told, label) ||
            ++count > MOST_LOSSES_NAMED)
            continue;
        buf_puts(warning, count == 1 ? "the store is full, so it evicted old versions of " : ", ");
        text_add_one_line(warning, label, strlen(label));
    }
    if (count > MOST_LOSSES_NAMED)
        buf_printf(warning, " and %zu more", count - MOST_LOSSES_NAMED);
    if (count > 0)
        buf_puts(warning, ". To keep more, raise store_limit or free the disk.\n");
}

void losses_report(struct activity *activity, const struct capture *capture, bool has_grown,
                   struct buf *warning)
{
    struct map evicted = {0};
    struct map told = {0};
    /* Nobody hears what is said between cells. */
    if (activity->cell_id[0] == '\0')
        return;
    if (has_grown)
        sweep_if_quick(activity, capture, &evicted);
    upkeep_take_losses(activity->upkeep, &evicted);
    report_destroyed(activity, capture, &told, warning);
    report_evicted(activity, &evicted, &told, warning);
    map_free(&evicted);
    map_free(&told);
}
