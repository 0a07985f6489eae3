/*
 * A kernel's thread for what no cell waits for: the backlog, and keeping the store within its
 * allowance. It runs at low priority, and sleeps while there is nothing to do. Any thread may call.
 * A job, which is away from the ledger, has NULL, and then nothing is done.
 */
#ifndef CELLGATE_VERSIONS_UPKEEP_H
#define CELLGATE_VERSIONS_UPKEEP_H

#include "base/map.h"
#include "ledger/workspace.h"
#include "record/capture.h"

struct upkeep;

/* The arguments must outlive it. */
struct upkeep *upkeep_new(const struct workspace *workspace, const struct settings *settings);
/* Goes on for a moment, and leaves what is then left to a process of its own. */
void upkeep_destroy(struct upkeep *upkeep);

/* The ledger has pending versions, or will within `seconds`; or the store has grown. */
void upkeep_wake(struct upkeep *upkeep, double seconds);
/* A pending version that the ledger will not list until its cell ends. It is copied if that is
 * late.
 */
void upkeep_add(struct upkeep *upkeep, const char *path, const struct version *version);
/* The cell has ended: drops those, and stops watching the disk. */
void upkeep_end_stretch(struct upkeep *upkeep);
/* A job was submitted, so from now on the inbox is looked at. */
void upkeep_expect_reports(struct upkeep *upkeep);
/* A cell is writing, so the disk may be filling. */
void upkeep_watch_disk(struct upkeep *upkeep);
/* Adds to a set the labels of what was evicted since the last call, and is gone for good. */
void upkeep_take_losses(struct upkeep *upkeep, struct map *labels);
bool upkeep_has_losses(const struct upkeep *upkeep);

#endif
