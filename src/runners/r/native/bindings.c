/* Reads and moves variables for snapshots, and forces no promise and calls no active binding. */
#include "runners/r/native/bindings.h"

#include <stdbool.h>

R_ENTRY SEXP cellgate_settled_value(SEXP name, SEXP environment);
R_ENTRY SEXP cellgate_copy_bindings(SEXP names, SEXP from, SEXP to);
R_ENTRY SEXP cellgate_replace_marked(SEXP environments, SEXP attribute, SEXP function);

SEXP binding_identity(SEXP environment, SEXP symbol)
{
    if (R_GetBindingType == NULL)
        return R_BindingIsActive(symbol, environment) ? R_UnboundValue
                                                      : Rf_findVarInFrame(environment, symbol);
    switch (R_GetBindingType(symbol, environment)) {
    case R_VALUE:
        return R_getVar(symbol, environment, false);
    case R_DELAYED:
        return R_DelayedBindingExpression(symbol, environment);
    case R_FORCED:
        return R_ForcedBindingExpression(symbol, environment);
    default:
        return R_UnboundValue;
    }
}

SEXP binding_plain_value(SEXP environment, SEXP symbol)
{
    if (R_GetBindingType != NULL && R_GetBindingType(symbol, environment) != R_VALUE)
        return R_UnboundValue;
    SEXP value = binding_identity(environment, symbol);
    return TYPEOF(value) == PROMSXP ? R_UnboundValue : value;
}

SEXP binding_promised_value(SEXP environment, SEXP symbol)
{
    if (R_GetBindingType != NULL)
        return R_GetBindingType(symbol, environment) == R_FORCED
                   ? R_getVar(symbol, environment, false)
                   : R_UnboundValue;
    SEXP value = binding_identity(environment, symbol);
    return TYPEOF(value) == PROMSXP && PRVALUE != NULL ? PRVALUE(value) : R_UnboundValue;
}

static SEXP settled_value(SEXP environment, SEXP symbol)
{
    SEXP value = binding_plain_value(environment, symbol);
    return value == R_UnboundValue ? binding_promised_value(environment, symbol) : value;
}

static void copy_binding(SEXP symbol, SEXP from, SEXP to)
{
    enum r_binding kind = R_GetBindingType ? R_GetBindingType(symbol, from) : R_VALUE;
    SEXP held = binding_identity(from, symbol);
    if (R_BindingIsActive(symbol, from))
        R_MakeActiveBinding(symbol, R_ActiveBindingFunction(symbol, from), to);
    else if (kind == R_DELAYED)
        R_MakeDelayedBinding(symbol, held, R_DelayedBindingEnvironment(symbol, from), to);
    else if (kind == R_FORCED)
        R_MakeForcedBinding(symbol, held, binding_promised_value(from, symbol), to);
    else
        Rf_defineVar(symbol, kind == R_MISSING ? R_MissingArg : held, to);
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
        copy_binding(symbol, from, to);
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
