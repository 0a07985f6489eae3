#include "record/marks.h"

#include <string.h>

#include "base/map.h"

struct tally {
    int64_t wanted;
    int64_t begun;
    int64_t ended;
};

bool marks_are_open(const struct mark *marks, size_t count)
{
    struct map tickets = {0};
    struct map begun = {0};
    struct map ended = {0};
    for (const struct mark *mark = marks; count > 0; mark++, count--) {
        struct tally *tally = map_get(&tickets, mark->ticket, sizeof *tally);
        tally->wanted = mark->runs > tally->wanted ? mark->runs : tally->wanted;
        tally->begun += mark->run[0] != '\0' && map_add(&begun, mark->run);
        tally->ended += mark->has_ended && map_add(&ended, mark->run);
    }
    bool is_open = false;
    for (size_t i = 0; i < tickets.count; i++) {
        const struct tally *tally = map_at(&tickets, i);
        is_open |= tally->ended == 0 || tally->ended < tally->begun || tally->ended < tally->wanted;
    }
    map_free(&tickets);
    map_free(&begun);
    map_free(&ended);
    return is_open;
}

bool is_short_id(const char *text, char letter)
{
    return text[0] == letter && text[1] == '-' && strlen(text) == SHORT_ID_SIZE - 1 &&
           strspn(text + 2, "0123456789abcdef") == SHORT_ID_SIZE - 3;
}
