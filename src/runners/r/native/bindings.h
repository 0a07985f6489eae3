#ifndef CELLGATE_RUNNERS_R_NATIVE_BINDINGS_H
#define CELLGATE_RUNNERS_R_NATIVE_BINDINGS_H

#include "runners/r/native/rapi.h"

/* What a promise gave once it was forced. R_UnboundValue for anything else. */
SEXP binding_promised_value(SEXP environment, SEXP symbol);

#endif
