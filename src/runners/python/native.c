/*
 * The Python runner's way into the ring and the saver, as an extension module.
 *
 * One build serves every CPython from 3.9 on, so it uses no Python header: it declares the little
 * that it needs of the stable interface. Every function holds the GIL throughout and never checks
 * for signals, so an interrupt cannot tear a frame.
 */
#include <stdlib.h>
#include <sys/types.h>

#include "runners/channel/channel.h"
#include "runners/saver/saver.h"

typedef struct object object;

struct method {
    const char *name;
    object *(*call)(object *self, object *arguments);
    int convention;
    const char *doc;
};

struct module_definition {
    ssize_t references;
    void *base[4];
    const char *name;
    const char *doc;
    ssize_t state_size;
    struct method *methods;
    void *slots_and_hooks[4];
};

struct buffer {
    void *bytes;
    object *owner;
    ssize_t size;
    void *form[8];
};

enum { METH_VARARGS = 1, METH_NOARGS = 4, METH_O = 8 };

/* NOLINTBEGIN(readability-identifier-naming) */
int PyArg_ParseTuple(object *arguments, const char *format, ...);
int PyBytes_AsStringAndSize(object *bytes, char **contents, ssize_t *size);
void PyBuffer_Release(struct buffer *buffer);
object *PyBool_FromLong(long value);
object *PyCFunction_NewEx(struct method *method, object *self, object *module);
int PyContextVar_Get(object *variable, object *otherwise, object **value);
void PyErr_Clear(void);
object *PyErr_NoMemory(void);
int PyList_Append(object *list, object *item);
object *PyLong_FromSsize_t(ssize_t value);
object *PyModuleDef_Init(struct module_definition *definition);
void PyOS_AfterFork_Child(void);
object *PyObject_CallFunctionObjArgs(object *callable, ...);
int PyObject_IsTrue(object *value);
object *PyTuple_GetItem(object *tuple, ssize_t position);
ssize_t PyTuple_Size(object *tuple);
const char *PyUnicode_AsUTF8AndSize(object *text, ssize_t *size);
ssize_t PyUnicode_GetLength(object *text);
object *Py_BuildValue(const char *format, ...);
void Py_DecRef(object *value);
void Py_IncRef(object *value);

object *PyInit_cellgate_native(void);
/* NOLINTEND(readability-identifier-naming) */

/* streams.py says what these mean. */
static struct {
    object *chosen_parent;
    object *latest_parent;
    object *transcript;
    ssize_t transcript_room;
    object *stream_transcribed; /* only compared */
} state;

static void keep(object **slot, object *value)
{
    object *before = *slot;
    Py_IncRef(value);
    *slot = value;
    Py_DecRef(before);
}

static object *none(void)
{
    return Py_BuildValue("");
}

static bool is_for_latest_parent(void)
{
    object *parent = NULL;
    if (state.latest_parent == NULL ||
        PyContextVar_Get(state.chosen_parent, state.latest_parent, &parent) != 0)
        return false;
    bool latest = parent == state.latest_parent;
    Py_DecRef(parent);
    return latest;
}

static void transcribe(object *stream, object *text, ssize_t size)
{
    state.transcript_room -= size;
    if (state.transcript_room < 0)
        return;
    bool changed = state.stream_transcribed != stream;
    state.stream_transcribed = stream;
    if ((changed && PyList_Append(state.transcript, stream) != 0) ||
        PyList_Append(state.transcript, text) != 0)
        PyErr_Clear();
}

/* Whatever is unusual goes to the stream's own write in Python, which `stream` is. */
static object *write_text(enum ring_kind kind, object *stream, object *text)
{
    ssize_t size = 0;
    const char *bytes = is_for_latest_parent() ? PyUnicode_AsUTF8AndSize(text, &size) : NULL;
    if (bytes == NULL) {
        PyErr_Clear();
        state.stream_transcribed = NULL;
        return PyObject_CallFunctionObjArgs(stream, text, NULL);
    }
    if (size > 0) {
        channel_text(kind, bytes, (size_t)size);
        transcribe(stream, text, size);
    }
    return PyLong_FromSsize_t(PyUnicode_GetLength(text));
}

static object *write_stdout(object *stream, object *text)
{
    return write_text(RING_STDOUT, stream, text);
}

static object *write_stderr(object *stream, object *text)
{
    return write_text(RING_STDERR, stream, text);
}

static object *writer(object *module, object *arguments)
{
    static struct method writers[] = {
        {"write", write_stdout, METH_O, NULL},
        {"write", write_stderr, METH_O, NULL},
    };
    int is_stderr = 0;
    object *write_slowly = NULL;
    if (!PyArg_ParseTuple(arguments, "pO", &is_stderr, &write_slowly))
        return NULL;
    return PyCFunction_NewEx(&writers[is_stderr], write_slowly, NULL);
}

static object *follow(object *module, object *arguments)
{
    object *chosen = NULL;
    object *latest = NULL;
    object *transcript = NULL;
    if (!PyArg_ParseTuple(arguments, "OOOn", &chosen, &latest, &transcript, &state.transcript_room))
        return NULL;
    state.stream_transcribed = NULL;
    keep(&state.chosen_parent, chosen);
    keep(&state.transcript, transcript);
    keep(&state.latest_parent, latest);
    return none();
}

static object *send_frame(object *module, object *arguments)
{
    object *tuple = NULL;
    int urgent = 0;
    if (!PyArg_ParseTuple(arguments, "Op", &tuple, &urgent))
        return NULL;
    ssize_t count = PyTuple_Size(tuple);
    if (count < 0)
        return NULL;
    struct iovec *pieces = calloc((size_t)count + 1, sizeof *pieces);
    if (pieces == NULL)
        return PyErr_NoMemory();
    for (ssize_t i = 0; i < count; i++) {
        char *contents = NULL;
        ssize_t size = 0;
        if (PyBytes_AsStringAndSize(PyTuple_GetItem(tuple, i), &contents, &size) != 0) {
            free(pieces);
            return NULL;
        }
        pieces[i] = (struct iovec){contents, (size_t)size};
    }
    channel_frame(pieces, (size_t)count, urgent);
    free(pieces);
    return none();
}

static object *has_control_byte(object *module, object *bytes)
{
    /* A loop of fixed length is one that compilers vectorize. */
    enum { BLOCK = 64 };
    char *contents = NULL;
    ssize_t size = 0;
    if (PyBytes_AsStringAndSize(bytes, &contents, &size) != 0)
        return NULL;
    const unsigned char *at = (const unsigned char *)contents;
    unsigned char found = 0;
    for (; size >= BLOCK && !found; at += BLOCK, size -= BLOCK)
        for (int i = 0; i < BLOCK; i++)
            found |= at[i] < ' ';
    for (ssize_t i = 0; i < size && !found; i++)
        found = at[i] < ' ';
    return PyBool_FromLong(found);
}

/* The tracer's, and null when it is not loaded. */
void cellgate_trace_quiet_begin(void) __attribute__((weak));
void cellgate_trace_quiet_end(void) __attribute__((weak));
void cellgate_trace_name_source(const char *url, const char *server) __attribute__((weak));

static object *name_source(object *module, object *arguments)
{
    const char *url = NULL;
    const char *server = NULL;
    if (!PyArg_ParseTuple(arguments, "ss", &url, &server))
        return NULL;
    if (cellgate_trace_name_source != NULL)
        cellgate_trace_name_source(url, server);
    return none();
}

static object *call_quietly(object *pair, object *argument)
{
    object *verdict = PyObject_CallFunctionObjArgs(PyTuple_GetItem(pair, 0), argument, NULL);
    if (verdict == NULL)
        return NULL;
    bool quiet = PyObject_IsTrue(verdict) == 1 && cellgate_trace_quiet_begin != NULL;
    Py_DecRef(verdict);
    if (quiet)
        cellgate_trace_quiet_begin();
    object *result = PyObject_CallFunctionObjArgs(PyTuple_GetItem(pair, 1), argument, NULL);
    if (quiet)
        cellgate_trace_quiet_end();
    return result;
}

static object *quietly(object *module, object *pair)
{
    static struct method wrapper = {"quietly", call_quietly, METH_O, NULL};
    return PyCFunction_NewEx(&wrapper, pair, NULL);
}

static object *open_ring(object *module, object *unused)
{
    return PyBool_FromLong(channel_open());
}

static object *count_interrupt(object *module, object *unused)
{
    channel_count_interrupt();
    return none();
}

static object *forget_interrupts(object *module, object *unused)
{
    channel_forget_interrupts();
    return none();
}

static object *flush(object *module, object *unused)
{
    return none();
}

static object *take_socket(object *module, object *unused)
{
    return PyLong_FromSsize_t(saver_take_socket());
}

/* The caller holds the import lock, as Python's own fork does. Only the copy runs fork hooks. */
static object *fork_saver(object *module, object *unused)
{
    bool is_copy = saver_fork(saver_take_socket());
    if (is_copy)
        PyOS_AfterFork_Child();
    return PyBool_FromLong(is_copy);
}

static object *turn_to(object *module, object *arguments)
{
    const char *name = NULL;
    return PyArg_ParseTuple(arguments, "s", &name) ? Py_BuildValue("z", saver_turn_to(name)) : NULL;
}

static object *note_progress(object *module, object *unused)
{
    saver_note_progress();
    return none();
}

static object *tell(object *module, object *arguments)
{
    const char *line = NULL;
    if (!PyArg_ParseTuple(arguments, "y", &line))
        return NULL;
    saver_tell(line);
    return none();
}

static object *ask(object *module, object *arguments)
{
    const char *line = NULL;
    return PyArg_ParseTuple(arguments, "y", &line) ? Py_BuildValue("y", saver_ask(line)) : NULL;
}

static object *add_bytes(object *module, object *arguments)
{
    struct buffer buffer;
    if (!PyArg_ParseTuple(arguments, "y*", &buffer))
        return NULL;
    saver_add_bytes(buffer.bytes, (size_t)buffer.size);
    PyBuffer_Release(&buffer);
    return none();
}

static object *finish_saver(object *module, object *unused)
{
    saver_finish();
}

object *PyInit_cellgate_native(void)
{
    static struct method methods[] = {
        {"open", open_ring, METH_NOARGS, "Maps the ring; false if that fails."},
        {"send", send_frame, METH_VARARGS, "send(tuple of bytes, urgent): one frame."},
        {"writer", writer, METH_VARARGS, "writer(is_stderr, write_slowly): a stream's write."},
        {"follow", follow, METH_VARARGS, "follow(chosen, latest, transcript, room)"},
        {"name_source", name_source, METH_VARARGS, "name_source(url, server): for the tracer."},
        {"quietly", quietly, METH_O, "quietly((when, function)): it, with the tracer hushed."},
        {"has_control_byte", has_control_byte, METH_O, "Whether any byte is below a space."},
        {"count_interrupt", count_interrupt, METH_NOARGS, "Tells the gateway of one."},
        {"forget_interrupts", forget_interrupts, METH_NOARGS, "Starts that count afresh."},
        {"flush", flush, METH_NOARGS, "Does nothing, since nothing is buffered."},
        /* saver.h says what these do. */
        {"take_socket", take_socket, METH_NOARGS, NULL},
        {"fork_saver", fork_saver, METH_NOARGS, NULL},
        {"turn_to", turn_to, METH_VARARGS, NULL},
        {"note_progress", note_progress, METH_NOARGS, NULL},
        {"tell", tell, METH_VARARGS, NULL},
        {"ask", ask, METH_VARARGS, NULL},
        {"add_bytes", add_bytes, METH_VARARGS, NULL},
        {"finish_saver", finish_saver, METH_NOARGS, NULL},
        {NULL, NULL, 0, NULL},
    };
    static struct module_definition definition = {
        .references = 1, .name = "cellgate_native", .methods = methods};
    return PyModuleDef_Init(&definition);
}
