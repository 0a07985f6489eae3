/* The image in a display, as a file in the store. */
#ifndef CELLGATE_CAPTURE_FIGURE_H
#define CELLGATE_CAPTURE_FIGURE_H

#include "base/blob.h"
#include "store/files.h"

/* `content` is a display's. Returns the file's path in the ledger's spelling, or NULL. */
char *figure_store(struct store *store, const struct blob *content);

#endif
