/*
 * The safety rules: they read a cell's tokens and refuse what is plainly destructive or out of
 * bounds. They catch mistakes; the sandbox is the boundary. Nothing here touches the file system.
 */
#ifndef CELLGATE_SAFETY_RULES_H
#define CELLGATE_SAFETY_RULES_H

#include "record/record.h"

/* Absolute paths. */
struct bounds {
    const char *workspace;
    const char *ledger;
    const char *home;
    const char *folder;          /* where relative paths start; NULL when that is not known */
    const char *temporary;       /* besides /tmp; may be NULL */
    const char *settings;        /* cellgate's folder; may be NULL */
    const char *connection_file; /* may be NULL */
};

struct verdict {
    const char *rule;    /* NULL when the code may run, else a fixed name */
    char *advice;        /* what to change; the caller frees it */
    bool changes_folder; /* so that `folder` does not hold for later cells */
};

/* Judges the record's code and its user_expressions. */
struct verdict rules_judge(const struct bounds *bounds, const struct record *record);

#endif
