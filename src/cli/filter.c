#include "cli/filter.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

#include "base/clock.h"
#include "base/text.h"

static bool parse_age(const char *text, double *wall)
{
    static const char units[] = "smhdw";
    static const double seconds[] = {1, 60, 3600, 86400, 604800};
    char *end = NULL;
    double amount = strtod(text, &end);
    const char *unit = *end != '\0' && end[1] == '\0' ? strchr(units, *end) : NULL;
    if (end == text || unit == NULL || !isfinite(amount) || amount < 0)
        return false;
    *wall = clock_wall() - amount * seconds[unit - units];
    return true;
}

static bool parse_day(const char *text, struct tm *day)
{
    time_t now = time(NULL);
    if (text_is(text, "today") || text_is(text, "yesterday")) {
        localtime_r(&now, day);
        *day = (struct tm){.tm_year = day->tm_year,
                           .tm_mon = day->tm_mon,
                           .tm_mday = day->tm_mday - text_is(text, "yesterday")};
        return true;
    }
    return text_is(strptime(text, "%Y-%m-%d", day), "");
}

/* Local time, unless it ends in Z or an offset, as the times in --json do. */
static bool parse_moment(const char *text, double *wall)
{
    struct tm parts = {.tm_isdst = -1};
    char *rest = strptime(text, "%Y-%m-%d", &parts);
    rest = rest && (*rest == 'T' || *rest == ' ') ? strptime(rest + 1, "%H:%M", &parts) : NULL;
    if (rest == NULL)
        return false;
    double seconds = *rest == ':' ? strtod(rest + 1, &rest) : 0;
    if (!(seconds >= 0 && seconds < 61))
        return false;
    if (*rest == '\0') {
        *wall = (double)mktime(&parts) + seconds;
        return true;
    }
    struct tm zone = {0};
    bool zoned = text_is(strptime(rest, "%z", &zone), "");
    *wall = (double)(timegm(&parts) - zone.tm_gmtoff) + seconds;
    return zoned;
}

bool filter_parse_time(const char *text, bool is_end, double *wall)
{
    struct tm day = {0};
    if (text == NULL)
        return true;
    if (parse_day(text, &day)) {
        day.tm_mday += is_end;
        day.tm_isdst = -1;
        *wall = (double)mktime(&day);
    } else if (!parse_age(text, wall) && !parse_moment(text, wall)) {
        return false;
    }
    *wall = fmax(*wall, 1); /* 0 would mean no bound */
    return true;
}

static int choose(const struct cli *cli, const char *what, const char *name,
                  const char *const *names, size_t count)
{
    int choice = text_choice(name, names, count);
    struct buf choices = {0};
    for (size_t i = 0; choice < 0 && i < count; i++)
        buf_printf(&choices, "%s%s", i > 0 ? ", " : "", names[i]);
    if (choice < 0)
        cli_usage_error(cli, "'%s' is not %s: there are %s", name, what, choices.data);
    buf_free(&choices);
    return choice;
}

static bool parse_states(const struct cli *cli, const char *text, uint32_t *states)
{
    struct strv names = {0};
    strv_split(&names, text, ',');
    if (names.count == 0)
        strv_add(&names, text);
    int state = 0;
    for (size_t i = 0; i < names.count && state >= 0; i++) {
        state = choose(cli, "a state", names.items[i], state_names, STATE_COUNT);
        *states |= state >= 0 ? 1U << state : 0;
    }
    strv_free(&names);
    return state >= 0;
}

static bool parse_count(const char *text, size_t *count)
{
    char *end = NULL;
    long long number = strtoll(text, &end, 10);
    *count = (size_t)number;
    return *end == '\0' && number > 0;
}

enum exit_status filter_parse(const struct cli *cli, struct filter_options *options)
{
    struct cell_filter *filter = &options->filter;
    if (options->states != NULL && !parse_states(cli, options->states, &filter->states))
        return EXIT_USAGE;
    if (filter->language &&
        choose(cli, "a language", filter->language, language_names, LANGUAGE_COUNT) < 0)
        return EXIT_USAGE;
    if (filter->origin && choose(cli, "an origin", filter->origin, origin_names, ORIGIN_COUNT) < 0)
        return EXIT_USAGE;
    if (options->last != NULL && !parse_count(options->last, &filter->last))
        return cli_usage_error(cli, "--last takes a number above 0, not '%s'", options->last);
    const char *bad =
        filter_parse_time(options->since, false, &filter->since) ? NULL : options->since;
    bad = filter_parse_time(options->until, true, &filter->until) ? bad : options->until;
    if (bad != NULL)
        return cli_usage_error(
            cli, "'%s' is not a time such as 2026-01-31, '2026-01-31 14:00' or 2h", bad);
    /* Asking for these by name is asking for hidden cells. */
    if (text_is(filter->origin, "system") || text_is(filter->origin, "recovery"))
        filter->all = true;
    return EXIT_FINE;
}

bool filter_find_session(struct cli *cli, struct filter_options *options)
{
    if (options->session == NULL || text_is(options->session, "all"))
        return true;
    options->filter.session = cli_find_session(cli, options->session);
    return options->filter.session != 0;
}
