/* Asynchronous reads and writes, which a thread of libc's own carries out. */
#include <aio.h>
#include <errno.h>

#include "trace/tracer.h"

/* NOLINTBEGIN(bugprone-macro-parentheses) */
#define REQUESTS(name, type, use)                                                                  \
    INTERPOSE(int, name, (type * request))                                                         \
    {                                                                                              \
        before_use(request->aio_fildes, use);                                                      \
        return NEXT_OR(name, (request), unsupported());                                            \
    }
#define REQUESTS_MANY(name, type)                                                                  \
    INTERPOSE(int, name, (int mode, type *const *requests, int count, void *notice))               \
    {                                                                                              \
        for (int i = 0; i < count; i++)                                                            \
            if (requests[i] != NULL && requests[i]->aio_lio_opcode != LIO_NOP)                     \
                before_use(requests[i]->aio_fildes,                                                \
                           requests[i]->aio_lio_opcode == LIO_READ ? USE_READ : USE_WRITE);        \
        return NEXT_OR(name, (mode, requests, count, notice), unsupported());                      \
    }
/* NOLINTEND(bugprone-macro-parentheses) */

/* Before glibc 2.34 these are in librt, which may not be loaded. */
static int unsupported(void)
{
    errno = ENOSYS;
    return -1;
}

REQUESTS(aio_read, struct aiocb, USE_READ)
REQUESTS(aio_read64, struct aiocb64, USE_READ)
REQUESTS(aio_write, struct aiocb, USE_WRITE)
REQUESTS(aio_write64, struct aiocb64, USE_WRITE)
REQUESTS_MANY(lio_listio, struct aiocb)
REQUESTS_MANY(lio_listio64, struct aiocb64)
