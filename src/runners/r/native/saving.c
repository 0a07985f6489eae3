/* Runs R's serialiser for snapshots: to survey a value, to send it, or to compare it. */
#include <stdint.h>
#include <stdio.h>
#include <string.h>

#define XXH_INLINE_ALL
#include <xxhash.h>

#include "base/array.h"
#include "base/map.h"
#include "runners/r/native/bindings.h"
#include "runners/r/native/pieces.h"
#include "runners/r/native/values.h"
#include "runners/saver/saver.h"

R_ENTRY SEXP cellgate_fork_saver(void);
R_ENTRY SEXP cellgate_finish_saver(void);
R_ENTRY SEXP cellgate_saver_turn_to(SEXP name);
R_ENTRY SEXP cellgate_saver_tell(SEXP frame, SEXP has_answer);
R_ENTRY SEXP cellgate_name_members(SEXP namespaces, SEXP own);
R_ENTRY SEXP cellgate_survey(SEXP value, SEXP limit);
R_ENTRY SEXP cellgate_send_value(SEXP value);
R_ENTRY SEXP cellgate_digest(SEXP value);

enum { FORMAT_VERSION = 3, KEY_SIZE = 40, WRITES_PER_NOTE = 1 << 12 };

/* An environment that a package came with. It is saved by its name, and so stays that one. */
struct member {
    char package[64];
    SEXP symbol;
};

/* An environment or a pointer is all that R's values can share. */
enum reference { ENVIRONMENT, TABLE, POINTER, REFERENCE_KINDS };

static bool is_saver;
static struct map members; /* by address */
static XXH3_state_t hash;

/* The serialiser's run. It is not on the stack, since an error of R's jumps out of it. */
static struct {
    void (*take)(const char *bytes, size_t size);
    double size;
    double limit;
    unsigned writes;
    struct map met; /* by address */
    SEXP *references[REFERENCE_KINDS];
    size_t counts[REFERENCE_KINDS];
} run;

/* True in the saver's worker. */
SEXP cellgate_fork_saver(void)
{
    is_saver = saver_fork(saver_take_socket());
    return Rf_ScalarLogical(is_saver);
}

SEXP cellgate_finish_saver(void)
{
    saver_finish();
}

SEXP cellgate_saver_turn_to(SEXP name)
{
    const char *offence = saver_turn_to(R_CHAR(STRING_ELT(name, 0)));
    return offence ? Rf_mkString(offence) : R_NilValue;
}

SEXP cellgate_saver_tell(SEXP frame, SEXP has_answer)
{
    struct buf line = {0};
    json_t *answer = NULL;
    value_add_json(&line, frame);
    if (Rf_asLogical(has_answer))
        answer = json_parse_text(saver_ask(buf_text(&line)));
    else
        saver_tell(buf_text(&line));
    buf_free(&line);
    SEXP value = value_from_json(answer);
    json_decref(answer);
    return value;
}

static const char *key_of(SEXP value)
{
    static char key[KEY_SIZE];
    snprintf(key, sizeof key, "%p", (void *)value);
    return key;
}

static void add_member(SEXP value, const char *package, SEXP symbol)
{
    struct member *member = NULL;
    if (TYPEOF(value) != ENVSXP || strlen(package) >= sizeof member->package)
        return;
    member = map_get(&members, key_of(value), sizeof *member);
    snprintf(member->package, sizeof member->package, "%s", package);
    member->symbol = symbol;
}

/* Both are lists with names. What is `own` is the runner's, and goes by an empty package. */
SEXP cellgate_name_members(SEXP namespaces, SEXP own)
{
    map_free(&members);
    for (ptrdiff_t i = 0; i < Rf_xlength(own); i++)
        add_member(VECTOR_ELT(own, i), "",
                   Rf_installTrChar(STRING_ELT(Rf_getAttrib(own, R_NamesSymbol), i)));
    for (ptrdiff_t i = 0; i < Rf_xlength(namespaces); i++) {
        const char *package = R_CHAR(STRING_ELT(Rf_getAttrib(namespaces, R_NamesSymbol), i));
        SEXP names = Rf_protect(R_lsInternal3(VECTOR_ELT(namespaces, i), true, false));
        for (ptrdiff_t j = 0; j < Rf_xlength(names); j++) {
            SEXP symbol = Rf_installTrChar(STRING_ELT(names, j));
            add_member(binding_promised_value(VECTOR_ELT(namespaces, i), symbol), package, symbol);
        }
        Rf_unprotect(1);
    }
    return R_NilValue;
}

static void add_reference(enum reference kind, SEXP value)
{
    ARRAY_ADD(run.references[kind], run.counts[kind], value);
}

static void note_reference(SEXP value)
{
    if (!map_add(&run.met, key_of(value)))
        return;
    if (TYPEOF(value) != EXTPTRSXP) {
        add_reference(TYPEOF(value) == ENVSXP ? ENVIRONMENT : POINTER, value);
        return;
    }
    const void *address = R_ExternalPtrAddr(value);
    SEXP inner = R_ExternalPtrProtected(value);
    if (address != NULL && address != R_NilValue) {
        add_reference(POINTER, value);
    } else if (TYPEOF(inner) == EXTPTRSXP && TYPEOF(R_ExternalPtrTag(value)) == STRSXP) {
        /* A data.table's mark, which holds its column names and a pointer to the table itself. */
        add_reference(TABLE, value);
        map_add(&run.met, key_of(inner));
    }
}

static SEXP name_reference(SEXP value, SEXP unused)
{
    const struct member *member = map_find(&members, key_of(value));
    if (member == NULL) {
        note_reference(value);
        return R_NilValue;
    }
    SEXP name = Rf_protect(Rf_allocVector(STRSXP, 2));
    SET_STRING_ELT(name, 0, Rf_mkChar(member->package));
    SET_STRING_ELT(name, 1, PRINTNAME(member->symbol));
    Rf_unprotect(1);
    return name;
}

static void write_bytes(struct r_stream *stream, void *bytes, int size)
{
    run.size += size;
    if (run.limit > 0 && run.size > run.limit)
        Rf_error("it is larger than snapshot_limit");
    if (is_saver && ++run.writes % WRITES_PER_NOTE == 0)
        saver_note_progress();
    if (run.take != NULL)
        run.take(bytes, (size_t)size);
}

static void serialise(SEXP value, void (*take)(const char *, size_t), double limit)
{
    run.take = take;
    run.size = 0;
    run.limit = limit;
    map_free(&run.met);
    memset(run.counts, 0, sizeof run.counts);
    struct r_stream stream;
    R_InitOutPStream(&stream, NULL, R_NATIVE_FORMAT, FORMAT_VERSION, NULL, write_bytes,
                     name_reference, R_NilValue);
    R_Serialize(value, &stream);
}

/* Its environments, the marks of its data.tables, its live pointers, and its size. */
SEXP cellgate_survey(SEXP value, SEXP limit)
{
    serialise(value, NULL, Rf_asReal(limit));
    SEXP found = Rf_protect(Rf_allocVector(VECSXP, REFERENCE_KINDS + 1));
    for (enum reference kind = 0; kind < REFERENCE_KINDS; kind++) {
        SET_VECTOR_ELT(found, kind, Rf_allocVector(VECSXP, (ptrdiff_t)run.counts[kind]));
        for (size_t i = 0; i < run.counts[kind]; i++)
            SET_VECTOR_ELT(VECTOR_ELT(found, kind), (ptrdiff_t)i, run.references[kind][i]);
    }
    SET_VECTOR_ELT(found, REFERENCE_KINDS, Rf_ScalarReal(run.size));
    Rf_unprotect(1);
    return found;
}

/* Returns its size. */
SEXP cellgate_send_value(SEXP value)
{
    pieces_begin();
    serialise(value, pieces_add, 0);
    pieces_end();
    return Rf_ScalarReal(run.size);
}

static void add_to_hash(const char *bytes, size_t size)
{
    XXH3_128bits_update(&hash, bytes, size);
}

SEXP cellgate_digest(SEXP value)
{
    XXH3_128bits_reset(&hash);
    serialise(value, add_to_hash, 0);
    XXH128_hash_t digest = XXH3_128bits_digest(&hash);
    char text[KEY_SIZE];
    snprintf(text, sizeof text, "%llx %llx", (unsigned long long)digest.high64,
             (unsigned long long)digest.low64);
    return Rf_mkString(text);
}
