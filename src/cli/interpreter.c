#include "cli/interpreter.h"

#include <stdlib.h>
#include <string.h>

#include "base/fs.h"
#include "config/resources.h"
#include "process/job.h"
#include "supervisor/runner_spec.h"

enum { ANSWER_SECONDS = 60, OLDEST_PYTHON_MINOR = 9 };

/* Each question prints this line after any start-up chatter, then the fields, one a line. */
#define MARK "cellgate-answer"
enum field { FIELD_PATH, FIELD_VERSION, FIELD_PREFIX, FIELD_PACKAGES };

/* Valid in Python 2 as well, so that its version can be named. */
static const char python_question[] =
    "import sys\n"
    "sys.path = [folder for folder in sys.path if folder]\n"
    "fields = [sys.executable, '%d.%d.%d' % sys.version_info[:3], sys.prefix]\n"
    "if sys.version_info >= (3, 4):\n"
    "    from importlib.util import find_spec\n"
    "    fields += [name for name in ('IPython', 'debugpy') if find_spec(name)]\n"
    "print('\\n'.join(['" MARK "'] + fields))\n";

static const char r_question[] =
    "wanted <- c('jsonlite', 'repr', 'IRdisplay');"
    "writeLines(c('" MARK "', file.path(R.home('bin'), 'R'), format(getRversion()), R.home(),"
    "             basename(find.package(wanted, quiet = TRUE))))";

static const char python_compiler[] =
    "import compileall, os, sys\n"
    "package, cache = os.path.realpath(sys.argv[1]), sys.argv[2]\n"
    "writable = os.access(package, os.W_OK) and not os.path.exists(package + '/../packaged')\n"
    "sys.pycache_prefix = None if writable else cache\n"
    "compileall.compile_dir(package, quiet=2)\n";

/* Takes the launch. */
static char *ask(struct interpreter *interpreter, const char *program, struct launch *launch)
{
    struct job_result result;
    job_run(launch, NULL, ANSWER_SECONDS, &result);

    const char *answer = strstr(buf_text(&result.out), MARK "\n");
    struct strv fields = {0};
    if (job_succeeded(&result) && answer != NULL)
        strv_split(&fields, answer + strlen(MARK), '\n');
    char *problem = NULL;
    if (fields.count >= FIELD_PACKAGES) {
        interpreter->path = xstrdup(fields.items[FIELD_PATH]);
        interpreter->version = xstrdup(fields.items[FIELD_VERSION]);
        interpreter->prefix = xstrdup(fields.items[FIELD_PREFIX]);
        for (size_t i = FIELD_PACKAGES; i < fields.count; i++)
            strv_add(&interpreter->packages, fields.items[i]);
    } else {
        const char *why = result.start_error ? strerror(result.start_error)
                          : result.err.size  ? buf_text(&result.err)
                                             : "it gave no answer";
        problem = xasprintf("%s does not work as an interpreter: %.*s. `cellgate doctor` checks "
                            "the set-up, and --python PATH picks another Python.",
                            program, (int)strcspn(why, "\n"), why);
    }
    strv_free(&fields);
    job_result_free(&result);
    return problem;
}

static char *active_python(void)
{
    static const char *const environments[] = {"VIRTUAL_ENV", "CONDA_PREFIX"};
    char *found = NULL;
    for (size_t i = 0; found == NULL && i < COUNT_OF(environments); i++) {
        const char *prefix = getenv(environments[i]);
        if (prefix == NULL || *prefix == '\0')
            continue;
        char *path = xasprintf("%s/bin/python", prefix);
        found = fs_find_program(path);
        free(path);
    }
    if (found == NULL)
        found = fs_find_program("python3");
    return found ? found : fs_find_program("python");
}

static bool is_supported_python(const char *version)
{
    char *rest = NULL;
    long major = strtol(version, &rest, 10);
    return major == 3 && *rest == '.' && strtol(rest + 1, NULL, 10) >= OLDEST_PYTHON_MINOR;
}

char *interpreter_ask_python(struct interpreter *python, const char *named)
{
    char *program = named ? fs_find_program(named) : active_python();
    if (program == NULL && named != NULL)
        return xasprintf("there is no Python at %s", named);
    if (program == NULL)
        return xstrdup("there is no Python on PATH; install python3, or name one with --python");
    /* It starts in this folder, where a shim may look, but must run nothing that lies here. */
    struct launch launch;
    launch_init(&launch);
    strv_add_each(&launch.argv, program, "-c", python_question, NULL);
    launch_setenv(&launch, "PYTHONSAFEPATH", "1");
    char *problem = ask(python, program, &launch);
    if (python->path != NULL && !is_supported_python(python->version)) {
        problem = xasprintf("%s is Python %s, and cellgate needs 3.%d or later; name another with "
                            "--python",
                            program, python->version, OLDEST_PYTHON_MINOR);
        interpreter_free(python);
    } else if (python->path != NULL && named != NULL) {
        /* What PATH gave may be a shim that picks by folder, but a wrapper that is named is meant.
         */
        replace_string(&python->path, xstrdup(program));
    }
    free(program);
    return problem;
}

char *interpreter_ask_r(struct interpreter *r, const struct interpreter *python)
{
    /* The R to ask is the one that a kernel would start. */
    struct launch runner;
    launch_init(&runner);
    char *problem = runner_spec_launch_r(&(struct runner_options){.python = python->path}, &runner);
    if (problem == NULL) {
        const char *program = runner.argv.items[0];
        struct launch launch;
        launch_init(&launch);
        strv_add_each(&launch.argv, program, "--no-echo", "--no-restore", "-e", r_question, NULL);
        /* R would run this folder's .Rprofile. */
        launch.folder = xstrdup("/");
        problem = ask(r, program, &launch);
    }
    launch_free(&runner);
    return problem;
}

void interpreter_compile_runner(const struct interpreter *python)
{
    struct launch launch;
    launch_init(&launch);
    strv_add_each(&launch.argv, python->path, "-I", "-c", python_compiler, NULL);
    strv_push(&launch.argv, resource_data("src/runners/python/cellgate_runner"));
    strv_push(&launch.argv, fs_user_path(USER_CACHE, "python"));
    struct job_result result;
    job_run(&launch, NULL, ANSWER_SECONDS, &result);
    job_result_free(&result);
}

void interpreter_free(struct interpreter *interpreter)
{
    free(interpreter->path);
    free(interpreter->version);
    free(interpreter->prefix);
    strv_free(&interpreter->packages);
    *interpreter = (struct interpreter){0};
}
