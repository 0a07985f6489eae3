/* Subshells: further shells, whose requests the Python runner serves on threads of their own. */
#include <stdlib.h>

#include "kernel/internal.h"

bool subshells_are_offered(const struct kernel *kernel)
{
    return kernel->session.language == LANGUAGE_PYTHON &&
           kernel->runners[LANGUAGE_PYTHON].spec.traits.has_own_channels;
}

void handle_create_subshell(struct request *request)
{
    char id[UUID_SIZE];
    id_uuid(id);
    if (!subshells_are_offered(request->kernel)) {
        request_refuse(request, "UnknownRequest",
                       "Only a Python kernel with the built-in runner has subshells.");
    } else if (shell_add(request->kernel, id) == NULL) {
        request_refuse(request, "TooManySubshells", "There are 1,000 subshells. Delete some.");
    } else {
        struct buf content = {0};
        buf_printf(&content, "{\"status\":\"ok\",\"subshell_id\":\"%s\"}", id);
        request_answer(request, &content);
    }
}

void handle_delete_subshell(struct request *request)
{
    const char *id = json_text(request->message->content, "subshell_id");
    struct shell *shell = id ? shell_find(request->kernel, id) : NULL;
    if (shell == NULL) {
        request_refuse(request, "UnknownSubshellError", "There is no subshell with that id.");
        return;
    }
    shell->is_deleted = true;
    struct buf content = {0};
    buf_puts(&content, "{\"status\":\"ok\"}");
    request_answer(request, &content);
}

json_t *subshells_list(const struct kernel *kernel)
{
    json_t *ids = json_array();
    for (const struct shell *shell = kernel->shell.next; shell != NULL; shell = shell->next)
        if (!shell->is_deleted)
            json_array_append_new(ids, json_from_text(shell->id));
    return ids;
}

void handle_list_subshell(struct request *request)
{
    json_t *ids = subshells_list(request->kernel);
    struct buf content = {0};
    buf_puts(&content, "{\"status\":\"ok\"");
    json_add_value_member(&content, "subshell_id", ids);
    buf_putc(&content, '}');
    json_decref(ids);
    request_answer(request, &content);
}

static void drop(struct shell **link)
{
    struct shell *shell = *link;
    *link = shell->next;
    queue_free(&shell->queue);
    free(shell->id);
    free(shell);
}

void subshells_drop_deleted(struct kernel *kernel)
{
    for (struct shell **link = &kernel->shell.next; *link != NULL;) {
        if (!(*link)->is_deleted || shell_is_busy(*link) || (*link)->queue.first != NULL) {
            link = &(*link)->next;
            continue;
        }
        supervisor_end_subshell(kernel->runners[LANGUAGE_PYTHON].supervisor, (*link)->id);
        drop(link);
    }
}

void subshells_free(struct kernel *kernel)
{
    while (kernel->shell.next != NULL)
        drop(&kernel->shell.next);
}
