#include "gate/admission.h"

#include <ctype.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>

#include "base/text.h"
#include "supervisor/runner_spec.h"

/* Each program prints this and then a 1 or a 0 for each package; start-up files may print too. */
#define ANSWER_MARK "installed:"

/* The first line keeps a file in the current folder from standing in for a standard module. */
static const char python_program[] =
    "import sys; sys.path[:] = filter(None, sys.path)\n"
    "import importlib.metadata, importlib.util\n"
    "def installed(name):\n"
    "    if any(importlib.metadata.distributions(name=name)):\n"
    "        return True\n"
    "    spec = name.isidentifier() and importlib.util.find_spec(name)\n"
    "    return bool(spec and spec.origin)\n"
    "print('" ANSWER_MARK "', *(int(installed(name)) for name in sys.argv[1:]), sep='')\n";

static const char r_program[] = "cat('" ANSWER_MARK "', vapply(commandArgs(TRUE), function(name) "
                                "length(find.package(name, quiet = TRUE)), 0L), sep = '')";

static bool is_package_name(const char *name)
{
    for (const char *c = name; *c != '\0'; c++)
        if (!isalnum((unsigned char)*c) && strchr("._-", *c) == NULL)
            return false;
    return name[0] != '\0' && name[0] != '-';
}

char *admission_packages(const struct settings *settings, enum language language,
                         struct strv *packages)
{
    for (size_t i = 0; i < settings->require.count; i++) {
        const char *entry = settings->require.items[i];
        bool is_r = strncasecmp(entry, "r:", 2) == 0;
        bool prefixed = is_r || text_starts_with(entry, "python:");
        const char *name = prefixed ? strchr(entry, ':') + 1 : entry;
        if (!is_package_name(name))
            return xasprintf("The setting `require` lists \"%s\", which is not a package name. "
                             "Write names alone, as in pandas,r:ggplot2.",
                             entry);
        if (is_r == (language == LANGUAGE_R))
            strv_add(packages, name);
    }
    return NULL;
}

char *admission_launch(enum language language, const char *python, const struct strv *packages,
                       struct launch *launch)
{
    /* The runner's own launch tells which interpreter would run the cells. */
    const struct runner_spec spec =
        runner_spec_built_in(language, &(struct runner_options){.python = python});
    struct launch runner;
    launch_init(&runner);
    char *problem = runner_spec_launch(&spec, &runner);
    if (problem == NULL) {
        strv_add(&launch->argv, runner.argv.items[0]);
        strv_extend(&launch->readable, &runner.readable);
        launch_setenv(launch, "R_HOME", NULL);
        if (language == LANGUAGE_R)
            strv_add_each(&launch->argv, "--no-echo", "--no-save", "--no-restore", "-e", r_program,
                          "--args", NULL);
        else
            strv_add_each(&launch->argv, "-c", python_program, NULL);
        strv_extend(&launch->argv, packages);
    } else {
        replace_string(&problem, xasprintf("This kernel requires the package %s. %s",
                                           packages->items[0], problem));
    }
    launch_free(&runner);
    return problem;
}

static void add_names(struct buf *out, const struct strv *names, const char *between)
{
    for (size_t i = 0; i < names->count; i++)
        buf_printf(out, "%s%s", i ? between : "", names->items[i]);
}

static char *say_what_to_install(enum language language, const char *python,
                                 const struct strv *missing)
{
    struct buf out = {0};
    buf_printf(&out, "Required %s packages are missing: ", language == LANGUAGE_R ? "R" : "Python");
    add_names(&out, missing, ", ");
    if (language == LANGUAGE_R) {
        buf_puts(&out, ". Install them with `install.packages(c(\"");
        add_names(&out, missing, "\", \"");
        buf_puts(&out, "\"))");
    } else {
        buf_printf(&out, ". Install them with `%s -m pip install ", python);
        add_names(&out, missing, " ");
    }
    buf_puts(&out, "`, then run the cell again.");
    return buf_take(&out);
}

static char *say_lookup_failed(const struct job_result *result)
{
    struct buf out = {0};
    buf_puts(&out, "The packages that `require` lists could not be checked: ");
    const char *cause =
        result->start_error ? strerror(result->start_error) : buf_text(&result->err);
    if (result->cut_short || *cause == '\0')
        cause = "the interpreter gave no answer";
    enum { LONGEST_CAUSE = 500 };
    size_t size = strlen(cause);
    size_t shown = size < LONGEST_CAUSE ? size : LONGEST_CAUSE;
    text_add_utf8(&out, cause + size - shown, shown);
    return buf_take(&out);
}

char *admission_refusal(enum language language, const char *python, const struct strv *packages,
                        const struct job_result *result)
{
    const char *mark = strstr(buf_text(&result->out), ANSWER_MARK);
    const char *answers = mark ? mark + strlen(ANSWER_MARK) : "";
    if (strspn(answers, "01") != packages->count)
        return say_lookup_failed(result);
    struct strv missing = {0};
    for (size_t i = 0; i < packages->count; i++)
        if (answers[i] == '0')
            strv_add(&missing, packages->items[i]);
    char *refusal = missing.count ? say_what_to_install(language, python, &missing) : NULL;
    strv_free(&missing);
    return refusal;
}
