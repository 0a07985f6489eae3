#include "replay/side_kernel.h"

#include <errno.h>
#include <poll.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>

#include "base/fs.h"
#include "base/ids.h"
#include "base/text.h"
#include "process/child.h"
#include "wire/envelope.h"
#include "wire/socket.h"

/* The path of a Unix socket has little room. */
enum { LONGEST_TMPDIR = 60, RECONNECT_MS = 5 };

struct side_kernel {
    struct loop *loop;
    char *folder;        /* private, for the connection file and the sockets */
    struct child *child; /* NULL once it has ended */
    char *problem;       /* why it has */
    void *zmq;
    void *shell;
    struct sender sender;
    char session[UUID_SIZE];
    json_t *reply;
    bool is_awaited;
};

static void on_ended(void *context, int status, const struct rusage *usage)
{
    struct side_kernel *kernel = context;
    child_destroy(kernel->child);
    kernel->child = NULL;
    kernel->problem = xstrdup("its kernel ended");
    if (kernel->is_awaited)
        loop_stop(kernel->loop);
}

static bool write_connection(const struct side_kernel *kernel, const char *path, const char *key)
{
    struct buf text = {0};
    char *address = xasprintf("%s/socket", kernel->folder);
    json_t *file = json_pack("{ss so ss si si si si si}", "transport", "ipc", "ip",
                             json_from_text(address), "key", key, "shell_port", 1, "control_port",
                             2, "stdin_port", 3, "iopub_port", 4, "hb_port", 5);
    json_add_value(&text, file);
    bool is_written = fs_replace_file(path, text.data, text.size, S_IRUSR | S_IWUSR);
    json_decref(file);
    buf_free(&text);
    free(address);
    return is_written;
}

static void connect_shell(struct side_kernel *kernel, const char *key)
{
    char *endpoint = xasprintf("ipc://%s/socket-1", kernel->folder);
    id_uuid(kernel->session);
    kernel->sender = (struct sender){.signer = signer_new("hmac-sha256", key),
                                     .session = kernel->session,
                                     .username = xstrdup("cellgate")};
    kernel->zmq = zmq_ctx_new();
    kernel->shell = socket_new(kernel->zmq, ZMQ_DEALER);
    socket_set(kernel->shell, ZMQ_LINGER, 0);
    socket_set(kernel->shell, ZMQ_RECONNECT_IVL, RECONNECT_MS);
    zmq_connect(kernel->shell, endpoint);
    free(endpoint);
}

struct side_kernel *side_kernel_start(struct loop *loop, struct launch *launch)
{
    struct side_kernel *kernel = xcalloc(1, sizeof *kernel);
    const char *temporary = getenv("TMPDIR");
    bool is_usable = temporary && *temporary == '/' && strlen(temporary) <= LONGEST_TMPDIR;
    char key[UUID_SIZE];
    id_uuid(key);
    kernel->loop = loop;
    kernel->folder = xasprintf("%s/cellgate-refresh-XXXXXX", is_usable ? temporary : "/tmp");
    if (mkdtemp(kernel->folder) == NULL) {
        kernel->problem = xasprintf("%s could not be made: %s", kernel->folder, strerror(errno));
        replace_string(&kernel->folder, NULL);
    } else {
        char *path = xasprintf("%s/kernel.json", kernel->folder);
        strv_add_each(&launch->argv, "-f", path, NULL);
        if (write_connection(kernel, path, key))
            kernel->child = child_start(loop, launch, on_ended, kernel);
        if (kernel->child == NULL)
            kernel->problem = xasprintf("its kernel could not start: %s", strerror(errno));
        connect_shell(kernel, key);
        free(path);
    }
    launch_free(launch);
    return kernel;
}

/* All that comes on this socket is the reply that is awaited, whose last part is its content. */
static void take_reply(void *context)
{
    struct side_kernel *kernel = context;
    zmq_msg_t part;
    zmq_msg_init(&part);
    while (socket_receive_part(kernel->shell, &part))
        if (!zmq_msg_more(&part) && kernel->reply == NULL) {
            kernel->reply = json_parse(zmq_msg_data(&part), zmq_msg_size(&part), NULL);
            kernel->reply = kernel->reply ? kernel->reply : json_object();
        }
    zmq_msg_close(&part);
    if (kernel->reply != NULL && kernel->is_awaited)
        loop_stop(kernel->loop);
}

/* Takes the value. */
static struct blob *blob_of(json_t *value)
{
    struct buf text = {0};
    json_add_value(&text, value);
    json_decref(value);
    return blob_from_buf(&text);
}

static void await_reply(struct side_kernel *kernel)
{
    take_reply(kernel);
    kernel->is_awaited = true;
    loop_watch(kernel->loop, socket_fd(kernel->shell), POLLIN, take_reply, kernel);
    while (kernel->reply == NULL && kernel->child != NULL)
        loop_run(kernel->loop);
    loop_unwatch(kernel->loop, socket_fd(kernel->shell));
    kernel->is_awaited = false;
    take_reply(kernel);
}

char *side_kernel_run(struct side_kernel *kernel, const char *code, size_t size, json_t *labels)
{
    struct blob *metadata = blob_of(json_pack("{so}", "cellgate", labels));
    struct blob *content = blob_of(json_pack("{so sb sb}", "code", json_from_bytes(code, size),
                                             "allow_stdin", false, "stop_on_error", false));
    if (kernel->child != NULL) {
        const struct outgoing request = {
            .type = "execute_request", .metadata = metadata, .content = content};
        struct envelope envelope;
        envelope_seal(&envelope, &kernel->sender, &request);
        envelope_send(&envelope, kernel->shell, NULL);
        envelope_free(&envelope);
        await_reply(kernel);
    }
    blob_unref(metadata);
    blob_unref(content);
    const char *name = json_text(kernel->reply, "ename");
    const char *value = json_text(kernel->reply, "evalue");
    char *problem = NULL;
    if (kernel->reply == NULL)
        problem = xstrdup(kernel->problem);
    else if (!text_is(json_text(kernel->reply, "status"), "ok"))
        problem = xasprintf("%s%s%s", name ? name : "it was not run", value && *value ? ": " : "",
                            value ? value : "");
    json_decref(kernel->reply);
    kernel->reply = NULL;
    return problem;
}

void side_kernel_stop(struct side_kernel *kernel)
{
    if (kernel->child == NULL)
        return;
    child_signal(kernel->child, SIGINT);
    child_signal(kernel->child, SIGTERM);
}

void side_kernel_destroy(struct side_kernel *kernel)
{
    if (kernel == NULL)
        return;
    kernel->is_awaited = true;
    if (kernel->child != NULL)
        child_signal(kernel->child, SIGTERM);
    while (kernel->child != NULL)
        loop_run(kernel->loop);
    if (kernel->folder != NULL) {
        zmq_close(kernel->shell);
        zmq_ctx_term(kernel->zmq);
        fs_remove_tree(kernel->folder);
    }
    signer_destroy(kernel->sender.signer);
    free(kernel->sender.username);
    free(kernel->folder);
    free(kernel->problem);
    free(kernel);
}
