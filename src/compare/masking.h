/*
 * Masking a file parts its bytes into those that are kept and those that are dropped: the times and
 * generated ids that its format has in known places. A format's code goes through the file once and
 * names what to drop. Whatever it does not name, or does not understand, is kept.
 */
#ifndef CELLGATE_COMPARE_MASKING_H
#define CELLGATE_COMPARE_MASKING_H

#include "base/buf.h"
#include "base/map.h"

#define WRITING_DATE "the date of writing"
#define GENERATED_IDS "generated ids"

/* A part of a binary file that a person can be pointed to. */
struct section {
    size_t start; /* in `kept` */
    char *name;
};

struct masking {
    const char *next; /* the first byte that is neither kept nor dropped yet */
    struct buf kept;
    struct buf places;  /* where in `kept` something was dropped */
    struct map dropped; /* a struct buf for each phrase that says what it was */
    struct section *sections;
    size_t section_count;
};

/* False for a format that has nothing to drop. masking_free follows either way. */
bool masking_apply(struct masking *masking, const char *name, const struct buf *file);
/* NULL when no section holds that offset of `kept`. */
const char *masking_section_at(const struct masking *masking, size_t offset);
void masking_free(struct masking *masking);

/* For the formats. Each first keeps what precedes `start`. */
void masking_keep(struct masking *masking, const char *start);
/* A NULL phrase is for sizes and offsets that merely follow from the rest. */
void masking_drop(struct masking *masking, const char *start, const char *end, const char *phrase);
/* Takes `name`. */
void masking_begin_section(struct masking *masking, const char *start, char *name);
/* Where `text` next is, or else `end`. */
const char *masking_find(const char *start, const char *end, const char *text);

/* The formats with files of their own. A NUL lies at `end`, as in any buf. */
void mask_pdf(struct masking *masking, const char *start, const char *end);
void mask_markup(struct masking *masking, const char *start, const char *end);
void mask_office_properties(struct masking *masking, const char *start, const char *end);

#endif
