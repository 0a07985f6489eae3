/* "The loop never waits", also for a program that is slow to start or to end. */
#include "process/child.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/fs.h"
#include "unit.h"

enum { PATIENCE_SECONDS = 20 };

static struct trial {
    struct loop *loop;
    char program[sizeof "./child-XXXXXX"];
    int status;
} trial;

static void on_ended(void *context, int status, const struct rusage *usage)
{
    trial.status = status;
    loop_stop(trial.loop);
}

static void write_program(const char *text)
{
    trial = (struct trial){.loop = loop_new(), .program = "./child-XXXXXX"};
    int fd = mkstemp(trial.program);
    assert_true(fs_write_all(fd, text, strlen(text)));
    fchmod(fd, S_IRWXU);
    close(fd);
}

static struct child *start(void)
{
    struct launch launch;
    launch_init(&launch);
    strv_add(&launch.argv, trial.program);
    struct child *child = child_start(trial.loop, &launch, on_ended, NULL);
    launch_free(&launch);
    assert_non_null(child);
    return child;
}

static int clean_up(void **unused)
{
    loop_destroy(trial.loop);
    return unlink(trial.program);
}

/* A lease on a file holds up whoever opens it, as a stalled disk would. */
static void a_start_does_not_wait_for_the_exec(void **unused)
{
    write_program("#!/bin/sh\nexit 7\n");
    signal(SIGIO, SIG_IGN);
    int held = open(trial.program, O_RDONLY | O_CLOEXEC);
    assert_int_equal(fcntl(held, F_SETLEASE, F_WRLCK), 0);
    struct child *child = start();
    assert_int_equal(fcntl(held, F_SETLEASE, F_UNLCK), 0);
    close(held);
    loop_run(trial.loop);
    assert_int_equal(WEXITSTATUS(trial.status), 7);
    assert_int_equal(child_start_error(child), 0);
    child_destroy(child);
}

static void a_failed_exec_is_told_at_the_end(void **unused)
{
    write_program("no program");
    struct child *child = start();
    loop_run(trial.loop);
    assert_int_equal(child_start_error(child), ENOEXEC);
    child_destroy(child);
}

static void a_child_destroyed_at_once_is_killed_and_reaped(void **unused)
{
    write_program("#!/bin/sh\nexec sleep 600\n");
    struct child *child = start();
    pid_t pid = child_pid(child);
    child_destroy(child);
    while (kill(pid, 0) == 0)
        poll(NULL, 0, 1);
    assert_int_equal(errno, ESRCH);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test_teardown(a_start_does_not_wait_for_the_exec, clean_up),
        cmocka_unit_test_teardown(a_failed_exec_is_told_at_the_end, clean_up),
        cmocka_unit_test_teardown(a_child_destroyed_at_once_is_killed_and_reaped, clean_up),
    };
    alarm(PATIENCE_SECONDS);
    return cmocka_run_group_tests(tests, NULL, NULL);
}
