/* The display that ends a cell which wrote files, under `announce_files`. */
#ifndef CELLGATE_CAPTURE_ANNOUNCE_H
#define CELLGATE_CAPTURE_ANNOUNCE_H

#include "base/blob.h"
#include "record/generation.h"

/* The content of a display_data, or NULL when nothing was written. `environment` may be NULL. */
struct blob *announce_files(const struct record *record, const char *environment);

#endif
