/* One thing that a kernel has to tell the ledger, and a queue of them. */
#ifndef CELLGATE_LEDGER_WRITE_ENTRY_H
#define CELLGATE_LEDGER_WRITE_ENTRY_H

#include "ledger/read/outputs.h"
#include "ledger/write/recorder.h"

enum entry_type {
    ENTRY_ALLOCATION,
    ENTRY_PROGRESS,
    ENTRY_ENDING,
    ENTRY_OUTPUT,
    ENTRY_GENERATION,
    ENTRY_ACTIVITY,
    ENTRY_JOB,
    ENTRY_GAP
};

struct entry {
    enum entry_type type;
    struct entry *next;
    size_t weight; /* about the bytes that it holds */
    double time;
    /* The cell it is about; NULL for what happens between cells. Nobody changes it. */
    struct record *record;
    /* The index of that cell, or of the latest one. */
    int64_t position;

    recorder_done_fn *done; /* NULL once called */
    void *context;
    bool strict;
    char *cause; /* to report even though the commit works */

    enum output_kind kind;
    struct buf text;
    struct blob *content;

    struct generation *generation;

    char *activity;
    char generation_id[UUID_SIZE];
    struct capture capture;
    char cell_id[SHORT_ID_SIZE]; /* whose job made the capture */

    int64_t gap_from; /* the gap runs from here to `position`; 0 is activity between cells */
};

/* Starts as {0}. */
struct entries {
    struct entry *first;
    struct entry *last;
    size_t weight;
};

/* Takes a reference to `record`, which may be NULL. */
NEVER_NULL struct entry *entry_new(enum entry_type type, struct record *record, int64_t position);
void entry_free(struct entry *entry);

/* Takes the entry, and weighs it. */
void entries_add(struct entries *entries, struct entry *entry);
/* The same for one that was taken from a queue. */
void entries_move(struct entries *entries, struct entry *entry);
struct entry *entries_take_first(struct entries *entries);
/* Moves all of `more` to the end. */
void entries_join(struct entries *entries, struct entries *more);
/*
 * Leaves a gap in place of each cell that has ended and was never written, from the point at which
 * the queue passes `limit`.
 */
void entries_shed_cells(struct entries *entries, size_t limit);
void entries_free(struct entries *entries);

/* What is known of a running cell; the source only if `with_source` is set. */
NEVER_NULL struct record *record_snapshot(const struct record *record, bool with_source);
NEVER_NULL struct generation *generation_copy(const struct generation *generation);
/* Accepts NULL. */
void generation_destroy(struct generation *generation);

#endif
