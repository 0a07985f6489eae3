#include "runners/r/native/values.h"

#include <math.h>
#include <string.h>

#include "base/text.h"

/* R's strings cannot hold NUL. */
static SEXP string_from_bytes(const char *bytes, size_t size)
{
    struct buf text = {0};
    for (const char *nul; (nul = memchr(bytes, '\0', size)) != NULL; bytes = nul + 1) {
        buf_add(&text, bytes, (size_t)(nul - bytes));
        buf_puts(&text, REPLACEMENT_CHARACTER);
        size -= (size_t)(nul - bytes) + 1;
    }
    buf_add(&text, bytes, size);
    SEXP string = Rf_mkCharLenCE(buf_text(&text), (int)text.size, CE_UTF8);
    buf_free(&text);
    return string;
}

static SEXP list_from_array(json_t *array)
{
    SEXP list = Rf_protect(Rf_allocVector(VECSXP, (ptrdiff_t)json_array_size(array)));
    for (size_t i = 0; i < json_array_size(array); i++)
        SET_VECTOR_ELT(list, (ptrdiff_t)i, value_from_json(json_array_get(array, i)));
    Rf_unprotect(1);
    return list;
}

static SEXP list_from_object(json_t *object)
{
    SEXP list = Rf_protect(Rf_allocVector(VECSXP, (ptrdiff_t)json_object_size(object)));
    SEXP names = Rf_protect(Rf_allocVector(STRSXP, Rf_xlength(list)));
    ptrdiff_t position = 0;
    const char *key;
    json_t *member;
    json_object_foreach (object, key, member) {
        SET_STRING_ELT(names, position, string_from_bytes(key, strlen(key)));
        SET_VECTOR_ELT(list, position++, value_from_json(member));
    }
    Rf_setAttrib(list, R_NamesSymbol, names);
    Rf_unprotect(2);
    return list;
}

SEXP value_from_json(json_t *json)
{
    if (json_is_object(json))
        return list_from_object(json);
    if (json_is_array(json))
        return list_from_array(json);
    if (json_is_string(json))
        return Rf_ScalarString(
            string_from_bytes(json_string_value(json), json_string_length(json)));
    if (json_is_number(json))
        return Rf_ScalarReal(json_number_value(json));
    return json_is_boolean(json) ? Rf_ScalarLogical(json_is_true(json)) : R_NilValue;
}

static const char *utf8_of(SEXP string)
{
    return Rf_getCharCE(string) == CE_BYTES ? R_CHAR(string) : Rf_translateCharUTF8(string);
}

static void add_list(struct buf *out, SEXP list)
{
    SEXP names = Rf_getAttrib(list, R_NamesSymbol);
    bool is_object = names != R_NilValue;
    buf_putc(out, is_object ? '{' : '[');
    for (ptrdiff_t i = 0; i < Rf_xlength(list); i++) {
        if (i > 0)
            buf_putc(out, ',');
        if (is_object) {
            json_add_text(out, utf8_of(STRING_ELT(names, i)));
            buf_putc(out, ':');
        }
        value_add_json(out, VECTOR_ELT(list, i));
    }
    buf_putc(out, is_object ? '}' : ']');
}

static void add_string(struct buf *out, SEXP strings)
{
    const char *text = utf8_of(STRING_ELT(strings, 0));
    if (Rf_inherits(strings, "json"))
        text_add_utf8(out, text, strlen(text));
    else
        json_add_text(out, text);
}

void value_add_json(struct buf *out, SEXP value)
{
    int type = TYPEOF(value);
    if (type != VECSXP && Rf_xlength(value) == 0)
        type = NILSXP;
    if (type == VECSXP)
        add_list(out, value);
    else if (type == STRSXP)
        add_string(out, value);
    else if (type == LGLSXP)
        buf_puts(out, Rf_asLogical(value) == 1 ? "true" : "false");
    else if ((type == INTSXP || type == REALSXP) && isfinite(Rf_asReal(value)))
        /* Whole numbers only: %g would follow the user's LC_NUMERIC. */
        buf_printf(out, "%.0f", Rf_asReal(value));
    else
        buf_puts(out, "null");
}
