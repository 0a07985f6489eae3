/* Reads and moves variables for snapshots, and forces no promise and calls no active binding. */
#include "runners/r/native/bindings.h"

#include <stdbool.h>

R_ENTRY SEXP cellgate_settled_value(SEXP name, SEXP environment);
R_ENTRY SEXP cellgate_copy_bindings(SEXP names, SEXP from, SEXP to);
R_ENTRY SEXP cellgate_replace_marked(SEXP environments, SEXP attribute, SEXP function);

static SEXP held(SEXP environment, SEXP symbol)
{
    return R_BindingIsActive(symbol, environment) ? R_UnboundValue
                                                  : Rf_findVarInFrame(environment, symbol);
}

SEXP binding_promised_value(SEXP environment, SEXP symbol)
{
    SEXP value = held(environment, symbol);
    return TYPEOF(value) == PROMSXP && PRVALUE != NULL ? PRVALUE(value) : R_UnboundValue;
}

static SEXP settled_value(SEXP environment, SEXP symbol)
{
    SEXP value = held(environment, symbol);
    return TYPEOF(value) == PROMSXP ? binding_promised_value(environment, symbol) : value;
}

/* Of an existing variable. NULL when reading it would run code. */
SEXP cellgate_settled_value(SEXP name, SEXP environment)
{
    SEXP value = settled_value(environment, Rf_installTrChar(STRING_ELT(name, 0)));
    return value == R_UnboundValue || value == R_MissingArg ? R_NilValue : value;
}

/* The names exist in `from`, and not in `to`. */
SEXP cellgate_copy_bindings(SEXP names, SEXP from, SEXP to)
{
    for (ptrdiff_t i = 0; i < Rf_xlength(names); i++) {
        SEXP symbol = Rf_installTrChar(STRING_ELT(names, i));
        if (R_BindingIsActive(symbol, from))
            R_MakeActiveBinding(symbol, R_ActiveBindingFunction(symbol, from), to);
        else
            Rf_defineVar(symbol, Rf_findVarInFrame(from, symbol), to);
        if (R_BindingIsLocked(symbol, from))
            R_LockBinding(symbol, to);
    }
    return to;
}

static SEXP call_with(SEXP function, SEXP value)
{
    SEXP result = Rf_eval(Rf_protect(Rf_lang2(function, value)), R_BaseEnv);
    Rf_unprotect(1);
    return result;
}

static SEXP replace_in(SEXP value, SEXP mark, SEXP function);

static void replace_in_slots(SEXP object, SEXP mark, SEXP function)
{
    SEXP slots = Rf_protect(call_with(Rf_install("attributes"), object));
    for (ptrdiff_t i = 0; i < Rf_xlength(slots); i++) {
        SEXP symbol = Rf_installTrChar(STRING_ELT(Rf_getAttrib(slots, R_NamesSymbol), i));
        SEXP replacement = replace_in(VECTOR_ELT(slots, i), mark, function);
        if (replacement != VECTOR_ELT(slots, i))
            Rf_setAttrib(object, symbol, replacement);
    }
    Rf_unprotect(1);
}

static SEXP replace_in(SEXP value, SEXP mark, SEXP function)
{
    R_CheckStack();
    if (TYPEOF(value) == S4SXP)
        replace_in_slots(value, mark, function);
    if (TYPEOF(value) != VECSXP)
        return value;
    for (ptrdiff_t i = 0; i < Rf_xlength(value); i++) {
        SEXP replacement = replace_in(VECTOR_ELT(value, i), mark, function);
        if (replacement != VECTOR_ELT(value, i))
            SET_VECTOR_ELT(value, i, replacement);
    }
    return TYPEOF(Rf_getAttrib(value, mark)) == EXTPTRSXP ? call_with(function, value) : value;
}

static void rebind(SEXP environment, SEXP symbol, SEXP value)
{
    bool is_locked = R_BindingIsLocked(symbol, environment);
    R_unLockBinding(symbol, environment);
    Rf_defineVar(symbol, value, environment);
    if (is_locked)
        R_LockBinding(symbol, environment);
}

/*
 * Finds each list that has a pointer as that attribute, in those environments and their lists and
 * slots, and puts what the function makes of it in its place.
 */
SEXP cellgate_replace_marked(SEXP environments, SEXP attribute, SEXP function)
{
    SEXP mark = Rf_installTrChar(STRING_ELT(attribute, 0));
    for (ptrdiff_t i = 0; i < Rf_xlength(environments); i++) {
        SEXP environment = VECTOR_ELT(environments, i);
        SEXP names = Rf_protect(R_lsInternal3(environment, true, false));
        for (ptrdiff_t j = 0; j < Rf_xlength(names); j++) {
            SEXP symbol = Rf_installTrChar(STRING_ELT(names, j));
            SEXP value = settled_value(environment, symbol);
            SEXP replacement = Rf_protect(replace_in(value, mark, function));
            if (replacement != value)
                rebind(environment, symbol, replacement);
            Rf_unprotect(1);
        }
        Rf_unprotect(1);
    }
    return R_NilValue;
}
