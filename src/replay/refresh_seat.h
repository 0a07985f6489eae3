/*
 * Where a refresh runs its tasks: in the live kernel, or in a side kernel that is set up as the one
 * that first ran them was.
 */
#ifndef CELLGATE_REPLAY_REFRESH_SEAT_H
#define CELLGATE_REPLAY_REFRESH_SEAT_H

#include "replay/refresh_plan.h"
#include "replay/side_kernel.h"

/* Starts with only its first four members set. */
struct seat {
    struct refresh_plan *plan;
    struct loop *loop;
    const char *group;
    struct refresh_task *leader; /* NULL for the live kernel */
    struct side_kernel *kernel;  /* NULL until it is needed */
    struct map holders; /* by language and name, the task whose value a runner has under it */
};

/* NULL when a side kernel can be set up for the cell, else a phrase. */
char *seat_obstacle(const struct refresh_plan *plan, const struct node *cell);
/* Ends its side kernel. */
void seat_vacate(struct seat *seat);

/*
 * Each returns NULL, or what went wrong. `row` is set to that of the new cell, or 0.
 * The values that are loaded are those from just before the cell.
 */
char *seat_run(struct seat *seat, const struct node *cell, int64_t *row);
char *seat_load(struct seat *seat, const struct node *cell, const struct strv *names, int64_t *row);

#endif
