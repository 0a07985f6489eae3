/*
 * The folder of the workspace in which jobs leave their reports, so that no other host opens the
 * ledger. A report is named TIME.CELL.ID, and appears whole. The bytes that its job saved are in a
 * store of their own, NAME.store, which that job has let go of by then. An empty report says that
 * a process of the cell went on untraced.
 */
#ifndef CELLGATE_VERSIONS_INBOX_H
#define CELLGATE_VERSIONS_INBOX_H

#include "ledger/ledger.h"
#include "record/job_report.h"
#include "store/stream.h"

/* For a job. False leaves the cause in errno. */

bool inbox_make(const char *root);
/* A fresh name for the folder of a store. */
char *inbox_draft(const char *root);
/* Sets the report's time. `draft` goes with it, if it was made. */
bool inbox_post(const char *root, struct job_report *report, const char *draft);

/* For the ledger's machine. Each brings the bytes of a report into the ledger's store. */

bool inbox_has_reports(const char *root);
/* A running cell's reports, oldest first. They stay until the ledger has their names. */
typedef void inbox_visit_fn(void *context, const struct capture *capture);
void inbox_each_of(struct store *store, const char *cell_id, inbox_visit_fn *visit, void *context);
/* Enters and removes those of the ledger's other cells. What fails is left for the next time. */
void inbox_collect(struct ledger *ledger, const struct settings *settings);

#endif
