/* Requests that the gateway answers from what it knows. */
#include <stdlib.h>

#include "kernel/internal.h"

/* A runner's version is worth a short wait, but a client must hear from a kernel that is slow. */
static const double awaited_hello_seconds = 2;
static const double other_hello_seconds = 0.3;

static const char *const plain_language_info[LANGUAGE_COUNT] = {
    [LANGUAGE_PYTHON] = "{\"name\":\"python\",\"version\":\"\",\"mimetype\":\"text/x-python\","
                        "\"file_extension\":\".py\",\"nbconvert_exporter\":\"python\"}",
    [LANGUAGE_R] = "{\"name\":\"R\",\"version\":\"\",\"mimetype\":\"text/x-r-source\","
                   "\"file_extension\":\".r\",\"codemirror_mode\":\"r\",\"pygments_lexer\":\"r\"}",
};

static void stop_waiting(void *context)
{
    struct kernel *kernel = context;
    loop_timer_stop(kernel->loop, &kernel->hello_patience);
}

void info_await_hello(struct kernel *kernel)
{
    bool awaited = kernel->runners[kernel->session.language].spec.traits.is_worth_awaiting;
    loop_timer_start(kernel->loop, &kernel->hello_patience,
                     awaited ? awaited_hello_seconds : other_hello_seconds, stop_waiting, kernel);
}

void info_take_hello(struct kernel *kernel, json_t *hello)
{
    json_decref(kernel->hello);
    kernel->hello = json_incref(hello);
    stop_waiting(kernel);
}

bool info_is_known(const struct request *request)
{
    const struct kernel *kernel = request->kernel;
    return !kernel->hello_patience.armed ||
           !supervisor_is_starting(kernel->runners[kernel->session.language].supervisor);
}

static void add_help_links(struct buf *content, enum language language)
{
    json_add_key(content, "help_links");
    if (language == LANGUAGE_R)
        buf_puts(content, "[{\"text\":\"R\",\"url\":\"https://www.r-project.org/help.html\"}]");
    else
        buf_puts(content, "[{\"text\":\"Python\",\"url\":\"https://docs.python.org/3/\"},"
                          "{\"text\":\"IPython\",\"url\":\"https://ipython.readthedocs.io/\"}]");
}

void handle_kernel_info(struct request *request)
{
    const struct kernel *kernel = request->kernel;
    const json_t *language_info = json_object_get(kernel->hello, "language_info");
    const char *runners_banner = json_text(kernel->hello, "banner");
    bool debugger =
        json_flag(kernel->hello, "debugger", false) && !kernel->runner_options.for_agent;
    char *banner = xasprintf("cellgate " PACKAGE_VERSION ": every cell is recorded. "
                             "Run %%cellgate log to see them.\n%s",
                             runners_banner ? runners_banner : "");
    struct buf content = {0};
    buf_puts(&content, "{\"status\":\"ok\",\"protocol_version\":\"" PROTOCOL_VERSION "\","
                       "\"implementation\":\"cellgate\","
                       "\"implementation_version\":\"" PACKAGE_VERSION "\"");
    json_add_key(&content, "language_info");
    if (json_is_object(language_info))
        json_add_value(&content, language_info);
    else
        buf_puts(&content, plain_language_info[kernel->session.language]);
    json_add_text_member(&content, "banner", banner);
    add_help_links(&content, kernel->session.language);
    json_add_flag_member(&content, "debugger", debugger);
    json_add_key(&content, "supported_features");
    bool subshells = subshells_are_offered(kernel);
    buf_printf(&content, "[%s%s%s]}", subshells ? "\"kernel subshells\"" : "",
               subshells && debugger ? "," : "", debugger ? "\"debugger\"" : "");
    unseen_look(request->kernel);
    request_answer(request, &content);
    free(banner);
}

void handle_connect(struct request *request)
{
    struct buf content = {0};
    buf_puts(&content, "{\"status\":\"ok\"");
    for (int channel = 0; channel < CHANNEL_COUNT; channel++)
        buf_printf(&content, ",\"%s_port\":%d", channel_names[channel],
                   request->kernel->connection.ports[channel]);
    buf_putc(&content, '}');
    request_answer(request, &content);
}

static void on_history(void *context, const struct buf *history)
{
    struct request *request = context;
    struct buf content = {0};
    buf_puts(&content, "{\"status\":\"ok\",\"history\":");
    buf_add(&content, history->data, history->size);
    buf_putc(&content, '}');
    if (json_flag(request->message->content, "raw", true))
        request_answer(request, &content);
    else
        forward_history(request, &content);
}

void handle_history(struct request *request)
{
    recorder_history(request->kernel->recorder, request->message->content, on_history, request);
}
