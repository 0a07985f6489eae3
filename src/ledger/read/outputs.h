/* Reading a cell's output back: as it arrived, or as a notebook ends up showing it. */
#ifndef CELLGATE_LEDGER_READ_OUTPUTS_H
#define CELLGATE_LEDGER_READ_OUTPUTS_H

#include "ledger/ledger.h"

enum output_kind {
    OUTPUT_STDOUT,
    OUTPUT_STDERR,
    OUTPUT_GAP, /* a sentence in place of output that was not kept */
    OUTPUT_DISPLAY,
    OUTPUT_UPDATE,
    OUTPUT_RESULT,
    OUTPUT_ERROR,
    OUTPUT_CLEAR,
    OUTPUT_KIND_COUNT
};
extern const char *const output_kind_names[OUTPUT_KIND_COUNT];

#define OUTPUT_UNREADABLE "[cellgate: an output here is not a JSON object]\n"

struct output {
    enum output_kind kind;
    /* Up to OUTPUT_GAP a piece of text; else an iopub content as sent, which may be anything. */
    struct buf content;
};

enum output_source { OUTPUT_OF_CELL, OUTPUT_AFTER_CELL };

/* Visits each output in order. No lock is held during a visit. */
typedef void output_fn(void *context, const struct output *output);
void ledger_each_output(struct ledger *ledger, int64_t cell, enum output_source source,
                        output_fn *visit, void *context);

/*
 * Visits what a notebook shows in the end: clear_output and the session's display updates applied,
 * and runs of one stream joined. Each is a valid nbformat 4 output object on one line, whatever
 * was stored, with numbers as they were sent.
 */
typedef void notebook_output_fn(void *context, const struct buf *json);
void ledger_each_notebook_output(struct ledger *ledger, int64_t cell, notebook_output_fn *visit,
                                 void *context);

#endif
