/* The fixed words for each way that an attempt can end badly. */
#include "record/record.h"

#define VARIABLES_KEPT " Variables are intact."
#define NO_CODE_RAN " None of its code ran."

static const struct {
    const char *code;
    const char *sentence;
} endings[STATE_COUNT] = {
    [STATE_FAILED] = {"cell_failed", "The cell's code raised an error."},
    [STATE_INTERRUPTED] = {"cell_interrupted", "The cell was interrupted."},
    [STATE_CANCELLED] = {"cell_cancelled", "The cell was cancelled."},
    [STATE_TIMED_OUT] = {"cell_timeout", "The cell ran past its time limit."},
    [STATE_MEMORY_EXCEEDED] = {"cell_memory_exceeded", "The cell used more than its memory limit."},
    [STATE_WORKER_DIED] = {"kernel_execution_failed", "The runner died before the cell ended."},
    [STATE_SAFETY_REFUSED] = {"safety_refused", "A safety check refused the cell." NO_CODE_RAN},
    [STATE_NETWORK_REFUSED] = {"network_refused",
                               "The kernel's network is not what the cell demands." NO_CODE_RAN},
    [STATE_RUNTIME_UNAVAILABLE] = {"runtime_unavailable",
                                   "The cell's runtime is unavailable." NO_CODE_RAN},
    [STATE_PREPARE_FAILED] = {"attempt_failed", "The cell's runner did not start." NO_CODE_RAN},
    [STATE_PROJECTION_FAILED] = {"attempt_failed",
                                 "The cell could not be announced to clients." NO_CODE_RAN},
    [STATE_CAPTURE_FAILED] = {"attempt_failed", "The cell's evidence could not be captured."},
    [STATE_RECORD_FAILED] = {"attempt_failed", "The ledger could not be written."},
    [STATE_ABANDONED] = {"attempt_abandoned", "The kernel ended before the cell did."},
};

static const char *aftermath(const struct record *record)
{
    switch (record->reset) {
    case RESET_DONE:
        return " The runner was reset, and its variables are gone.";
    case RESET_UNAVAILABLE:
        return " The runner was stopped and its variables are gone. Its replacement did not "
               "start; the next cell will try again.";
    case RESET_NOT_RESET:
        return " The runner could not be shown to have stopped, so the work may still be running.";
    default:
        break;
    }
    bool stopped_gently = record->state == STATE_INTERRUPTED || record->state == STATE_TIMED_OUT ||
                          record->state == STATE_MEMORY_EXCEEDED;
    bool either_way = stopped_gently || record->state == STATE_WORKER_DIED ||
                      record->state == STATE_CAPTURE_FAILED || record->state == STATE_RECORD_FAILED;
    if (either_way && !record->executed)
        return NO_CODE_RAN;
    return stopped_gently ? VARIABLES_KEPT : "";
}

void record_set_state(struct record *record, enum state state)
{
    struct record_error *error = &record->error;
    bool bad = endings[state].code != NULL;
    record->state = state;
    replace_string(&error->kind, bad ? xstrdup(state_names[state]) : NULL);
    replace_string(&error->code, xstrdup(endings[state].code));
    replace_string(&error->sentence,
                   bad ? xasprintf("%s%s", endings[state].sentence, aftermath(record)) : NULL);
    if (bad && error->request_id[0] == '\0')
        id_short('r', error->request_id);
}
