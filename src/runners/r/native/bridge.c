/* Joins R's console and the runner's R code to the gateway. */
#include <dlfcn.h>
#include <string.h>
#include <unistd.h>

#include "runners/r/native/inbox.h"
#include "runners/r/native/outbox.h"
#include "runners/r/native/values.h"

R_ENTRY SEXP cellgate_open(void);
R_ENTRY SEXP cellgate_read_console_with(SEXP function);
R_ENTRY SEXP cellgate_send(SEXP frame, SEXP parts, SEXP urgent);
R_ENTRY SEXP cellgate_ask(SEXP frame, SEXP parts);
R_ENTRY SEXP cellgate_has_request(void);
R_ENTRY SEXP cellgate_next_request(void);
R_ENTRY SEXP cellgate_check_interrupt(void);
R_ENTRY SEXP cellgate_note_interrupt(void);
R_ENTRY SEXP cellgate_trace_quietly(SEXP begin);
R_ENTRY SEXP cellgate_name_source(SEXP url, SEXP server);
R_ENTRY SEXP cellgate_at_top_level(SEXP function);

static pid_t runner_pid;
static SEXP console_reader;

static void write_console(const char *text, int size, int is_error)
{
    outbox_text(is_error, text, (size_t)size);
}

SEXP cellgate_open(void)
{
    outbox_open();
    if (!inbox_open())
        return Rf_ScalarLogical(false);
    runner_pid = getpid();
    R_Outputfile = R_Consolefile = NULL;
    ptr_R_WriteConsole = NULL;
    ptr_R_WriteConsoleEx = write_console;
    return Rf_ScalarLogical(true);
}

static int read_console(const char *prompt, unsigned char *line, int room, int remember)
{
    SEXP shown = Rf_protect(Rf_ScalarString(Rf_mkCharLenCE(prompt, (int)strlen(prompt), CE_UTF8)));
    SEXP typed = Rf_eval(Rf_protect(Rf_lang2(console_reader, shown)), R_BaseEnv);
    Rf_unprotect(2);
    if (typed == R_NilValue)
        return 0;
    snprintf((char *)line, (size_t)room, "%.*s\n", room - 2, R_CHAR(STRING_ELT(typed, 0)));
    return 1;
}

/* The function takes a prompt, and returns a line or NULL at the end of input. */
SEXP cellgate_read_console_with(SEXP function)
{
    R_PreserveObject(function);
    console_reader = function;
    ptr_R_ReadConsole = read_console;
    return R_NilValue;
}

/* A call of 0 is none. */
static struct buf encode_frame(SEXP frame, SEXP parts, json_int_t call)
{
    struct buf line = {0}, body = {0};
    value_add_json(&line, frame);
    buf_resize(&line, line.size - strlen("}"));
    if (call > 0)
        json_add_count_member(&line, "call", call);
    for (ptrdiff_t i = 0; i < Rf_xlength(parts); i++) {
        size_t start = body.size;
        value_add_json(&body, VECTOR_ELT(parts, i));
        buf_printf(&line, "%s%zu", i == 0 ? ",\"parts\":[" : ",", body.size - start);
    }
    buf_puts(&line, Rf_xlength(parts) > 0 ? "]}\n" : "}\n");
    buf_add(&line, buf_text(&body), body.size);
    buf_free(&body);
    return line;
}

SEXP cellgate_send(SEXP frame, SEXP parts, SEXP urgent)
{
    struct buf bytes = encode_frame(frame, parts, 0);
    outbox_frame(&bytes, Rf_asLogical(urgent));
    buf_free(&bytes);
    return R_NilValue;
}

static SEXP take_value(json_t *json)
{
    SEXP value = value_from_json(json);
    json_decref(json);
    return value;
}

SEXP cellgate_ask(SEXP frame, SEXP parts)
{
    static json_int_t calls;
    struct buf bytes = encode_frame(frame, parts, ++calls);
    json_t *answer = inbox_ask(&bytes, calls);
    buf_free(&bytes);
    return take_value(answer);
}

SEXP cellgate_has_request(void)
{
    return Rf_ScalarLogical(inbox_has_request());
}

SEXP cellgate_next_request(void)
{
    return take_value(inbox_next_request());
}

SEXP cellgate_check_interrupt(void)
{
    R_CheckUserInterrupt();
    return R_NilValue;
}

SEXP cellgate_note_interrupt(void)
{
    inbox_note_interrupt();
    return R_NilValue;
}

SEXP cellgate_trace_quietly(SEXP begin)
{
    void (*tell_tracer)(void) =
        (void (*)(void))dlsym(RTLD_DEFAULT, Rf_asLogical(begin) ? "cellgate_trace_quiet_begin"
                                                                : "cellgate_trace_quiet_end");
    if (tell_tracer != NULL)
        tell_tracer();
    return R_NilValue;
}

SEXP cellgate_name_source(SEXP url, SEXP server)
{
    void (*tell_tracer)(const char *, const char *) =
        (void (*)(const char *, const char *))dlsym(RTLD_DEFAULT, "cellgate_trace_name_source");
    if (tell_tracer != NULL)
        tell_tracer(R_CHAR(STRING_ELT(url, 0)), R_CHAR(STRING_ELT(server, 0)));
    return R_NilValue;
}

static void call_function(void *function)
{
    Rf_eval(Rf_protect(Rf_lang1(function)), R_BaseEnv);
    Rf_unprotect(1);
}

/*
 * Calls the function under a top level of its own, where a jump that no handler can catch ends.
 * False after such a jump.
 */
SEXP cellgate_at_top_level(SEXP function)
{
    bool returned = R_ToplevelExec(call_function, function);
    /* A forked child that comes back here would answer in its parent's place. */
    if (getpid() != runner_pid)
        _exit(0);
    return Rf_ScalarLogical(returned);
}
