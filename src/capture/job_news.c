/* What a stretch hears of its jobs, and the reports of those that ended while the cell ran. */
#include <stdio.h>

#include "base/array.h"
#include "base/text.h"
#include "capture/touch.h"
#include "versions/inbox.h"

enum { MOST_MARKS = 1000000, LONGEST_REASON = 200 };

static void add_mark(struct activity *activity, const char *ticket, bool has_ended)
{
    struct mark mark = {.has_ended = has_ended};
    if (!is_short_id(ticket, 'j') || activity->of_jobs.mark_count >= MOST_MARKS)
        return;
    snprintf(mark.ticket, sizeof mark.ticket, "%s", ticket);
    snprintf(mark.run, sizeof mark.run, "%s", has_ended ? ticket : "");
    ARRAY_ADD(activity->of_jobs.marks, activity->of_jobs.mark_count, mark);
}

void job_news_add(struct activity *activity, const struct event *event)
{
    struct strv *lenders = &activity->of_jobs.lenders;
    struct buf reason = {0};
    switch (event->seen.mode) {
    case NEWS_SUBMITTED:
    case NEWS_SETTLED:
        add_mark(activity, event->path, event->seen.mode == NEWS_SETTLED);
        break;
    case NEWS_BORROWED:
        if (is_short_id(event->path, 'c') && !strv_contains(lenders, event->path))
            strv_add(lenders, event->path);
        break;
    case NEWS_UNSEEN:
        text_add_one_line(&reason, event->path, strnlen(event->path, LONGEST_REASON));
        activity_doubt(activity, buf_text(&reason));
        buf_free(&reason);
        break;
    default:
        break;
    }
}

static void absorb_input(struct activity *activity, const struct file_input *input)
{
    struct touch *touch = touch_for(activity, input->path, &input->version, false);
    if (touch == NULL || input->kind == INPUT_EXTENDED || input->kind == INPUT_MOVED)
        return;
    if (touch->nominated && !version_looks_same(&touch->before, &input->version)) {
        touch->read_back = true;
        return;
    }
    if (!touch->met)
        touch->before = input->version;
    else if (!version_looks_same(&touch->before, &input->version))
        activity_doubt(activity, "something else changed a file between two reads of it");
    touch_list_as_read(activity, touch, input->kind == INPUT_LOADED ? TRACE_LOADED : TRACE_READ);
}

static bool lists_input(const struct map *kinds, const char *path, enum input_kind kind)
{
    return map_number_or(kinds, path, -1) == kind;
}

/* Jobs report as they end, so of two that overlap, the later may have met the file first. */
static bool came_first(const struct activity *activity, const struct touch *touch,
                       const struct file_change *change)
{
    const struct version *found = &change->before;
    int64_t changed = touch->before.fingerprint.ctime_ns;
    if (!touch->nominated || version_looks_same(&touch->before, &change->after))
        return true;
    if (touch->before.keeping == KEEPING_MISSED &&
        (changed == 0 || version_looks_same(&touch->before, found)))
        return found->mode != 0;
    return changed > activity->began.time_ns &&
           (found->mode ? found->fingerprint.ctime_ns < changed : touch->last.mode != 0);
}

/* What the file is now is looked at when the cell ends, so only its first state matters here. */
static void absorb_change(struct activity *activity, const struct file_change *change,
                          const struct map *kinds)
{
    const struct version *known = change->after.mode ? &change->after : &change->before;
    struct touch *touch = touch_for(activity, change->path, known, true);
    if (touch == NULL)
        return;
    touch_fulfil(activity, touch);
    touch_settle(activity, touch);
    bool was_first = came_first(activity, touch, change);
    if (was_first && touch->read && !version_looks_same(&touch->before, &change->before)) {
        touch->read = false;
        touch->read_back = true;
    }
    if (was_first) {
        touch->before = change->before;
        touch->moved = lists_input(kinds, change->path, INPUT_MOVED);
    }
    touch->replaced |= !lists_input(kinds, change->path, INPUT_EXTENDED);
    touch->read_back |= change->read_back;
    touch->last = change->after;
    touch_nominate(activity, touch);
}

static void absorb(void *context, const struct capture *report)
{
    struct activity *activity = context;
    struct map kinds = {0};
    for (size_t i = 0; i < report->input_count; i++) {
        *map_number(&kinds, report->inputs[i].path) = report->inputs[i].kind;
        absorb_input(activity, &report->inputs[i]);
    }
    for (size_t i = 0; i < report->change_count; i++)
        absorb_change(activity, &report->changes[i], &kinds);
    map_free(&kinds);
    if (report->evidence_reason != NULL)
        activity_doubt(activity, report->evidence_reason);
    activity->wrote_unlisted |= report->wrote_unlisted;
    activity->versioner.has_backlog = true;
    capture_add_but_files(&activity->of_jobs, report);
}

void job_news_collect(struct activity *activity)
{
    if (activity->of_jobs.mark_count > 0 && activity->cell_id[0] != '\0')
        inbox_each_of(activity->versioner.store, activity->cell_id, absorb, activity);
}

static bool is_not_own_making(void *context, const struct lookup *lookup)
{
    const struct touch *touch = map_find(&((struct activity *)context)->touches, lookup->path);
    return touch == NULL || !touch->nominated || touch->before.mode != 0;
}

void job_news_conclude(struct activity *activity, struct capture *capture)
{
    lookups_filter(&activity->of_jobs.lookups, is_not_own_making, activity);
    capture_add_but_files(capture, &activity->of_jobs);
    if (capture->mark_count > 0)
        upkeep_expect_reports(activity->upkeep);
    /* The ledger weighs the marks of a cell that has ended. */
    if (!activity->is_job && capture->evidence == EVIDENCE_COMPLETE &&
        marks_are_open(capture->marks, capture->mark_count))
        activity_doubt(activity, MARKS_OPEN_REASON);
}
