#include "capture/guests.h"

#include <stdlib.h>

#include "base/array.h"
#include "capture/jobs.h"

static const char shared_work[] =
    "it ran beside another cell, and what a thread or a process did may be the work of either";
static const char shared_file[] = "a cell that ran beside it changed one of the same files";
static const char shared_mapping[] =
    "it ran beside another cell, and either may have written to a mapped file";

void guests_add(struct guests *guests, const struct record *record, struct activity *activity,
                struct activity *lasting)
{
    activity_own_job(activity);
    activity_own(activity, record->cell_id, record->pin);
    if (activity_has_mappings(lasting)) {
        activity_doubt(activity, shared_mapping);
        activity_doubt(lasting, shared_mapping);
    }
    ARRAY_ADD(guests->each, guests->count,
              (struct guest){.owner = owner_of_cell(record->cell_id), .activity = activity});
}

struct guest *guests_find(const struct guests *guests, uint64_t owner)
{
    for (size_t i = 0; i < guests->count; i++)
        if (guests->each[i].owner == owner)
            return &guests->each[i];
    return NULL;
}

void guests_remove(struct guests *guests, struct guest *guest)
{
    activity_destroy(guest->activity);
    *guest = guests->each[--guests->count];
}

void guests_free(struct guests *guests)
{
    while (guests->count > 0)
        guests_remove(guests, guests->each);
    free(guests->each);
}

/* `doer` gets the event, and is NULL when no running cell does. */
static void weigh_against(struct activity *doer, struct activity *other, bool is_sure,
                          const struct event *event)
{
    bool is_shared = event->path[0] == '/' && (activity_has_changed(other, event->path) ||
                                               activity_has_changed(other, event->second));
    const char *reason = !is_sure                      ? shared_work
                         : doer == NULL                ? NULL
                         : event->kind == TRACE_MAPPED ? shared_mapping
                         : is_shared                   ? shared_file
                                                       : NULL;
    if (reason != NULL && doer != NULL)
        activity_doubt(doer, reason);
    /* Being read changes nothing for the writer. */
    if (reason != NULL && (!is_sure || event->kind >= TRACE_WILL_APPEND))
        activity_doubt(other, reason);
}

void guests_weigh(const struct guests *guests, struct activity *host, uint64_t host_owner,
                  const struct event *event)
{
    if (guests->count == 0 || !activity_would_count(guests->each[0].activity, event))
        return;
    const struct guest *guest = guests_find(guests, event->owner);
    bool is_hosts = event->owner == 0 || event->owner == host_owner;
    struct activity *doer = guest ? guest->activity : is_hosts ? host : NULL;
    /* A guest's children pass to the host if it talks to them, but never the other way. */
    bool is_sure = event->is_direct || guest != NULL;
    for (size_t i = 0; i < guests->count; i++)
        if (guests->each[i].activity != doer)
            weigh_against(doer, guests->each[i].activity, is_sure, event);
    if (host != NULL && guest != NULL)
        weigh_against(doer, host, is_sure, event);
}
