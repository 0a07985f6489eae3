/*
 * Looks at global variables for dataflow. R code cannot do so without forcing promises, calling
 * active bindings, or taking a reference that makes the next change of a large vector copy it.
 */
#include <stdbool.h>
#include <stdint.h>

#include "runners/r/native/bindings.h"

R_ENTRY SEXP cellgate_address(SEXP value);
R_ENTRY SEXP cellgate_global_addresses(void);
R_ENTRY SEXP cellgate_global_contents(SEXP name);
R_ENTRY SEXP cellgate_globals_holding(SEXP names, SEXP objects);

/* Large objects are never walked whole. */
enum { MOST_VISITS = 4096, MOST_FOUND = 512, MOST_ELEMENTS = 256, DEEPEST = 5 };

struct search {
    SEXP found;
    ptrdiff_t count;
    int visits;
};

static double address_of(SEXP value)
{
    return (double)(uintptr_t)value;
}

SEXP cellgate_address(SEXP value)
{
    return Rf_ScalarReal(address_of(value));
}

/* R_UnboundValue when there is none, or when reading it would run code. */
static SEXP binding(SEXP environment, SEXP name)
{
    return binding_plain_value(environment, Rf_installTrChar(name));
}

/* By name. A different address later proves that the name was bound anew. */
SEXP cellgate_global_addresses(void)
{
    SEXP names = Rf_protect(R_lsInternal3(R_GlobalEnv, true, false));
    SEXP addresses = Rf_protect(Rf_allocVector(REALSXP, Rf_xlength(names)));
    for (ptrdiff_t i = 0; i < Rf_xlength(names); i++)
        REAL(addresses)
    [i] = address_of(binding_identity(R_GlobalEnv, Rf_installTrChar(STRING_ELT(names, i))));
    Rf_setAttrib(addresses, R_NamesSymbol, names);
    Rf_unprotect(2);
    return addresses;
}

static bool belongs_to_session(SEXP environment)
{
    return environment == R_GlobalEnv || environment == R_BaseEnv || environment == R_EmptyEnv ||
           R_IsNamespaceEnv(environment) || R_IsPackageEnv(environment);
}

static bool was_found(const struct search *search, SEXP value)
{
    for (ptrdiff_t i = 0; i < search->count; i++) {
        if (VECTOR_ELT(search->found, i) == value)
            return true;
    }
    return false;
}

/* False when it was found before, or there is no more room. */
static bool note(struct search *search, SEXP value)
{
    if (search->count == MOST_FOUND || was_found(search, value))
        return false;
    SET_VECTOR_ELT(search->found, search->count++, value);
    return true;
}

static void visit(struct search *search, SEXP value, int depth);

static void visit_environment(struct search *search, SEXP environment, int depth)
{
    if (belongs_to_session(environment) || !note(search, environment))
        return;
    SEXP names = Rf_protect(R_lsInternal3(environment, true, false));
    for (ptrdiff_t i = 0; i < Rf_xlength(names) && i < MOST_ELEMENTS; i++)
        visit(search, binding(environment, STRING_ELT(names, i)), depth + 1);
    Rf_unprotect(1);
}

static void visit_function(struct search *search, SEXP function, int depth)
{
    SEXP call = Rf_protect(Rf_lang2(Rf_install("environment"), function));
    SEXP enclosure = Rf_eval(call, R_BaseEnv);
    Rf_unprotect(1);
    if (!R_IsNamespaceEnv(enclosure) && note(search, function))
        visit(search, enclosure, depth);
}

static void visit(struct search *search, SEXP value, int depth)
{
    if (depth > DEEPEST || ++search->visits > MOST_VISITS)
        return;
    int type = TYPEOF(value);
    if (type == ENVSXP) {
        visit_environment(search, value, depth);
    } else if (type == CLOSXP) {
        visit_function(search, value, depth);
    } else if (type == LANGSXP || type == EXTPTRSXP || Rf_inherits(value, "data.table")) {
        note(search, value);
    } else if (type == VECSXP) {
        for (ptrdiff_t i = 0; i < Rf_xlength(value) && i < MOST_ELEMENTS; i++)
            visit(search, VECTOR_ELT(value, i), depth + 1);
    } else if (type == S4SXP) {
        /* Where reference classes, database handles and S7 plots keep theirs. */
        static const char *const slots[] = {".xData", "ptr", "conn_ref", "mapping", "layers"};
        for (size_t i = 0; i < sizeof slots / sizeof slots[0]; i++)
            visit(search, Rf_getAttrib(value, Rf_install(slots[i])), depth + 1);
    }
}

/*
 * For an existing global: its class attribute, then the functions, calls, environments, pointers
 * and data tables that it is or holds. NULL for a promise or an active binding.
 */
SEXP cellgate_global_contents(SEXP name)
{
    SEXP value = binding(R_GlobalEnv, STRING_ELT(name, 0));
    if (value == R_UnboundValue)
        return R_NilValue;
    struct search search = {.found = Rf_protect(Rf_allocVector(VECSXP, MOST_FOUND)), .count = 1};
    SET_VECTOR_ELT(search.found, 0, Rf_getAttrib(value, R_ClassSymbol));
    visit(&search, value, 0);
    SEXP contents = Rf_xlengthgets(search.found, search.count);
    Rf_unprotect(1);
    return contents;
}

/* Those of the existing globals `names` that are or hold one of `objects`. */
SEXP cellgate_globals_holding(SEXP names, SEXP objects)
{
    SEXP found = Rf_protect(Rf_allocVector(VECSXP, MOST_FOUND));
    SEXP holders = Rf_protect(Rf_allocVector(STRSXP, Rf_xlength(names)));
    ptrdiff_t count = 0;
    for (ptrdiff_t i = 0; i < Rf_xlength(names); i++) {
        struct search search = {.found = found};
        visit(&search, binding(R_GlobalEnv, STRING_ELT(names, i)), 0);
        bool holds = false;
        for (ptrdiff_t j = 0; j < Rf_xlength(objects) && !holds; j++)
            holds = was_found(&search, VECTOR_ELT(objects, j));
        if (holds)
            SET_STRING_ELT(holders, count++, STRING_ELT(names, i));
    }
    holders = Rf_xlengthgets(holders, count);
    Rf_unprotect(2);
    return holders;
}
