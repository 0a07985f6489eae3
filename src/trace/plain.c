/*
 * Asking /proc for a file's path costs more than opening it did. So a file whose last name proved
 * to be no link is remembered, and next time its path is simply put together.
 */
#include "trace/tracer.h"

enum { FILE_SLOTS = 1 << 17 };

static _Atomic uint64_t plain_files[FILE_SLOTS];

SELDOM void report_opened_to_read(int folder, const char *path, int fd, const struct stat *status)
{
    struct place place;
    if (path != NULL && S_ISDIR(status->st_mode))
        report_test(folder, path, true);
    if (path == NULL || !S_ISREG(status->st_mode) || !locate_name(folder, path, true, &place)) {
        report_descriptor(TRACE_READ, fd, status);
        return;
    }
    uint64_t key = mix(mix(mix_bytes(0, place.path, place.size), status->st_ino),
                       (uint64_t)trace_nanoseconds(status->st_ctim));
    _Atomic uint64_t *known = place.of_workspace ? &plain_files[key % FILE_SLOTS] : NULL;
    if (known != NULL && *known == key)
        send_event(TRACE_READ, status, place.path, NULL, false);
    else if (!report_descriptor_as(TRACE_READ, fd, status, place.path))
        locate_target(folder, path, S_IFREG, true, &place);
    else if (known != NULL)
        *known = key;
}
