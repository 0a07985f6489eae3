#include "process/handle.h"

#include <stdlib.h>

#include "base/alloc.h"

struct child_handle {
    struct handle handle;
    struct child *child;
};

static void signal_child(struct handle *handle, int number)
{
    child_signal(((struct child_handle *)handle)->child, number);
}

static void destroy_child(struct handle *handle)
{
    child_destroy(((struct child_handle *)handle)->child);
    free(handle);
}

static void on_child_ended(void *context, int status, const struct rusage *usage)
{
    const struct child_handle *held = context;
    bool is_itself = held->handle.pid != 0;
    const struct process_end end = {.start_error = child_start_error(held->child),
                                    .status = status,
                                    .usage = is_itself ? usage : NULL,
                                    .is_certain = is_itself};
    held->handle.ended(held->handle.context, &end);
}

static struct handle *hold_child(struct child *child, pid_t pid)
{
    static const struct handle_kind kind = {signal_child, destroy_child};
    struct child_handle *held = xmalloc(sizeof *held);
    *held = (struct child_handle){{.kind = &kind, .pid = pid}, child};
    child_adopt(child, on_child_ended, held);
    return &held->handle;
}

struct handle *handle_of_child(struct child *child)
{
    return hold_child(child, child_pid(child));
}

struct handle *handle_through_child(struct child *child)
{
    return hold_child(child, 0);
}

void handle_signal(struct handle *handle, int number)
{
    handle->kind->signal(handle, number);
}

void handle_destroy(struct handle *handle)
{
    if (handle != NULL)
        handle->kind->destroy(handle);
}
