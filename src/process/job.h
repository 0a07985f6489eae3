/* Runs a helper program to its end: gives it input, collects its output, and limits its time. */
#ifndef CELLGATE_PROCESS_JOB_H
#define CELLGATE_PROCESS_JOB_H

#include "base/buf.h"
#include "base/loop.h"
#include "process/child.h"
#include "process/launch.h"

enum { JOB_OUTPUT_LIMIT = 256 << 20 };

struct job;

struct job_result {
    int start_error; /* errno when the program did not start, else 0 */
    bool cut_short;  /* killed for its time, for too much output, or by job_cancel */
    int status;      /* wait's */
    struct buf out;
    struct buf err;
    struct buf extra; /* descriptor 3, unless the launch gives the child one of its own */
    /* See job_end_at_line. The program is killed after `done`, unless that takes it from here. */
    struct child *running;
};

/* The result is freed afterwards; buf_take keeps a part of it. */
typedef void job_done_fn(void *context, struct job_result *result);

/*
 * Takes the launch. A timeout of 0 is none. The job is valid until `done`; NULL means that `done`
 * was already called.
 */
struct job *job_start(struct loop *loop, struct launch *launch, const struct buf *input,
                      double timeout, job_done_fn *done, void *context);
/* Hands stdout and stderr to `text` as they come, instead of collecting them. */
typedef void job_text_fn(void *context, bool is_stderr, const char *bytes, size_t size);
void job_stream(struct job *job, job_text_fn *text);
/* Calls `done` as soon as a line is on stdout, with `running` set unless the program has ended. */
void job_end_at_line(struct job *job);
/* When it is cut short, it then gets SIGTERM, and is killed only so much later. */
void job_allow_grace(struct job *job, double seconds);
/* Kills the program; `done` follows. */
void job_cancel(struct job *job);
/* Kills the program; `done` is never called. Accepts NULL. */
void job_abandon(struct job *job);

/* The same, waiting: for commands, which have no loop. */
void job_run(struct launch *launch, const struct buf *input, double timeout,
             struct job_result *result);
bool job_succeeded(const struct job_result *result);
void job_result_free(struct job_result *result);

#endif
