#include "cli/kernelspec.h"

#include <ctype.h>
#include <dirent.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "base/fs.h"
#include "base/text.h"
#include "cli/print.h"

enum { SPEC_LIMIT = 1 << 20 };

static bool is_spec_name(const char *name)
{
    for (const char *at = name; *at != '\0'; at++)
        if (!isalnum((unsigned char)*at) && strchr("._-", *at) == NULL)
            return false;
    return name[strspn(name, ".")] != '\0';
}

enum exit_status spec_choice_check(const struct cli *cli, const struct spec_choice *choice)
{
    if (choice->user + choice->sys_prefix + (choice->prefix != NULL) > 1)
        return cli_usage_error(cli, "give only one of --user, --sys-prefix and --prefix");
    if (text_is(choice->prefix, ""))
        return cli_usage_error(cli, "--prefix is empty");
    if (choice->name != NULL && !is_spec_name(choice->name))
        return cli_usage_error(cli, "'%s' cannot name a kernel: use letters, digits, '.', '_', '-'",
                               choice->name);
    return EXIT_FINE;
}

static char *user_kernels(void)
{
    const char *jupyter = getenv("JUPYTER_DATA_DIR");
    const char *data = getenv("XDG_DATA_HOME");
    if (jupyter != NULL && *jupyter != '\0')
        return xasprintf("%s/kernels", jupyter);
    if (data != NULL && *data != '\0')
        return xasprintf("%s/jupyter/kernels", data);
    return xasprintf("%s/.local/share/jupyter/kernels", fs_home());
}

static char *prefix_kernels(const char *prefix)
{
    /* The shell leaves the tilde of --prefix=~/x alone. */
    bool in_home = text_is(prefix, "~") || text_starts_with(prefix, "~/");
    return xasprintf("%s%s/share/jupyter/kernels", in_home ? fs_home() : "", prefix + in_home);
}

char *spec_choice_folder(const struct spec_choice *choice, const struct interpreter *python)
{
    if (choice->sys_prefix)
        return prefix_kernels(python->prefix);
    return choice->prefix ? prefix_kernels(choice->prefix) : user_kernels();
}

json_t *kernelspec_read(const char *folder)
{
    char *path = xasprintf("%s/kernel.json", folder);
    struct buf text = {0};
    json_t *spec = NULL;
    if (fs_read_file(path, SPEC_LIMIT, &text))
        spec = json_parse(buf_text(&text), text.size, NULL);
    buf_free(&text);
    free(path);
    return spec;
}

bool kernelspec_is_ours(const json_t *spec)
{
    return json_object_get(json_object_get(spec, "metadata"), "cellgate") != NULL;
}

const char *kernelspec_argument(const json_t *spec, const char *option)
{
    const json_t *argv = json_object_get(spec, "argv");
    for (size_t i = 0; i < json_array_size(argv); i++)
        if (text_is(json_string_value(json_array_get(argv, i)), option))
            return json_string_value(json_array_get(argv, i + 1));
    return NULL;
}

void kernelspec_list(struct strv *folders, const char *kernels)
{
    struct dirent **entries = NULL;
    int count = scandir(kernels, &entries, NULL, alphasort);
    for (int i = 0; i < count; i++) {
        char *folder = xasprintf("%s/%s", kernels, entries[i]->d_name);
        json_t *spec = is_spec_name(entries[i]->d_name) ? kernelspec_read(folder) : NULL;
        if (kernelspec_is_ours(spec) && !strv_contains(folders, folder))
            strv_add(folders, folder);
        json_decref(spec);
        free(folder);
        free(entries[i]);
    }
    free(entries);
}

void kernelspec_list_all(struct strv *folders, const struct interpreter *python)
{
    struct strv places = {0};
    const char *search_path = getenv("JUPYTER_PATH");
    strv_split(&places, search_path ? search_path : "", ':');
    for (size_t i = 0; i < places.count; i++)
        replace_string(&places.items[i], xasprintf("%s/kernels", places.items[i]));
    strv_push(&places, user_kernels());
    if (python->prefix != NULL)
        strv_push(&places, prefix_kernels(python->prefix));
    strv_push(&places, prefix_kernels("/usr/local"));
    strv_push(&places, prefix_kernels("/usr"));
    for (size_t i = 0; i < places.count; i++)
        kernelspec_list(folders, places.items[i]);
    strv_free(&places);
}

void kernelspec_announce(const struct cli *cli, const char *verb, const char *folder)
{
    if (!cli->json) {
        print_styled(STYLE_PLAIN, "%s %s", verb, folder);
        putchar('\n');
        return;
    }
    struct buf line = {0};
    buf_putc(&line, '{');
    json_add_text_member(&line, "name", strrchr(folder, '/') + 1);
    json_add_text_member(&line, "path", folder);
    buf_putc(&line, '}');
    print_line(&line);
    buf_free(&line);
}
