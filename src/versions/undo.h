/*
 * Putting files back as they were. Everything that will be replaced is saved and entered in the
 * ledger, and every file is written in full beside its place, before the first one changes.
 */
#ifndef CELLGATE_VERSIONS_UNDO_H
#define CELLGATE_VERSIONS_UNDO_H

#include "ledger/read/files.h"

enum undo_outcome { UNDO_PENDING, UNDO_RESTORED, UNDO_REMOVED, UNDO_UNCHANGED, UNDO_FAILED };

struct undo_step {
    char *path;
    int64_t version; /* the one to bring back; 0 removes what is there */
    struct version wanted;
    struct version replaced;
    enum undo_outcome outcome;
    char *problem; /* why it failed */
    char *source;  /* where the file went, when it was renamed and its bytes are not stored */
    char *spare;   /* the same where they are, for a kernel may evict them at any moment */
    bool survives; /* what is replaced here is another step's source */
    char *draft;
    bool held;
    bool has_twin; /* what is replaced has another name, so a link does not keep it */
};

/* Starts with only its first five members set. */
struct undo {
    struct ledger *ledger;
    const struct settings *settings;
    bool force; /* replace even what cannot be saved first */
    bool dry_run;
    /* NULL, or tells which paths the cell that asked could not write itself. */
    bool (*is_guarded)(const struct workspace *workspace, const char *path);
    struct undo_step *steps;
    size_t count;
};

/* Plans to bring back one version. */
void undo_add_version(struct undo *undo, int64_t version);
/* Plans to reverse what a capture did at or below the path, and its renames to there. */
void undo_add_changes(struct undo *undo, int64_t capture, const char *path);
/* The same for several captures at once, given the latest first. */
void undo_add_captures(struct undo *undo, const struct row_list *captures, const char *path);
/* Adds a failed step for what the captures in that range of ids removed with no copy kept. */
void undo_add_unkept(struct undo *undo, int64_t first, int64_t last, const char *path);
/* NULL when none is planned for the path. */
struct undo_step *undo_find_step(const struct undo *undo, char *path);
/* Gives every step its outcome. One that fails does not stop the others. Needs the lease. */
void undo_run(struct undo *undo);
void undo_free(struct undo *undo);

#endif
