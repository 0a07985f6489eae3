/*
 * A seccomp filter allows the calls that its program makes, and may kill it for one of the
 * tracer's. So the tracer says that it is blind, and from then on makes none, here or in any child.
 */
#include <errno.h>
#include <linux/seccomp.h>
#include <stdarg.h>
#include <sys/prctl.h>
#include <unistd.h>

#include "trace/tracer.h"

void step_aside(void)
{
    if (!is_tracing())
        return;
    expect_standard_output();
    /* The flag stays open, for the programs that inherit the filter. */
    report_blind_program(BLIND_SECCOMP, program_invocation_name);
    gateway.stepped_aside = true;
    /* For what libc starts by itself, as in `system`: no runner has this digit. */
    for (char **entry = environ; entry != NULL && *entry != NULL; entry++)
        if (strcmp(*entry, gateway.variable) == 0)
            *entry = TRACE_VARIABLE "=-";
}

INTERPOSE(int, prctl, (int option, ...))
{
    unsigned long a[4];
    va_list rest;
    va_start(rest, option);
    for (size_t i = 0; i < sizeof a / sizeof *a; i++)
        a[i] = va_arg(rest, unsigned long);
    va_end(rest);
    /* A call with no filter only asks whether there can be any. */
    if (option == PR_SET_SECCOMP && (a[0] == SECCOMP_MODE_STRICT || a[1] != 0))
        step_aside();
    return NEXT(prctl)(option, a[0], a[1], a[2], a[3]);
}
