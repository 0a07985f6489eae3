/* Frames as R values, so that a plain cell loads no package. Users' data goes through jsonlite. */
#ifndef CELLGATE_RUNNERS_R_NATIVE_VALUES_H
#define CELLGATE_RUNNERS_R_NATIVE_VALUES_H

#include "base/json.h"
#include "runners/r/native/rapi.h"

/* Objects and arrays become lists, with and without names. The result is not protected. */
SEXP value_from_json(json_t *json);
/*
 * A list with names is an object and one without is an array. Of an atomic vector only the first
 * element counts. A string of class "json" is written as it is.
 */
void value_add_json(struct buf *out, SEXP value);

#endif
