#include "ledger/write/notebook_name.h"

#include <stdlib.h>
#include <string.h>

#include "base/fs.h"
#include "base/text.h"
#include "ledger/platform.h"
#include "ledger/sql.h"

static void hold(struct notebook_name *name)
{
    fs_close(&name->fd);
    if (name->now != NULL && text_ends_with(name->now, ".ipynb"))
        name->fd = platform_hold_file(name->now);
    replace_string(&name->real, name->fd >= 0 ? platform_path_of(name->fd) : NULL);
    if (name->real == NULL)
        fs_close(&name->fd);
}

void notebook_name_init(struct notebook_name *name, const char *given)
{
    *name = (struct notebook_name){.given = xstrdup(given), .now = xstrdup(given), .fd = -1};
    hold(name);
}

void notebook_name_free(struct notebook_name *name)
{
    fs_close(&name->fd);
    free(name->given);
    free(name->now);
    free(name->real);
}

void notebook_name_recall(struct notebook_name *name, struct ledger *ledger)
{
    if (name->given == NULL || name->fd >= 0)
        return;
    char *later = sql_string(
        ledger, "SELECT notebook FROM sessions WHERE given_notebook = ? ORDER BY id DESC LIMIT 1",
        SQL_TEXT(name->given));
    if (later != NULL) {
        replace_string(&name->now, later);
        hold(name);
    }
}

/* The client may reach the folder through a link, and the next kernel's name has to match. */
static char *as_the_client_spells(const struct notebook_name *name, const char *moved)
{
    size_t spelled = strlen(name->now);
    size_t real = strlen(name->real);
    while (spelled > 0 && real > 0 && name->now[spelled - 1] == name->real[real - 1]) {
        spelled--;
        real--;
    }
    for (; spelled > 0 && name->real[real] != '/' && name->real[real] != '\0'; real++)
        spelled++;
    return strncmp(moved, name->real, real) == 0
               ? xasprintf("%.*s%s", (int)spelled, name->now, moved + real)
               : xstrdup(moved);
}

static size_t count_hidden_names(const char *path)
{
    size_t count = 0;
    for (; (path = strstr(path, "/.")) != NULL; path++)
        count++;
    return count;
}

static void look(struct notebook_name *name)
{
    char *moved = name->fd >= 0 ? platform_path_of(name->fd) : NULL;
    if (moved != NULL && !text_is(moved, name->real)) {
        /* Otherwise it is deleted, in the trash, or the backup of a new file that has its name. */
        if (text_ends_with(moved, ".ipynb") &&
            count_hidden_names(moved) <= count_hidden_names(name->real)) {
            replace_string(&name->now, as_the_client_spells(name, moved));
            name->is_renamed = true;
        }
        hold(name);
    }
    free(moved);
}

void notebook_name_follow(struct notebook_name *name, struct ledger *ledger, int64_t session)
{
    look(name);
    if (!name->is_renamed)
        return;
    char *entered =
        sql_string(ledger, "SELECT notebook FROM sessions WHERE id = ?", SQL_INT(session));
    /* A session from before the file was made is of another Untitled.ipynb. */
    if (entered != NULL && !text_is(entered, name->now))
        sql_run(
            ledger,
            "UPDATE sessions SET notebook = ?1, given_notebook = iif(id = ?2, ?3, given_notebook)"
            " WHERE id = ?2 OR (notebook = ?4 AND started >= ?5)",
            SQL_TEXT(name->now), SQL_INT(session), SQL_TEXT(name->given), SQL_TEXT(entered),
            sql_time(platform_birth_time(name->fd)));
    free(entered);
}
