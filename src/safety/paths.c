/* Which paths may be read, written and deleted. Paths are judged by their text alone. */
#include <fnmatch.h>
#include <limits.h>
#include <stdlib.h>
#include <string.h>

#include "base/fs.h"
#include "base/text.h"
#include "config/credentials.h"
#include "safety/screen.h"

/* What may not be written: patterns for the path or a folder above it. */
static const struct {
    enum rule rule;
    const char *patterns;
} guarded[] = {
    {RULE_LEDGER, "*/.cellgate */.config/cellgate */.local/state/cellgate"},
    {RULE_PRIVILEGE, "/etc/sudoers* /etc/passwd /etc/group /etc/pam.d"},
    {RULE_PERSISTENCE,
     "~/.bashrc ~/.bash_profile ~/.bash_login ~/.bash_logout ~/.profile ~/.zshrc ~/.zshenv "
     "~/.zprofile ~/.Rprofile ~/.gitconfig ~/.ssh/authorized_keys ~/.config/autostart "
     "~/.config/systemd ~/.config/fish ~/.ipython/*/startup ~/.local/share/jupyter/kernels "
     "~/Library/LaunchAgents /etc/cron* /var/spool/cron /etc/systemd /etc/init.d /etc/rc.local "
     "/etc/profile* /etc/bash.bashrc /etc/ld.so.preload */.git/hooks */.git/config "
     "*/site-packages/sitecustomize.py */site-packages/usercustomize.py"},
    {RULE_WIPE, "/dev/sd[a-z]* /dev/[hv]d[a-z]* /dev/xvd* /dev/nvme* /dev/mmcblk* /dev/mapper"},
};

static void add_components(struct buf *path, const char *text)
{
    while (*(text += strspn(text, "/")) != '\0') {
        size_t size = strcspn(text, "/");
        if (size == 2 && text_starts_with(text, "..")) {
            const char *slash = strrchr(buf_text(path), '/');
            if (strchr(buf_text(path), *UNKNOWN) != NULL) {
                buf_free(path);
                buf_puts(path, UNKNOWN);
            } else if (slash != NULL) {
                buf_resize(path, (size_t)(slash - path->data));
            }
        } else if (size != 1 || *text != '.') {
            buf_printf(path, "/%.*s", (int)size, text);
        }
        text += size;
    }
}

/* Absolute and without dots, or starting with UNKNOWN. */
static char *resolve(const struct screen *screen, const char *text)
{
    struct buf path = {0};
    size_t first = strcspn(text, "/");
    const char *start = *text == '/' ? "" : screen->folder;
    if (is_listed(text, first, "~ $HOME ${HOME}")) {
        start = screen->bounds->home;
        text += first;
    } else if (*text == *UNKNOWN || *text == '~') {
        start = NULL;
        text += first;
    }
    if (start == NULL)
        buf_puts(&path, UNKNOWN);
    else
        add_components(&path, start);
    add_components(&path, text);
    if (path.size == 0)
        buf_putc(&path, '/');
    return buf_take(&path);
}

static bool is_within(const char *folder, const char *path)
{
    return folder != NULL && fs_path_within(folder, path) != NULL;
}

/* A pattern from "~/" stands for anyone's home, so for any folder outside the workspace. */
static bool matches(const struct screen *screen, const char *pattern, const char *path)
{
    if (*pattern != '~')
        return fnmatch(pattern, path, FNM_LEADING_DIR) == 0;
    const char *at_home = fs_path_within(screen->bounds->home, path);
    if (at_home != NULL && fnmatch(pattern + 2, at_home, FNM_LEADING_DIR) == 0)
        return true;
    /* Projects have files of these names too. */
    if (is_listed(pattern, strlen(pattern), "~/.env ~/.Renviron ~/.Rprofile ~/.npmrc") ||
        is_within(screen->bounds->workspace, path))
        return false;
    for (const char *slash = path; (slash = strchr(slash, '/')) != NULL; slash++)
        if (slash[1] == pattern[2] && fnmatch(pattern + 1, slash, FNM_LEADING_DIR) == 0)
            return true;
    return false;
}

static bool is_credential(const struct screen *screen, const char *path)
{
    for (const char *const *pattern = credential_paths; *pattern != NULL; pattern++)
        if (matches(screen, *pattern, path))
            return true;
    return text_is(screen->bounds->connection_file, path);
}

static enum rule rule_against_writing(const struct screen *screen, const char *path)
{
    if (is_within(screen->bounds->ledger, path) || is_within(screen->bounds->settings, path))
        return RULE_LEDGER;
    for (size_t i = 0; i < COUNT_OF(guarded); i++) {
        for (const char *at = guarded[i].patterns; *at != '\0'; at += strspn(at, " ")) {
            char *pattern = xmemdup(at, strcspn(at, " "));
            bool found = matches(screen, pattern, path);
            at += strlen(pattern);
            free(pattern);
            if (found)
                return guarded[i].rule;
        }
    }
    return RULE_NONE;
}

/* One named thing in a temporary folder, unless the workspace or the home is kept in that thing. */
static bool is_scratch(const struct bounds *bounds, const char *path)
{
    const char *folders[] = {bounds->temporary, "/tmp", "/var/tmp", "/dev/shm"};
    for (size_t i = 0; i < COUNT_OF(folders); i++) {
        const char *inside = folders[i] ? fs_path_within(folders[i], path) : NULL;
        if (inside == NULL)
            continue;
        char *top = xmemdup(path, (size_t)(inside - path) + strcspn(inside, "/"));
        bool named = *inside != '\0' && *inside != '*';
        bool shared = is_within(top, bounds->workspace) || is_within(top, bounds->home);
        free(top);
        return named && !shared;
    }
    return false;
}

static enum rule rule_against_deleting(const struct bounds *bounds, const char *path)
{
    const char *inside = fs_path_within(bounds->workspace, path);
    if (inside != NULL)
        return is_within(".git", inside) && !text_ends_with(inside, ".lock") ? RULE_REPOSITORY
                                                                             : RULE_NONE;
    size_t known = strcspn(path, UNKNOWN);
    bool may_lead_inside = path[known] != '\0' && strncmp(path, bounds->workspace, known) == 0;
    return may_lead_inside || is_scratch(bounds, path) ? RULE_NONE : RULE_WIPE;
}

static void screen_path(struct screen *screen, enum access access, const char *text)
{
    enum { WORK_OF_A_PATH = 1 << 12 };
    size_t size = strlen(text);
    if (size == 0 || size > PATH_MAX || text_is(text, UNKNOWN) || strstr(text, "://") != NULL)
        return;
    char *path = resolve(screen, text);
    screen->work += WORK_OF_A_PATH + 16 * strlen(path);
    enum rule rule = access == ACCESS_READ ? RULE_NONE : rule_against_writing(screen, path);
    if (access == ACCESS_DELETE && rule != RULE_LEDGER)
        rule = rule_against_deleting(screen->bounds, path);
    if (rule == RULE_NONE && is_credential(screen, path))
        rule = RULE_CREDENTIALS;
    if (rule != RULE_NONE)
        screen_refuse(screen, rule, text);
    free(path);
}

void screen_paths(struct screen *screen, enum access access, const char *paths)
{
    for (; *paths != '\0' && screen->broken == RULE_NONE; paths += strspn(paths, ITEM_END)) {
        struct value path = {0};
        size_t size = strcspn(paths, ITEM_END);
        value_add(screen, &path, paths, size);
        screen_path(screen, access, buf_text(&path.text));
        value_free(&path);
        paths += size;
    }
}

void screen_change_folder(struct screen *screen, const char *path)
{
    char *folder = resolve(screen, path);
    if (strpbrk(folder, UNKNOWN ITEM_END) != NULL || strlen(folder) > PATH_MAX)
        replace_string(&folder, NULL);
    replace_string(&screen->folder, folder);
}
