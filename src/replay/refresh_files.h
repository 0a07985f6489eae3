/*
 * Keeps each file either as it was before a refresh, or as the task that owns it has made it anew.
 * A file's owner is the task whose cell made what was there. What any other writes over it, and all
 * that a task wrote before it failed, is put back from the store.
 */
#ifndef CELLGATE_REPLAY_REFRESH_FILES_H
#define CELLGATE_REPLAY_REFRESH_FILES_H

#include "replay/refresh_plan.h"

/* Starts with only its first member set. */
struct refresh_files {
    struct refresh_plan *plan;
    struct map trails; /* by path */
};

/*
 * Makes the files as the task found them: without those that it created, and with the versions
 * that it went on to overwrite. Returns NULL, or a phrase.
 */
char *refresh_files_prepare(struct refresh_files *files, struct refresh_task *task);
/* After it has run as the cell in that row, which is 0 if it did not get so far. */
void refresh_files_settle(struct refresh_files *files, struct refresh_task *task, int64_t row,
                          bool went_well);
/* Puts back what no owner has finished, and frees all. */
void refresh_files_close(struct refresh_files *files);

#endif
