/* The tracer's events: one that is accepted lies within its bytes, and its paths cannot climb. */
#include "capture/event.h"
#include "fuzz.h"

static void assert_plain(const char *path)
{
    size_t size = strlen(path);
    assert(path[0] == '/' && size < PATH_MAX && strstr(path, "/../") == NULL);
    assert(size < 3 || strcmp(path + size - 3, "/..") != 0);
}

static void try(const char *bytes, size_t size)
{
    struct event event;
    size_t used = event_parse(bytes, size, &event);
    if (used == 0)
        return;
    assert(used <= size && event.runner < TRACE_RUNNERS);
    assert(event.second + strlen(event.second) < bytes + used);
    bool is_of_no_file = event.kind == TRACE_NAMES || event.kind == TRACE_TALKED ||
                         event.kind == TRACE_RESOLVED || event.kind == TRACE_NAMED ||
                         event.kind == TRACE_JOB;
    if (event.kind == TRACE_BLIND)
        assert(event.blindness > BLIND_NOT && event.blindness < BLIND_END);
    else if (!is_of_no_file)
        assert_plain(event.path);
    if (event.kind == TRACE_WILL_RENAME || event.kind == TRACE_LINK_FOLLOWED)
        assert_plain(event.second);
}

/* The input as the two paths of a well-formed event, a line each, so that seeds can be text. */
static void try_as_paths(const uint8_t *data, size_t size, enum trace_kind kind)
{
    size_t padded = (size / TRACE_ALIGNMENT + 1) * TRACE_ALIGNMENT;
    struct trace_header header = {.size = (uint16_t)(sizeof header + padded), .kind = kind};
    char *bytes = xcalloc(1, sizeof header + padded);
    memcpy(bytes, &header, sizeof header);
    for (size_t i = 0; i < size; i++)
        bytes[sizeof header + i] = (char)(data[i] == '\n' ? 0 : data[i]);
    try(bytes, sizeof header + padded);
    free(bytes);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    try((const char *)data, size);
    try_as_paths(data, size, TRACE_READ);
    try_as_paths(data, size, TRACE_WILL_RENAME);
    return 0;
}
