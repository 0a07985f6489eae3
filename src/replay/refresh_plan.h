/*
 * The cells that may have to run again to bring stale results up to date.
 *
 * A target is a stale output, or a stale variable of a live kernel. A task is a recorded cell
 * behind one. It takes variables from other tasks, and files that others made. It is due if data
 * flows from it to a target, and dirty if it would now be given something else than it was. Only
 * those that are both must run; the rest serve when their variables cannot be loaded.
 */
#ifndef CELLGATE_REPLAY_REFRESH_PLAN_H
#define CELLGATE_REPLAY_REFRESH_PLAN_H

#include "lineage/edits.h"
#include "replay/supply.h"

struct refresh_options {
    const struct settings *settings;
    const struct strv *paths; /* as the ledger spells them; empty for all */
    int64_t session;          /* whose variables are the targets; 0 when files are */
    int64_t own_cell;         /* that holds the command, or 0 */
    const char *python;       /* NULL for the one that each cell ran with */
    bool takes_new_code;
    bool resends;
    bool force;
    /* For a command that may do no more than a sandboxed cell. */
    bool is_confined;
    bool (*is_guarded)(const struct workspace *workspace, const char *path);
    void (*progress)(const char *line);
};

struct taken_variable {
    char *name;
    enum language language;
    struct refresh_task *maker;
    bool is_import;
    bool is_replaced; /* the maker is not the cell that the value came from then */
    bool is_unloadable;
};

struct taken_file {
    const struct node *file;
    struct refresh_task *maker; /* NULL for a source */
    bool is_pinned;             /* later cells overwrote it, so it is not what is on disk */
};

struct refresh_task {
    const struct node *cell;
    struct taken_variable *variables;
    size_t variable_count;
    struct taken_file *files;
    size_t file_count;
    char *obstacle;                 /* NULL, or a phrase that says why it may not run */
    size_t position;                /* in the plan's `tasks` */
    struct refresh_task *companion; /* leads to the first task that shares its runner */
    bool is_placed;
    bool is_unavoidable; /* it runs though it is not dirty, so better before its values are taken */

    /* These are of one run of the plan, real or rehearsed. */
    bool is_due;
    bool is_dirty;
    bool has_run;
    bool is_fetching;                   /* what it needs is being made */
    const struct refresh_task *culprit; /* itself or one before it that failed or may not run */
    char *failure;
};

struct target {
    char *name;                /* a path or a variable */
    enum language language;    /* of a variable */
    const struct node *node;   /* the file, or the cell that made the variable */
    struct refresh_task *task; /* NULL when there is an obstacle */
    char *why;                 /* it is stale */
    char *obstacle;
    bool is_missing;
};

struct refresh_plan {
    const struct refresh_options *options;
    struct ledger *ledger;
    struct graph *graph;
    struct staleness *staleness;
    struct edits *edits;
    struct map targets;          /* by path, or for a variable by language and name */
    struct refresh_task **tasks; /* each after those that it takes from */
    size_t count;
    struct map tasks_by_cell;
    /* For a live kernel: takes every variable that is there, from the cell that is to have made it.
     */
    struct refresh_task ending;
    struct strv notices;
};

/* The arguments must outlive it. */
void refresh_plan_make(struct refresh_plan *plan, struct ledger *ledger,
                       const struct refresh_options *options);
void refresh_plan_free(struct refresh_plan *plan);

/* Forgets what was seen of the disk. */
void refresh_plan_look_again(struct refresh_plan *plan);
/* NULL unless the file or cell is stale now, else why. */
char *refresh_plan_why(struct refresh_plan *plan, const struct node *node);
/* Accepts NULL. */
struct refresh_task *refresh_plan_task(const struct refresh_plan *plan, const struct node *cell);
/* The first of those that must run in one runner with it. */
struct refresh_task *refresh_task_leader(struct refresh_task *task);

#endif
