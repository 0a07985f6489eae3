/* What a cell, or the time between two cells, did to files. */
#ifndef CELLGATE_RECORD_CAPTURE_H
#define CELLGATE_RECORD_CAPTURE_H

#include <stdbool.h>

#include "base/buf.h"
#include "base/strv.h"

enum evidence { EVIDENCE_NONE, EVIDENCE_PARTIAL, EVIDENCE_COMPLETE, EVIDENCE_COUNT };
extern const char *const evidence_names[EVIDENCE_COUNT];

/* Starts as {0}: no evidence. */
struct capture {
    enum evidence evidence;
    /* Raw bytes, relative to the workspace when inside it and absolute otherwise. */
    struct strv read;
    struct strv written;
    struct strv deleted;
    struct strv figures;
    bool started_process;
    bool sent_on_socket;
};

/* Whether the cell read, wrote or deleted any file that counts. */
bool capture_touched_files(const struct capture *capture);
/* Adds the capture's members of the cell record, with at most `limit` paths of each kind. */
void capture_add_json(struct buf *out, const struct capture *capture, size_t limit);
void capture_free(struct capture *capture);

#endif
