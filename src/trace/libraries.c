/*
 * A library loaded with RTLD_DEEPBIND finds libc before the tracer. dlopen tells by its return
 * address whose RUNPATH and $ORIGIN apply, so its wrapper must end in a jump, and exists only where
 * the compiler is sure to make one.
 */
#include <dlfcn.h>
#include <errno.h>
#include <unistd.h>

#include "trace/tracer.h"

#if defined __x86_64__ || defined __aarch64__
#if __has_attribute(musttail)
#define JUMP __attribute__((musttail)) return
#elif defined __OPTIMIZE__ && !defined __clang__
#pragma GCC optimize("O2", "optimize-sibling-calls")
#define JUMP return
#endif
#endif

#ifdef JUMP
static SELDOM void before_load(const char *path, int flags)
{
    if (!(flags & RTLD_DEEPBIND) || (flags & RTLD_NOLOAD) || path == NULL || !is_tracing())
        return;
    int saved = errno;
    /* Libraries try paths for parts that may not be installed. */
    bool absent = path[0] == '/' && access(path, F_OK) != 0;
    errno = saved;
    if (!absent)
        report_own_blindness(BLIND_DEEPBIND, path);
}

INTERPOSE(void *, dlopen, (const char *path, int flags))
{
    before_load(path, flags);
    JUMP NEXT(dlopen)(path, flags);
}
#endif
