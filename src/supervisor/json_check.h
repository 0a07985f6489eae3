/*
 * Whether a frame's part may go to clients as it is. jansson cannot say: it refuses large integers
 * and lone surrogates, which are JSON, and would hold the loop while it built a 20 MB display.
 */
#ifndef CELLGATE_SUPERVISOR_JSON_CHECK_H
#define CELLGATE_SUPERVISOR_JSON_CHECK_H

#include <stdbool.h>

#include "base/blob.h"

/* These hold for one value of RFC 8259 in valid UTF-8, nested at most 2,048 deep. */
bool part_is_object(const struct blob *part);
bool part_is_array(const struct blob *part);

#endif
