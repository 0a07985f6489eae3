/* Reaching the runner: through its link and its meter, or through the far runner that has both. */
#include <signal.h>

#include "process/memory.h"
#include "supervisor/internal.h"

void reach_send(struct process *process, bool on_control, struct buf *line,
                struct blob *const *parts, size_t part_count)
{
    frame_finish(line, (const struct blob *const *)parts, part_count);
    if (process->far != NULL)
        process->far->kind->write(process->far, on_control, line->data, line->size);
    else
        link_write(process->link, on_control, line->data, line->size);
    buf_free(line);
}

bool reach_pass_socket(struct process *process, int socket)
{
    return process->far ? process->far->kind->pass_socket(process->far, socket)
                        : link_pass_socket(process->link, socket);
}

void reach_hold(struct process *process, bool held)
{
    if (process->far != NULL)
        process->far->kind->hold(process->far, held);
    else if (process->link != NULL)
        link_hold(process->link, held);
}

void reach_watch(struct process *process, unsigned long id)
{
    if (process->far != NULL)
        process->far->kind->watch(process->far, id);
    else if (process->meter != NULL)
        meter_start(process->meter);
}

struct reading reach_read(struct process *process)
{
    if (process->far != NULL)
        return process->far->reading;
    return process->meter ? meter_read(process->meter) : (struct reading){-1, -1, -1};
}

int64_t reach_children_peak_kb(const struct process *process)
{
    return process->far ? process->far->children_peak_kb : link_children_peak_kb(process->link);
}

void reach_interrupt(struct process *process, struct pending *task, bool by_frame)
{
    if (process->far != NULL)
        process->far->kind->interrupt(process->far, task->may_echo, by_frame);
    else if (!link_interrupt(process->link, task->may_echo, by_frame, &task->interrupts))
        handle_signal(process->handle, SIGINT);
}

bool reach_saw_oom_kill(const struct process *process)
{
    return process->far ? process->far->oom_kill_seen
                        : process->meter != NULL && meter_saw_oom_kill(process->meter);
}

const char *reach_last_words(const struct process *process)
{
    if (process->far == NULL)
        return link_last_words(process->link);
    return process->far->last_words ? process->far->last_words : "";
}

char *supervisor_folder(const struct supervisor *supervisor)
{
    const struct process *process = &supervisor->process;
    if (process->far != NULL)
        return xstrdup(process->far->folder);
    return process->meter ? meter_folder(process->meter) : NULL;
}

int64_t supervisor_headroom(const struct supervisor *supervisor)
{
    return supervisor->process.far ? supervisor->process.far->headroom : memory_headroom();
}
