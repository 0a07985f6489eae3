#ifndef CELLGATE_RUNNERS_R_NATIVE_BINDINGS_H
#define CELLGATE_RUNNERS_R_NATIVE_BINDINGS_H

#include "runners/r/native/rapi.h"

/* What a promise gave once it was forced. R_UnboundValue for anything else. */
SEXP binding_promised_value(SEXP environment, SEXP symbol);
/* R_UnboundValue for a promise or an active binding. */
SEXP binding_plain_value(SEXP environment, SEXP symbol);
/* Something that stays the same until the name is bound anew, also when a promise is forced. */
SEXP binding_identity(SEXP environment, SEXP symbol);

#endif
