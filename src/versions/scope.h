/* What counts: a user's data and modules, and not the software that works on them. */
#ifndef CELLGATE_VERSIONS_SCOPE_H
#define CELLGATE_VERSIONS_SCOPE_H

#include "ledger/workspace.h"

struct scope;

/* The arguments must outlive the scope, which is for one thread at a time. */
struct scope *scope_new(const struct workspace *workspace, const struct settings *settings);
void scope_destroy(struct scope *scope);

/* The ledger's spelling of an absolute path: its own end, or all of it when outside. */
const char *scope_spell(const struct scope *scope, const char *absolute);
enum verdict {
    UNJUDGED,
    COUNTS,
    SOFTWARE, /* or its caches, settings and state */
    UNLISTED  /* it does not count, and yet may be the user's own */
};

/* `path` is in the ledger's spelling. Nothing counts in a folder that does not. */
enum verdict scope_judge(struct scope *scope, const char *path, bool is_folder);
bool scope_counts(struct scope *scope, const char *path, bool is_folder);
/* For a path with nothing there: whether a file and a folder would both count. */
bool scope_would_count(struct scope *scope, const char *path);
/* Whether the names in a folder do. "" is the workspace. */
bool scope_counts_listing(struct scope *scope, const char *folder);
/* Whether a path is in the workspace and would count if `ignore` were unset. */
bool scope_is_workspace_data(const struct workspace *workspace, const char *path, bool is_folder);
/* Folders are judged partly by what they hold; this has them looked at afresh. */
void scope_forget(struct scope *scope);

/* Whether a file or folder of this name comes back by itself, so that its loss is none. */
bool scope_is_cache(const char *name);
/* The source that a file in __pycache__ was compiled from, or NULL. */
char *scope_source_of_bytecode(const char *path);
/* Whether a name fits any of the shell patterns, which end with NULL. */
bool scope_matches(const char *const *patterns, const char *name);

#endif
