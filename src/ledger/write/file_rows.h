/* What file_tables.c shares with late_files.c. */
#ifndef CELLGATE_LEDGER_WRITE_FILE_ROWS_H
#define CELLGATE_LEDGER_WRITE_FILE_ROWS_H

#include "ledger/read/files.h"

struct writing {
    struct ledger *ledger;
    const struct capture *capture;
    double time;
    int64_t row;
    /* The rows that its inputs were just given. Changes come in the same order, where they meet. */
    int64_t *input_rows;
    size_t next_input;
};

/* The row of a state that the capture met and did not make. */
int64_t found_version(const struct writing *writing, const char *path,
                      const struct version *version, bool is_lost);
/* The row of the state that it left, where `old` is the one before. */
int64_t written_version(const struct writing *writing, const struct file_change *change,
                        int64_t old);

void file_tables_extend(struct ledger *ledger, int64_t cell, const struct capture *capture,
                        double time);

#endif
