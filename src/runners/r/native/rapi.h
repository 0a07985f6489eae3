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
    LGLSXP = 10,
    INTSXP = 13,
    REALSXP = 14,
    STRSXP = 16,
    VECSXP = 19,
    EXTPTRSXP = 22,
    S4SXP = 25
};
enum r_encoding { CE_UTF8 = 1, CE_BYTES = 3 };

extern SEXP R_NilValue, R_UnboundValue, R_GlobalEnv, R_BaseEnv, R_EmptyEnv;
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
int Rf_getCharCE(SEXP string);
const char *R_CHAR(SEXP string);
const char *Rf_translateCharUTF8(SEXP string);

SEXP Rf_install(const char *name);
SEXP Rf_installTrChar(SEXP string);
SEXP R_lsInternal3(SEXP environment, int all, int sorted);
SEXP Rf_findVarInFrame(SEXP environment, SEXP symbol);
int R_BindingIsActive(SEXP symbol, SEXP environment);
int R_IsNamespaceEnv(SEXP environment);
int R_IsPackageEnv(SEXP environment);

SEXP Rf_lang1(SEXP function);
SEXP Rf_lang2(SEXP function, SEXP argument);
SEXP Rf_eval(SEXP expression, SEXP environment);
int R_ToplevelExec(void (*run)(void *), void *context);

extern volatile int R_interrupts_pending;
void R_CheckUserInterrupt(void);

extern FILE *R_Outputfile, *R_Consolefile;
extern void (*ptr_R_WriteConsole)(const char *text, int size);
extern void (*ptr_R_WriteConsoleEx)(const char *text, int size, int is_error);
extern int (*ptr_R_ReadConsole)(const char *prompt, unsigned char *line, int room, int remember);

#endif
