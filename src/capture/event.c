#include "capture/event.h"

#include <stdlib.h>

#include "store/safe_path.h"

static bool is_plain_absolute(const char *path)
{
    return path[0] == '/' && safe_path_is_plain(path + 1);
}

/* The text at `*at`, which then moves past it; NULL when it does not end in time. */
static const char *take_path(const char **at, const char *end)
{
    const char *path = *at;
    const char *nul = memchr(path, '\0', (size_t)(end - path));
    if (nul == NULL || nul - path >= PATH_MAX)
        return NULL;
    *at = nul + 1;
    return path;
}

static bool take_range(struct event *event)
{
    enum { DIGITS = TRACE_RANGE_TEXT_SIZE / 2 };
    char offset[DIGITS + 1] = "";
    const char *text = event->second;
    if (strspn(text, "0123456789abcdef") != (size_t)2 * DIGITS)
        return false;
    event->offset = strtoll(memcpy(offset, text, DIGITS), NULL, 16);
    event->length = strtoll(text + DIGITS, NULL, 16);
    return true;
}

static bool makes_sense(struct event *event)
{
    if (event->kind == TRACE_BLIND)
        return event->seen.mode > BLIND_NOT && event->seen.mode < BLIND_END;
    if (event->kind == TRACE_NAMES || (event->kind >= TRACE_TALKED && event->kind <= TRACE_JOB))
        return true;
    if (event->seen.fingerprint.size < 0 || !is_plain_absolute(event->path))
        return false;
    if (event->kind == TRACE_WILL_PATCH)
        return take_range(event);
    bool has_second = event->kind == TRACE_WILL_RENAME || event->kind == TRACE_LINK_FOLLOWED;
    return has_second ? is_plain_absolute(event->second) : !*event->second;
}

size_t event_parse(const void *bytes, size_t size, struct event *event)
{
    struct trace_header header;
    if (size < sizeof header)
        return 0;
    memcpy(&header, bytes, sizeof header);
    if (header.size <= sizeof header || header.size > size || header.size % TRACE_ALIGNMENT != 0 ||
        header.kind < TRACE_READ || header.kind >= TRACE_KIND_END || header.runner >= TRACE_RUNNERS)
        return 0;
    *event = (struct event){
        .bytes = bytes,
        .size = header.size,
        .kind = header.kind,
        .runner = header.runner,
        .owner = header.owner & TRACE_CELL_MASK,
        .is_direct = (header.owner & TRACE_DIRECT) != 0,
        .seen = {.fingerprint = {header.file_size, header.mtime_ns, header.ctime_ns, header.inode},
                 .mode = header.mode},
    };
    const char *at = (const char *)bytes + sizeof header;
    const char *end = (const char *)bytes + header.size;
    event->path = take_path(&at, end);
    event->second = event->path ? take_path(&at, end) : NULL;
    if (event->second == NULL || !makes_sense(event))
        return 0;
    if (event->kind == TRACE_BLIND)
        event->blindness = header.mode;
    return header.size;
}
