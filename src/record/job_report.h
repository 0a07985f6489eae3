/*
 * What a job did for one cell in one stretch of time, as a file.
 *
 * The file is a run of fields, each its size in decimal, a colon, its bytes and a newline, so paths
 * need no escaping. A word begins each item and says which fields follow; the last word is "end".
 */
#ifndef CELLGATE_RECORD_JOB_REPORT_H
#define CELLGATE_RECORD_JOB_REPORT_H

#include "record/capture.h"

/* A `cellgate run` that no cell started, and so is a cell itself. */
struct job_command {
    char *line; /* NULL for any other job */
    char *folder;
    char *host;
    char *boot; /* this and the next three are as for a session's owner */
    int64_t pid_space;
    int64_t pid;
    int64_t pid_start;
    int64_t started_us;
    int64_t status; /* as wait gives it; -1 while it runs */
    int64_t cpu_us;
    int64_t peak_rss_kb;
};

/* Starts as {0}. */
struct job_report {
    char cell_id[SHORT_ID_SIZE]; /* these two are in its name, and not in the file */
    int64_t time_us;
    struct capture capture;
    struct job_command command;
};

void job_report_write(const struct job_report *report, struct buf *out);
/* Another host wrote the bytes, so all is checked. False leaves the capture and command empty. */
bool job_report_parse(const char *bytes, size_t size, struct job_report *report);
void job_report_free(struct job_report *report);

#endif
