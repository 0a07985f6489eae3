#include "base/clock.h"
#include "base/text.h"
#include "cli/cli.h"
#include "cli/table.h"
#include "linger/card.h"

static void print_json(const json_t *card)
{
    static const char *const copied[] = {"session_id", "state", "language", "notebook",
                                         "folder",     "host",  "pid"};
    static const char *const times[] = {"started", "left", "ends"};
    struct buf line = {0};
    buf_putc(&line, '{');
    for (size_t i = 0; i < COUNT_OF(copied); i++)
        json_add_value_member(&line, copied[i], json_object_get(card, copied[i]));
    for (size_t i = 0; i < COUNT_OF(times); i++)
        json_add_time_member(&line, times[i], card_time(card, times[i]));
    buf_putc(&line, '}');
    print_line(&line);
}

static void add_row(struct table *table, const json_t *card)
{
    const char *id = json_text(card, "session_id");
    const char *notebook = json_text(card, "notebook");
    bool is_lingering = card_is_lingering(card);
    table_add(table, STYLE_ID, "%.8s", id);
    table_add(table, is_lingering ? STYLE_WARNING : STYLE_PLAIN, "%s%s", json_text(card, "state"),
              text_is(cli_notebook_session(), id) ? " (this one)" : "");
    table_add_duration(table, is_lingering ? card_time(card, "ends") - clock_wall() : -1);
    table_add_time(table, card_time(card, "started"));
    table_add(table, STYLE_PLAIN, "%s", json_text(card, "language"));
    table_add(table, STYLE_PLAIN, "%s",
              json_flag(card, "is_far", false) ? json_text(card, "host") : "");
    table_add(table, STYLE_PLAIN, "%s", notebook ? notebook : json_text(card, "folder"));
}

static void print_table(const json_t *cards)
{
    struct table *table = table_new("Session", "State", ">Ends in", "Started", "Language",
                                    "Other host", "Notebook or folder", NULL);
    table_offer_column(table, "Started");
    for (size_t i = 0; i < json_array_size(cards); i++)
        add_row(table, json_array_get(cards, i));
    table_print(table);
}

static void list(const struct cli *cli)
{
    json_t *cards = cards_load();
    if (cli->json)
        for (size_t i = 0; i < json_array_size(cards); i++)
            print_json(json_array_get(cards, i));
    else if (json_array_size(cards) > 0)
        print_table(cards);
    else
        print_note(STYLE_PLAIN, "No kernel with linger set is running.");
    json_decref(cards);
}

static enum exit_status run(int argc, char **argv)
{
    struct cli cli;
    enum exit_status status = cli_begin(&cli, argc, argv, NULL, 0, 0);
    if (status == EXIT_FINE)
        list(&cli);
    return cli_end(&cli, status);
}

const struct command command_kernels = {
    .name = "kernels",
    .arguments = "[--json]",
    .summary = "List your kernels that can outlive their client, in all projects",
    .access = NOTEBOOK_PEOPLE,
    .run = run,
};
