/* cellgate runner: the Python runner as one file, made of the same modules as the built-in one. */
#include <dirent.h>
#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "base/fs.h"
#include "base/json.h"
#include "base/text.h"
#include "cli/command.h"
#include "config/resources.h"

enum { LARGEST_MODULE = 1 << 20 };

static bool add_file(struct buf *out, const char *path)
{
    if (fs_read_file(path, LARGEST_MODULE, out))
        return true;
    fprintf(stderr, "cellgate: cannot read %s: %s; install cellgate again\n", path,
            strerror(errno));
    return false;
}

/* A JSON string with no surrogate escapes is also a Python string. */
static bool add_module(struct buf *out, const char *package, const char *path)
{
    struct buf source = {0};
    bool read = add_file(&source, path);
    buf_puts(out, "    ");
    json_add_text(out, fs_path_within(package, path));
    buf_puts(out, ": ");
    json_add_string(out, buf_text(&source), source.size);
    buf_puts(out, ",\n");
    buf_free(&source);
    return read;
}

static bool add_modules(struct buf *out, const char *package, const char *folder)
{
    struct dirent **entries = NULL;
    int count = scandir(folder, &entries, NULL, alphasort);
    bool whole = count >= 0 || add_file(out, folder);
    for (int i = 0; i < count; i++) {
        const char *name = entries[i]->d_name;
        char *path = xasprintf("%s/%s", folder, name);
        char *marker = xasprintf("%s/__init__.py", path);
        if (text_ends_with(name, ".py"))
            whole = whole && add_module(out, package, path);
        else if (name[0] != '.' && access(marker, F_OK) == 0)
            whole = whole && add_modules(out, package, path);
        free(marker);
        free(path);
        free(entries[i]);
    }
    free((void *)entries);
    return whole;
}

static enum exit_status run(int argc, char **argv)
{
    if (argc != 2 || strcmp(argv[1], "python") != 0) {
        fputs("cellgate: only Python has a runner to print: use cellgate runner python\n", stderr);
        return EXIT_USAGE;
    }
    char *loader = resource_data("src/runners/python/standalone.py");
    char *package = resource_data("src/runners/python/cellgate_runner");
    struct buf out = {0};
    buf_puts(&out, "#!/usr/bin/env python3\n");
    bool done = add_file(&out, loader);
    buf_puts(&out, "\n\nmain({\n");
    done = done && add_modules(&out, package, package);
    buf_puts(&out, "})\n");
    if (done && !fs_write_all(STDOUT_FILENO, out.data, out.size)) {
        fprintf(stderr, "cellgate: cannot write the runner: %s\n", strerror(errno));
        done = false;
    }
    buf_free(&out);
    free(package);
    free(loader);
    return done ? EXIT_FINE : EXIT_NO;
}

const struct command command_runner = {
    .name = "runner",
    .arguments = "python",
    .summary = "Print a self-contained runner for another machine",
    .access = NOTEBOOK_NOBODY,
    .run = run,
};
