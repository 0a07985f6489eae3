#include "lineage/script.h"

#include <stdlib.h>
#include <string.h>

#include "base/text.h"
#include "ledger/read/sessions.h"
#include "lineage/drawing.h"
#include "lineage/replayable.h"

static const char ipython_prelude[] =
    "\nfrom IPython.core.interactiveshell import InteractiveShell as _Shell\n\n"
    "_shell = _Shell.instance(user_ns=globals())\n";

static const char r_prelude[] =
    "\nimport os as _os\nimport subprocess as _subprocess\n\n"
    "_SERVE = '''local({\n"
    "  input <- file(\"stdin\", \"rb\"); done <- file(commandArgs(TRUE), \"wb\", raw = TRUE)\n"
    "  while (length(size <- readLines(input, 1))) {\n"
    "    code <- rawToChar(readBin(input, \"raw\", as.integer(size)))\n"
    "    result <- try(source(exprs = parse(text = code), print.eval = TRUE, echo = FALSE))\n"
    "    writeLines(if (inherits(result, \"try-error\")) \"0\" else \"1\", done); flush(done)\n"
    "  }\n"
    "})'''\n"
    "_r = []\n\n\n"
    "def _run_r(code):\n"
    "    if not _r:\n"
    "        answers, end = _os.pipe()\n"
    "        command = [\"Rscript\", \"-e\", _SERVE, f\"/dev/fd/{end}\"]\n"
    "        process = _subprocess.Popen(command, stdin=_subprocess.PIPE, pass_fds=[end])\n"
    "        _os.close(end)\n"
    "        _r.extend([process, open(answers)])\n"
    "    _r[0].stdin.write(b\"%d\\n%s\" % (len(code.encode()), code.encode()))\n"
    "    _r[0].stdin.flush()\n"
    "    if _r[1].readline() != \"1\\n\":\n"
    "        raise RuntimeError(\"an R cell failed\")\n\n";

/* In doubt it says yes, since IPython runs plain Python too. */
static bool needs_ipython(const struct record *record)
{
    static const char *const signs[] = {"= %", "= !", "=!", "get_ipython", "display(", "await "};
    if (record->language != LANGUAGE_PYTHON)
        return false;
    const char *code = replay_code(record);
    for (size_t i = 0; i < COUNT_OF(signs); i++)
        if (strstr(code, signs[i]) != NULL)
            return true;
    for (const char *line = code; line != NULL; line = strchr(line, '\n')) {
        line += strspn(line, " \t\r\n");
        if (*line == '%' || *line == '!')
            return true;
    }
    return false;
}

static void add_literal(struct buf *out, const char *code, enum language language)
{
    if (language == LANGUAGE_R || strstr(code, "'''") != NULL || strchr(code, '\r') != NULL)
        json_add_text(out, code);
    else
        buf_printf(out, "r'''\n%s\n'''", code);
}

static void add_call(struct buf *out, const char *opening, const char *code, enum language language,
                     const char *closing)
{
    buf_puts(out, opening);
    add_literal(out, code, language);
    buf_puts(out, closing);
}

/* Python takes these lines only at the top of a file, so they go to `head`. */
static void add_plain_code(struct buf *head, struct buf *out, const char *code)
{
    for (size_t size; *code != '\0'; code += size) {
        size = strcspn(code, "\n");
        bool is_future =
            text_starts_with(code, "from __future__ import ") && strcspn(code, "(;\\\n") == size;
        if (is_future)
            buf_printf(head, "%.*s\n", (int)size, code);
        size += code[size] == '\n';
        if (!is_future)
            buf_add(out, code, size);
    }
}

static void add_code(struct buf *head, struct buf *out, const struct record *record,
                     enum language language)
{
    const char *code = replay_code(record);
    code += strspn(code, "\r\n");
    bool may_fail = record->state != STATE_COMPLETED;
    bool is_guest = record->language != language;
    if (may_fail)
        buf_printf(out, "# It ended as %s, so an error is expected.\n", state_names[record->state]);
    if (needs_ipython(record)) {
        add_call(out, "_shell.run_cell(", code, language, may_fail ? ")" : ").raise_error()");
    } else if (may_fail && language == LANGUAGE_R) {
        add_call(out, "try(eval(parse(text = ", code, language, ")))");
    } else if (may_fail) {
        add_call(out, is_guest ? "try:\n    _run_r(" : "try:\n    exec(", code, language,
                 ")\nexcept (Exception, SystemExit):\n    pass");
    } else if (is_guest) {
        add_call(out, "_run_r(", code, language, ")");
    } else {
        add_plain_code(head, out, code);
    }
    if (out->data[out->size - 1] != '\n')
        buf_putc(out, '\n');
}

static char *folder_of(const struct graph *graph, const struct node *cell)
{
    struct stored_session session = {0};
    bool is_known = ledger_load_session(graph->ledger, cell->place.session, &session);
    char *folder = xstrdup(is_known && session.folder ? session.folder : "");
    stored_session_free(&session);
    return folder;
}

/* Both are relative to the workspace. */
static void add_move(struct buf *out, const char *from, const char *to, enum language language)
{
    struct buf way = {0};
    for (const char *rest = from; rest != NULL && *from; rest = strchr(rest + 1, '/'))
        buf_puts(&way, "../");
    buf_puts(&way, to);
    buf_puts(out, language == LANGUAGE_R ? "setwd(" : "__import__(\"os\").chdir(");
    json_add_text(out, buf_text(&way));
    buf_puts(out, ")\n");
    buf_free(&way);
}

static void add_heading(struct buf *out, const char *subject, const char *folder,
                        enum language language)
{
    buf_puts(out, "# The cells behind ");
    text_add_one_line(out, subject, strlen(subject));
    buf_printf(out, ". Run this with %s in the workspace's ",
               language == LANGUAGE_R ? "Rscript" : "Python");
    buf_puts(out, *folder ? "folder " : "top folder");
    text_add_one_line(out, folder, strlen(folder));
    buf_puts(out, ".\n");
}

void script_add(struct buf *out, const struct graph *graph, const char *subject)
{
    struct node **cells = graph_sorted(graph, NODE_CELL);
    bool uses[LANGUAGE_COUNT] = {false};
    bool uses_ipython = false;
    for (struct node **cell = cells; *cell; cell++) {
        uses[(*cell)->record->language] = true;
        uses_ipython |= needs_ipython((*cell)->record);
    }
    enum language language = uses[LANGUAGE_PYTHON] ? LANGUAGE_PYTHON : LANGUAGE_R;
    char *folder = cells[0] ? folder_of(graph, cells[0]) : xstrdup("");
    add_heading(out, subject, folder, language);
    struct buf body = {0};
    buf_puts(&body, uses_ipython ? ipython_prelude : "");
    buf_puts(&body, uses[LANGUAGE_PYTHON] && uses[LANGUAGE_R] ? r_prelude : "");
    for (struct node **cell = cells; *cell; cell++) {
        char *next = folder_of(graph, *cell);
        buf_puts(&body, "\n# %% ");
        drawing_add_label(&body, graph, *cell);
        buf_putc(&body, '\n');
        if (strcmp(folder, next) != 0)
            add_move(&body, folder, next, language);
        replace_string(&folder, next);
        if ((*cell)->place.forgotten != 0)
            buf_puts(&body, "# Its code was forgotten.\n");
        else
            add_code(out, &body, (*cell)->record, language);
    }
    buf_add(out, buf_text(&body), body.size);
    buf_free(&body);
    free(folder);
    free((void *)cells);
}
