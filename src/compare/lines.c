#include "compare/lines.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>

#include "base/array.h"
#include "process/job.h"

#define EDIT_FORMAT "%de %dn %dE %dN\n"

enum { OLD_FD = 4, NEW_FD = 5, PATCH_SECONDS = 30, EDITS_SECONDS = 5, BYTES_A_SECOND = 8 << 20 };

/* A file with no name, or -1. */
static int file_of(const struct buf *text)
{
    FILE *file = tmpfile();
    if (file == NULL)
        return -1;
    bool written = fwrite(buf_text(text), 1, text->size, file) == text->size && fflush(file) == 0;
    int fd = written ? fcntl(fileno(file), F_DUPFD_CLOEXEC, 0) : -1;
    fclose(file);
    return fd;
}

/*
 * The program is the one that configure found. A confined command runs outside the sandbox, and
 * PATH may lead through the workspace.
 */
static char *run_diff(const struct buf *old, const struct buf *new, const char *const *options,
                      double seconds, struct buf *out)
{
    struct launch launch;
    launch_init(&launch);
    strv_free(&launch.env);
    launch_setenv(&launch, "LC_ALL", "C");
    strv_add_each(&launch.argv, DIFF_PROGRAM, "--text", "--speed-large-files", NULL);
    for (; *options != NULL; options++)
        strv_add(&launch.argv, *options);
    strv_push(&launch.argv, xasprintf("/dev/fd/%d", OLD_FD));
    strv_push(&launch.argv, xasprintf("/dev/fd/%d", NEW_FD));
    if ((launch.fds[OLD_FD] = file_of(old)) < 0 || (launch.fds[NEW_FD] = file_of(new)) < 0) {
        char *problem = xasprintf("a temporary file cannot be written: %s", strerror(errno));
        launch_free(&launch);
        return problem;
    }
    struct job_result result;
    job_run(&launch, NULL, seconds + (double)(old->size + new->size) / BYTES_A_SECOND, &result);
    char *problem = NULL;
    if (result.start_error != 0)
        problem = xasprintf(DIFF_PROGRAM " did not start: %s", strerror(result.start_error));
    else if (result.cut_short)
        problem = xstrdup("too many lines differ");
    else if (!WIFEXITED(result.status) || WEXITSTATUS(result.status) > 1)
        problem = xasprintf(DIFF_PROGRAM " failed: %s", buf_text(&result.err));
    else
        buf_add(out, buf_text(&result.out), result.out.size);
    job_result_free(&result);
    return problem;
}

char *lines_patch(const struct buf *old, const struct buf *new, struct buf *patch)
{
    static const char *const options[] = {"--unified", "--label=", "--label=", NULL};
    char *problem = run_diff(old, new, options, PATCH_SECONDS, patch);
    if (patch->size > 0)
        buf_consume(patch, strlen("--- \n+++ \n"));
    return problem;
}

char *lines_edits(const struct buf *old, const struct buf *new, struct edit **edits, size_t *count)
{
    static const char *const options[] = {
        "--unchanged-group-format=", "--old-group-format=" EDIT_FORMAT,
        "--new-group-format=" EDIT_FORMAT, "--changed-group-format=" EDIT_FORMAT, NULL};
    struct buf out = {0};
    char *problem = run_diff(old, new, options, EDITS_SECONDS, &out);
    for (char *at = out.data; out.size > 0 && at < out.data + out.size; at++) {
        size_t numbers[4];
        for (size_t i = 0; i < COUNT_OF(numbers); i++)
            numbers[i] = strtoul(at, &at, 10);
        ARRAY_ADD(*edits, *count, (struct edit){numbers[0], numbers[1], numbers[2], numbers[3]});
    }
    buf_free(&out);
    return problem;
}
