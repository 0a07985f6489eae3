/* host.save_artifact: a cell's word on where a file came from, tied to the bytes it had then. */
#ifndef CELLGATE_CAPTURE_RECEIPTS_H
#define CELLGATE_CAPTURE_RECEIPTS_H

#include "base/map.h"
#include "ledger/workspace.h"
#include "record/capture.h"

enum { RECEIPT_LIMIT = 512, RECEIPT_SOURCE_LIMIT = 65536 };

/* One cell's. Starts with only its first two members set. Everything here reads files. */
struct receipts {
    const struct workspace *workspace;
    const struct settings *settings;
    struct capture held; /* only its receipts */
    struct map states;   /* of struct version: each path as it was last declared */
};

/* Each returns NULL, or a sentence. `source` may be NULL. */
char *receipts_declare(struct receipts *receipts, const char *path, const char *source);
/* Adds them all to the capture if every file is still as declared, else none. Then forgets them. */
char *receipts_publish(struct receipts *receipts, struct capture *capture);
void receipts_clear(struct receipts *receipts);

#endif
