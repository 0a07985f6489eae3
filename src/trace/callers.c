/*
 * What an interpreter wants of a call. To libc, Python's search for a module is a listing like any
 * other, and a test whether a file exists is a `stat` that could have been for its size.
 *
 * So Python is asked which function is running. That takes its global lock, which is safe only
 * where the caller has let go of it for this one call, holds no other, and is about to take it
 * back. That is so for the interpreter's own opendir, and for os.stat and os.lstat. Those are known
 * by their addresses, from the calls that the import system and the runner make as Python starts.
 */
#include <link.h>

#include "trace/tracer.h"

typedef struct python_object object;

struct range {
    uintptr_t start;
    uintptr_t size;
};

static struct {
    int (*holds_lock)(void);
    void *(*thread_state)(void);
    int (*lock)(void);
    void (*unlock)(int state);
    object *(*frame)(void);
    object *(*code_of)(object *frame);
    object *(*caller_of)(object *frame);
    object *(*attribute)(object *owner, object *name);
    object *(*string)(const char *text);
    const char *(*text_of)(object *string);
    void (*clear_error)(void);
    void (*release)(object *value);
} python;

static struct range interpreter;
static struct range r_file_exists;
static const void *os_stats[2];

static bool is_within(struct range range, const void *address)
{
    return (uintptr_t)address - range.start < range.size;
}

static int find_interpreter(struct dl_phdr_info *module, size_t size, void *function)
{
    for (size_t i = 0; i < module->dlpi_phnum; i++) {
        const ElfW(Phdr) *segment = &module->dlpi_phdr[i];
        struct range range = {module->dlpi_addr + segment->p_vaddr, segment->p_memsz};
        if (segment->p_type == PT_LOAD && is_within(range, function))
            interpreter = range;
    }
    return interpreter.size > 0;
}

void callers_begin(void)
{
#define FIND(member, name) (python.member = (__typeof__(python.member))find_symbol(name).address)
    if (FIND(holds_lock, "PyGILState_Check") &&
        FIND(thread_state, "PyGILState_GetThisThreadState") && FIND(lock, "PyGILState_Ensure") &&
        FIND(unlock, "PyGILState_Release") && FIND(frame, "PyEval_GetFrame") &&
        FIND(code_of, "PyFrame_GetCode") && FIND(caller_of, "PyFrame_GetBack") &&
        FIND(attribute, "PyObject_GetAttr") && FIND(string, "PyUnicode_FromString") &&
        FIND(text_of, "PyUnicode_AsUTF8") && FIND(clear_error, "PyErr_Clear") &&
        FIND(release, "Py_DecRef"))
        dl_iterate_phdr(find_interpreter, (void *)python.holds_lock);
    struct symbol exists = find_symbol("R_FileExists");
    r_file_exists = (struct range){(uintptr_t)exists.address, exists.size};
}

/* The text lasts as long as the code, which is running. */
static const char *text_in(object *code, const char *attribute)
{
    object *name = python.string(attribute);
    object *value = name ? python.attribute(code, name) : NULL;
    const char *text = value ? python.text_of(value) : NULL;
    if (text == NULL)
        python.clear_error();
    python.release(value);
    python.release(name);
    return text ? text : "";
}

static bool has_any(const char *text, const char *const *parts)
{
    while (*parts != NULL && strstr(text, *parts) == NULL)
        parts++;
    return *parts != NULL;
}

enum role { OTHER = 1, MODULE_SEARCH, TYPE_TEST, PASSES_ON };

/* Tracebacks, %autoreload and the runner look for the files of modules too. */
static enum role judge(object *code)
{
    static const char *const searchers[] = {"<frozen importlib.",
                                            "<frozen zipimport>",
                                            "/importlib/metadata",
                                            "/importlib_metadata/",
                                            "/pkg_resources/",
                                            "/linecache.py",
                                            "<frozen linecache>",
                                            "/cellgate_runner/",
                                            "/runners/python/boot.py",
                                            "/IPython/extensions/",
                                            NULL};
    static const char *const testers[] = {"<frozen genericpath>",
                                          "/genericpath.py",
                                          "<frozen posixpath>",
                                          "/posixpath.py",
                                          "/pathlib.py",
                                          "/pathlib/",
                                          NULL};
    const char *file = text_in(code, "co_filename");
    if (has_any(file, searchers))
        return MODULE_SEARCH;
    if (!has_any(file, testers))
        return OTHER;
    const char *name = text_in(code, "co_name");
    if (strcmp(name, "stat") == 0 || strcmp(name, "lstat") == 0)
        return PASSES_ON;
    bool tests = strstr(name, "exists") != NULL || strstr(name, "realpath") != NULL ||
                 strncmp(name, "is", strlen("is")) == 0 ||
                 strncmp(name, "same", strlen("same")) == 0;
    return tests ? TYPE_TEST : OTHER;
}

/* Code that is remembered is never released, so its address cannot come to mean other code. */
static enum role role_of(object *frame)
{
    enum { MOST_REMEMBERED = 64 };
    static struct {
        object *code;
        enum role role;
    } known[MOST_REMEMBERED];
    object *code = frame ? python.code_of(frame) : NULL;
    if (code == NULL)
        return OTHER;
    size_t at = 0;
    while (at < MOST_REMEMBERED && known[at].code != NULL && known[at].code != code)
        at++;
    if (at < MOST_REMEMBERED && known[at].code == NULL) {
        known[at].role = judge(code);
        known[at].code = code;
        return known[at].role;
    }
    enum role role = at < MOST_REMEMBERED ? known[at].role : judge(code);
    python.release(code);
    return role;
}

/* With subinterpreters Python says that the lock is held, and so is not asked. */
static enum role ask_python(void)
{
    if (python.thread_state() == NULL || python.holds_lock())
        return OTHER;
    int state = python.lock();
    object *frame = python.frame();
    object *owned = NULL;
    enum role role = role_of(frame);
    for (enum role inner = role; inner == PASSES_ON || inner == TYPE_TEST;) {
        frame = python.caller_of(frame);
        python.release(owned);
        owned = frame;
        inner = role_of(frame);
        role = inner == MODULE_SEARCH || role == PASSES_ON ? inner : role;
    }
    python.release(owned);
    python.unlock(state);
    return role;
}

bool is_module_search(const void *caller)
{
    return is_within(interpreter, caller) && ask_python() == MODULE_SEARCH;
}

static bool is_os_stat(const void *caller)
{
    return caller == os_stats[0] || caller == os_stats[1];
}

void meet_caller_of_stat(const void *caller)
{
    enum { CALLS_AT_START = 300 };
    static int calls;
    if (calls >= CALLS_AT_START)
        return;
    calls++;
    if (!is_os_stat(caller) && is_module_search(caller))
        os_stats[os_stats[0] != NULL] = caller;
}

enum interest interest_in_status(const void *caller)
{
    if (is_within(r_file_exists, caller))
        return WANTS_TYPE;
    enum role role = is_os_stat(caller) ? ask_python() : OTHER;
    return role == MODULE_SEARCH ? WANTS_MODULES : role == TYPE_TEST ? WANTS_TYPE : WANTS_ALL;
}
