/* The runner's end of the socket that came with a `load`. */
#include <errno.h>
#include <string.h>
#include <sys/socket.h>
#include <unistd.h>

#include "base/fs.h"
#include "runners/r/native/values.h"
#include "runners/saver/saver.h"

R_ENTRY SEXP cellgate_open_loading(void);
R_ENTRY SEXP cellgate_close_loading(void);
R_ENTRY SEXP cellgate_next_frame(void);
R_ENTRY SEXP cellgate_answer_frame(SEXP answer);
R_ENTRY SEXP cellgate_receive_value(SEXP find_member);

/* A read of a vector's data is at least this large, and needs no detour. */
enum { READ_SIZE = 1 << 16, LEAST_DIRECT = 1 << 14 };

static struct {
    int socket;
    char bytes[READ_SIZE];
    size_t start, end;
    size_t owed; /* of the bytes that follow the latest frame */
} source;

SEXP cellgate_open_loading(void)
{
    source.socket = saver_take_socket();
    source.start = source.end = source.owed = 0;
    return R_NilValue;
}

SEXP cellgate_close_loading(void)
{
    fs_close(&source.socket);
    return R_NilValue;
}

/* Zero once the other side has hung up. */
static size_t read_some(char *into, size_t most)
{
    ssize_t size;
    while ((size = read(source.socket, into, most)) < 0 && errno == EINTR)
        continue;
    return size > 0 ? (size_t)size : 0;
}

/* How many of the next `most` bytes are at hand. */
static size_t fill(size_t most)
{
    if (source.start == source.end) {
        source.start = 0;
        source.end = read_some(source.bytes, sizeof source.bytes);
    }
    return source.end - source.start < most ? source.end - source.start : most;
}

static void skip_owed(void)
{
    for (size_t size; source.owed > 0 && (size = fill(source.owed)) > 0; source.owed -= size)
        source.start += size;
}

/* NULL at the end. */
SEXP cellgate_next_frame(void)
{
    struct buf line = {0};
    while (fill(1) > 0 && source.bytes[source.start++] != '\n')
        buf_putc(&line, source.bytes[source.start - 1]);
    json_t *frame = json_parse(buf_text(&line), line.size, NULL);
    buf_free(&line);
    size_t i;
    json_t *size;
    json_array_foreach (json_object_get(frame, "layout"), i, size)
        source.owed += (size_t)json_integer_value(size);
    SEXP value = value_from_json(frame);
    json_decref(frame);
    return value;
}

SEXP cellgate_answer_frame(SEXP answer)
{
    skip_owed();
    struct buf line = {0};
    value_add_json(&line, answer);
    buf_putc(&line, '\n');
    for (size_t done = 0; done < line.size;) {
        ssize_t sent = send(source.socket, line.data + done, line.size - done, MSG_NOSIGNAL);
        if (sent < 0 && errno != EINTR)
            break;
        done += sent > 0 ? (size_t)sent : 0;
    }
    buf_free(&line);
    return R_NilValue;
}

static size_t take_some(char *into, size_t most)
{
    if (source.start == source.end && most >= LEAST_DIRECT)
        return read_some(into, most);
    size_t size = fill(most);
    memcpy(into, source.bytes + source.start, size);
    source.start += size;
    return size;
}

static void read_bytes(struct r_stream *stream, void *into, int wanted)
{
    for (size_t done = 0, size = (size_t)wanted; done < size;) {
        size_t taken = size - done <= source.owed ? take_some((char *)into + done, size - done) : 0;
        if (taken == 0)
            Rf_error("its bytes end too soon");
        done += taken;
        source.owed -= taken;
    }
}

static SEXP look_up(SEXP name, SEXP find_member)
{
    SEXP member = Rf_eval(Rf_protect(Rf_lang2(find_member, name)), R_BaseEnv);
    Rf_unprotect(1);
    return member;
}

/* The function gives the environment for a package and a name, as saving.c wrote them. */
SEXP cellgate_receive_value(SEXP find_member)
{
    struct r_stream stream;
    R_InitInPStream(&stream, NULL, R_NATIVE_FORMAT, NULL, read_bytes, look_up, find_member);
    return R_Unserialize(&stream);
}
