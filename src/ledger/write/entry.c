#include "ledger/write/entry.h"

#include <stdlib.h>
#include <string.h>

#include "base/clock.h"
#include "ledger/read/sessions.h"

/* A file costs several rows, so it weighs more than its bytes. */
enum { FILE_WEIGHT = 1024 };

struct entry *entry_new(enum entry_type type, struct record *record, int64_t position)
{
    struct entry *entry = xcalloc(1, sizeof *entry);
    entry->type = type;
    entry->time = clock_wall();
    entry->record = record ? record_ref(record) : NULL;
    entry->position = record ? record->index : position;
    return entry;
}

void entry_free(struct entry *entry)
{
    record_unref(entry->record);
    free(entry->cause);
    buf_free(&entry->text);
    blob_unref(entry->content);
    generation_destroy(entry->generation);
    free(entry->activity);
    capture_free(&entry->capture);
    free(entry);
}

static size_t text_weight(const char *text)
{
    return text ? strlen(text) : 0;
}

static size_t capture_weight(const struct capture *capture)
{
    size_t weight = FILE_WEIGHT * (capture->input_count + capture->change_count +
                                   capture->figures.count + capture->receipt_count);
    for (size_t i = 0; i < capture->lookups.folder_count; i++)
        weight += FILE_WEIGHT + capture->lookups.folders[i].packed.size;
    return weight;
}

static size_t weigh(const struct entry *entry)
{
    const struct record *record = entry->record;
    size_t weight = sizeof *entry + entry->text.size + capture_weight(&entry->capture);
    if (entry->content != NULL)
        weight += entry->content->size;
    if (entry->generation != NULL)
        weight += text_weight(entry->generation->environment);
    if (record != NULL && entry->type != ENTRY_OUTPUT)
        weight += sizeof *record + record->code_size + text_weight(record->user_expressions) +
                  text_weight(record->submission) + text_weight(record->names) +
                  capture_weight(&record->capture);
    return weight;
}

void entries_add(struct entries *entries, struct entry *entry)
{
    entry->weight = weigh(entry);
    entries_move(entries, entry);
}

void entries_move(struct entries *entries, struct entry *entry)
{
    entry->next = NULL;
    entries_join(entries, &(struct entries){entry, entry, entry->weight});
}

struct entry *entries_take_first(struct entries *entries)
{
    struct entry *entry = entries->first;
    if (entry == NULL)
        return NULL;
    entries->first = entry->next;
    entries->weight -= entry->weight;
    if (entries->first == NULL)
        entries->last = NULL;
    return entry;
}

void entries_join(struct entries *entries, struct entries *more)
{
    if (more->first == NULL)
        return;
    if (entries->last != NULL)
        entries->last->next = more->first;
    else
        entries->first = more->first;
    entries->last = more->last;
    entries->weight += more->weight;
    *more = (struct entries){0};
}

/* Whether the queue holds the cell's ending, with nobody still to be told of it. */
static bool is_settled(const struct entry *allocation)
{
    for (const struct entry *at = allocation; at != NULL; at = at->next)
        if (at->type == ENTRY_ENDING && at->position == allocation->position)
            return at->done == NULL && allocation->done == NULL;
    return false;
}

void entries_shed_cells(struct entries *entries, size_t limit)
{
    if (entries->weight <= limit)
        return;
    struct entries kept = {0};
    struct entry *gap = NULL;
    for (struct entry *entry; (entry = entries->first) != NULL;) {
        bool sheds = entry->type == ENTRY_ALLOCATION && kept.weight + entry->weight > limit &&
                     is_settled(entry);
        if (sheds && (gap == NULL || gap->position + 1 != entry->position)) {
            gap = entry_new(ENTRY_GAP, NULL, entry->position);
            gap->gap_from = entry->position;
            entries_add(&kept, gap);
        }
        if (sheds)
            gap->position = entry->position;
        entries_take_first(entries);
        if (entry->record != NULL && gap != NULL && entry->position == gap->position) {
            entry_free(entry);
            continue;
        }
        if (entry->type == ENTRY_GAP && entry->gap_from != 0)
            gap = entry;
        entries_move(&kept, entry);
    }
    *entries = kept;
}

void entries_free(struct entries *entries)
{
    for (struct entry *entry; (entry = entries_take_first(entries)) != NULL;)
        entry_free(entry);
}

static void copy_source(struct record *copy, const struct record *record)
{
    copy->frontend_cell_id = xstrdup(record->frontend_cell_id);
    copy->action_group_id = xstrdup(record->action_group_id);
    copy->title = xstrdup(record->title);
    copy->code = xmemdup(record->code ? record->code : "", record->code_size);
    copy->code_size = record->code_size;
    copy->user_expressions = xstrdup(record->user_expressions);
}

struct record *record_snapshot(const struct record *record, bool with_source)
{
    struct record *copy = record_new();
    memcpy(copy->cell_id, record->cell_id, sizeof copy->cell_id);
    memcpy(copy->attempt_id, record->attempt_id, sizeof copy->attempt_id);
    memcpy(copy->generation_id, record->generation_id, sizeof copy->generation_id);
    memcpy(copy->replay_of, record->replay_of, sizeof copy->replay_of);
    memcpy(copy->milestones, record->milestones, sizeof copy->milestones);
    copy->index = record->index;
    copy->execution_count = record->execution_count;
    copy->language = record->language;
    copy->origin = record->origin;
    copy->visibility = record->visibility;
    copy->replay_policy = record->replay_policy;
    copy->pin = record->pin;
    copy->is_command = record->is_command;
    copy->executed = record->executed;
    copy->network_demand = record->network_demand;
    copy->network_posture = record->network_posture;
    if (with_source)
        copy_source(copy, record);
    return copy;
}

struct generation *generation_copy(const struct generation *generation)
{
    struct generation *copy = xmalloc(sizeof *copy);
    *copy = *generation;
    copy->posture = xstrdup(generation->posture);
    copy->environment = xstrdup(generation->environment);
    return copy;
}

void generation_destroy(struct generation *generation)
{
    if (generation != NULL)
        stored_generation_free(generation);
    free(generation);
}
