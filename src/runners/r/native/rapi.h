/*
 * The few entry points of R that the runner uses. They are declared here and bound when R loads
 * the library, so one build serves every R from 4.1 on and needs no R to compile.
 */
#ifndef CELLGATE_RUNNERS_R_NATIVE_RAPI_H
#define CELLGATE_RUNNERS_R_NATIVE_RAPI_H

#include <stddef.h>
#include <stdio.h>

/* What R finds by name and calls through .Call. */
#define R_ENTRY __attribute__((visibility("default")))

typedef struct SEXPREC *SEXP;

enum r_type {
    NILSXP = 0,
    CLOSXP = 3,
    ENVSXP = 4,
    PROMSXP = 5,
    LANGSXP = 6,
    CHARSXP = 9,
    LGLSXP = 10,
    INTSXP = 13,
    REALSXP = 14,
    STRSXP = 16,
    VECSXP = 19,
    EXTPTRSXP = 22,
    RAWSXP = 24,
    S4SXP = 25
};
enum r_encoding { CE_UTF8 = 1, CE_BYTES = 3 };

extern SEXP R_NilValue, R_UnboundValue, R_MissingArg, R_GlobalEnv, R_BaseEnv, R_EmptyEnv;
extern SEXP R_NamesSymbol, R_ClassSymbol;

int TYPEOF(SEXP value);
ptrdiff_t Rf_xlength(SEXP value);
int Rf_inherits(SEXP value, const char *name);
SEXP Rf_getAttrib(SEXP value, SEXP name);
SEXP Rf_setAttrib(SEXP value, SEXP name, SEXP attribute);
SEXP Rf_protect(SEXP value);
void Rf_unprotect(int count);
void R_PreserveObject(SEXP value);

SEXP Rf_allocVector(unsigned type, ptrdiff_t length);
SEXP Rf_xlengthgets(SEXP vector, ptrdiff_t length);
SEXP VECTOR_ELT(SEXP list, ptrdiff_t position);
SEXP SET_VECTOR_ELT(SEXP list, ptrdiff_t position, SEXP value);
SEXP STRING_ELT(SEXP strings, ptrdiff_t position);
void SET_STRING_ELT(SEXP strings, ptrdiff_t position, SEXP string);
double *REAL(SEXP numbers);
SEXP Rf_ScalarLogical(int value);
SEXP Rf_ScalarReal(double value);
SEXP Rf_ScalarString(SEXP string);
int Rf_asLogical(SEXP value);
double Rf_asReal(SEXP value);

SEXP Rf_mkCharLenCE(const char *bytes, int size, int encoding);
SEXP Rf_mkChar(const char *text);
SEXP Rf_mkString(const char *text);
int Rf_getCharCE(SEXP string);
const char *R_CHAR(SEXP string);
const char *Rf_translateCharUTF8(SEXP string);

SEXP Rf_install(const char *name);
SEXP Rf_installTrChar(SEXP string);
SEXP R_lsInternal3(SEXP environment, int all, int sorted);
int R_BindingIsActive(SEXP symbol, SEXP environment);
SEXP R_ActiveBindingFunction(SEXP symbol, SEXP environment);
void R_MakeActiveBinding(SEXP symbol, SEXP function, SEXP environment);
int R_BindingIsLocked(SEXP symbol, SEXP environment);
void R_LockBinding(SEXP symbol, SEXP environment);
void R_unLockBinding(SEXP symbol, SEXP environment);
void Rf_defineVar(SEXP symbol, SEXP value, SEXP environment);
SEXP PRINTNAME(SEXP symbol);
int R_IsNamespaceEnv(SEXP environment);
int R_IsPackageEnv(SEXP environment);

/* Outside R's API, so null in an R that has withdrawn them. Only bindings.c uses these. */
#define R_OPTIONAL __attribute__((weak))
R_OPTIONAL SEXP Rf_findVarInFrame(SEXP environment, SEXP symbol);
R_OPTIONAL SEXP PRVALUE(SEXP promise);
/* What takes their place, and is null before R 4.6. */
enum r_binding { R_UNBOUND, R_VALUE, R_MISSING, R_DELAYED, R_FORCED, R_ACTIVE };
R_OPTIONAL enum r_binding R_GetBindingType(SEXP symbol, SEXP environment);
R_OPTIONAL SEXP R_getVar(SEXP symbol, SEXP environment, int inherits);
R_OPTIONAL SEXP R_DelayedBindingExpression(SEXP symbol, SEXP environment);
R_OPTIONAL SEXP R_DelayedBindingEnvironment(SEXP symbol, SEXP environment);
R_OPTIONAL SEXP R_ForcedBindingExpression(SEXP symbol, SEXP environment);
R_OPTIONAL void R_MakeDelayedBinding(SEXP symbol, SEXP expression, SEXP scope, SEXP environment);
R_OPTIONAL void R_MakeForcedBinding(SEXP symbol, SEXP expression, SEXP value, SEXP environment);

SEXP Rf_lang1(SEXP function);
SEXP Rf_lang2(SEXP function, SEXP argument);
SEXP Rf_eval(SEXP expression, SEXP environment);
int R_ToplevelExec(void (*run)(void *), void *context);
_Noreturn void Rf_error(const char *format, ...);
void R_CheckStack(void);

void *R_ExternalPtrAddr(SEXP pointer);
SEXP R_ExternalPtrTag(SEXP pointer);
SEXP R_ExternalPtrProtected(SEXP pointer);

/* Room for either kind of stream, whose members only R touches. */
struct r_stream {
    void *room[64];
};
enum { R_NATIVE_FORMAT = 2 };
typedef void r_transfer_fn(struct r_stream *stream, void *bytes, int size);
typedef SEXP r_hook_fn(SEXP value, SEXP context);
/* Only the text formats transfer single characters. */
void R_InitOutPStream(struct r_stream *stream, void *data, int format, int version,
                      void (*put_character)(void), r_transfer_fn *put, r_hook_fn *hook,
                      SEXP context);
void R_InitInPStream(struct r_stream *stream, void *data, int format, void (*get_character)(void),
                     r_transfer_fn *get, r_hook_fn *hook, SEXP context);
void R_Serialize(SEXP value, struct r_stream *stream);
SEXP R_Unserialize(struct r_stream *stream);

extern volatile int R_interrupts_pending;
void R_CheckUserInterrupt(void);

extern FILE *R_Outputfile, *R_Consolefile;
extern void (*ptr_R_WriteConsole)(const char *text, int size);
extern void (*ptr_R_WriteConsoleEx)(const char *text, int size, int is_error);
extern int (*ptr_R_ReadConsole)(const char *prompt, unsigned char *line, int room, int remember);

#endif
