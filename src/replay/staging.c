#include "replay/staging.h"

#include <stdlib.h>
#include <string.h>
#include <sys/socket.h>

#include "base/array.h"
#include "base/text.h"
#include "ledger/write/snapshots.h"
#include "replay/history.h"

enum { MOST_RUNNERS_LOST = 3, SOCKET_ROOM = 4 << 20 };

struct staged {
    const struct group *group;
    const struct step *step;
    bool is_spoiled; /* by a replay that failed */
};

static void note_failure(struct staging *staging, char *sentence)
{
    if (staging->failure == NULL)
        staging->failure = sentence;
    else
        free(sentence);
}

static void disconnect(struct staging *staging)
{
    for (enum language language = 0; language < LANGUAGE_COUNT; language++) {
        if (staging->is_connected[language])
            mailbox_close(&staging->links[language].mailbox);
        staging->is_connected[language] = false;
    }
}

/* NULL once the stage is lost. */
static struct mailbox *connect_to(struct staging *staging, enum language language)
{
    struct runner_link *link = &staging->links[language];
    if (staging->is_lost || (staging->is_connected[language] && !link->mailbox.is_closed))
        return staging->is_lost ? NULL : &link->mailbox;
    disconnect(staging);
    const struct runner_link before = *link;
    char *problem = gateway_connect(link, language);
    staging->is_connected[language] = problem == NULL;
    if (problem == NULL && before.generation_id[0] &&
        !text_is(before.generation_id, link->generation_id))
        problem = xstrdup("The runner ended while the variables were being brought back.");
    staging->is_lost = problem != NULL;
    if (problem != NULL)
        note_failure(staging, problem);
    setsockopt(link->mailbox.fd, SOL_SOCKET, SO_SNDBUF, &(int){SOCKET_ROOM}, sizeof(int));
    return staging->is_lost ? NULL : &link->mailbox;
}

static enum store_result send_pieces(struct store *store, const json_t *manifest, int socket)
{
    enum store_result result = STORE_OK;
    const json_t *pieces = json_object_get(manifest, "pieces");
    for (size_t i = 0; i < json_array_size(pieces) && result == STORE_OK; i++) {
        const json_t *piece = json_array_get(pieces, i);
        struct store_reader *reader = store_reader_new(store, json_text(piece, "sha256"));
        bool fits = store_reader_size(reader) == json_count(piece, "size", 0);
        const void *bytes = NULL;
        for (ssize_t size; fits && (size = store_reader_next(reader, &bytes)) > 0;)
            if (!mailbox_send_bytes(socket, bytes, (size_t)size, -1))
                break;
        result = store_reader_close(reader);
        result = result == STORE_OK && !fits ? STORE_DAMAGED : result;
    }
    return result;
}

/* False leaves the group with a problem, unless the stage is lost. */
static bool load(struct staging *staging, enum language language, struct group *group)
{
    struct mailbox *runner =
        group->is_loaded || group->problem ? NULL : connect_to(staging, language);
    if (runner == NULL)
        return group->is_loaded;
    supplies_guard(group, staging->links[language].is_confined);
    if (group->problem != NULL)
        return false;
    mailbox_send(runner,
                 json_pack("{ss sI sO? sO?}", "type", "load", "group", (json_int_t)group->id,
                           "format", json_object_get(group->manifest, "format"), "layout",
                           json_object_get(group->manifest, "layout")),
                 -1);
    enum store_result result =
        send_pieces(staging->restoration->supplies.store, group->manifest, runner->fd);
    json_t *answer = result == STORE_OK ? mailbox_receive(runner) : NULL;
    if (result != STORE_OK)
        group->problem = xasprintf("its snapshot is %s", store_phrase(result));
    else
        group->problem =
            xstrdup(answer ? json_text(answer, "error") : "loading it ends the runner");
    /* Hanging up is how the runner learns that the rest of the bytes will not come. */
    if (answer == NULL) {
        disconnect(staging);
        connect_to(staging, language);
    }
    json_decref(answer);
    return group->is_loaded = group->problem == NULL;
}

static void take_notices(struct staging *staging, const json_t *answer)
{
    struct strv *notices = &staging->restoration->notices;
    size_t i;
    json_t *notice;
    json_array_foreach (json_object_get(answer, "notices"), i, notice)
        if (json_is_string(notice) && !strv_contains(notices, json_string_value(notice)))
            strv_add(notices, json_string_value(notice));
}

/* Gives the name its value in the group, or for NULL the one that it had. NULL, or a phrase. */
static char *bind_name(struct staging *staging, enum language language, const char *name,
                       struct group *group)
{
    if (group != NULL && !load(staging, language, group) && group->problem != NULL)
        return xstrdup(group->problem);
    struct mailbox *runner = connect_to(staging, language);
    json_t *answer = runner ? mailbox_ask(runner,
                                          json_pack("{ss ss sI}", "type", "bind", "name", name,
                                                    "group", (json_int_t)(group ? group->id : 0)),
                                          -1)
                            : NULL;
    char *problem = xstrdup(answer ? json_text(answer, "error") : "the runner ended");
    take_notices(staging, answer);
    json_decref(answer);
    *(struct staged *)map_get(&staging->staged[language], name, sizeof(struct staged)) =
        (struct staged){.group = group, .is_spoiled = problem != NULL};
    return problem;
}

/* Has the name hold what is needed. NULL, or a phrase. */
static char *meet(struct staging *staging, enum language language, const struct need *need)
{
    const struct staged *now = map_find(&staging->staged[language], need->name);
    bool is_sound = now != NULL && !now->is_spoiled;
    switch (need->source) {
    case FROM_GROUP:
        return is_sound && now->group == need->supply.group
                   ? NULL
                   : bind_name(staging, language, need->name, need->supply.group);
    case FROM_LIVE:
        return now == NULL ? NULL : bind_name(staging, language, need->name, NULL);
    case FROM_STEP:
        return is_sound && now->step == need->step
                   ? NULL
                   : xasprintf("the replay did not get through %s",
                               recovery_original_id(need->step->cell->record));
    default:
        return NULL;
    }
}

/*
 * One that leans on a definition must wait for that to be replayed. One with a remark opens a file,
 * which an undo may be about to replace.
 */
static bool loads_late(const struct group *group)
{
    return json_array_size(json_object_get(group->manifest, "needs")) > 0 ||
           json_text(group->manifest, "remark") != NULL;
}

static bool load_for(struct staging *staging, enum language language, const struct need *need)
{
    return need->source != FROM_GROUP || loads_late(need->supply.group) ||
           load(staging, language, need->supply.group);
}

/* The folder, the search path and the environment, on which imports depend. */
static bool is_of_process(const struct goal *goal)
{
    return text_is(goal->name, ANY_NAME) || text_is(goal->name, "<environment>");
}

static void set_state(struct staging *staging, bool of_process)
{
    const struct restoration *restoration = staging->restoration;
    for (const struct goal *goal = restoration->goals;
         goal < restoration->goals + restoration->goal_count; goal++)
        if (goal->need.source == FROM_GROUP && !name_is_variable(goal->name) &&
            is_of_process(goal) == of_process)
            free(meet(staging, goal->language, &goal->need));
}

/* False when the plan must be made again. */
static bool load_all(struct staging *staging)
{
    const struct restoration *restoration = staging->restoration;
    bool are_loaded = true;
    set_state(staging, true);
    for (size_t i = 0; i < restoration->goal_count; i++)
        are_loaded &=
            load_for(staging, restoration->goals[i].language, &restoration->goals[i].need);
    for (size_t i = 0; i < restoration->step_count; i++) {
        const struct step *step = restoration->steps[i];
        for (size_t j = 0; step->is_planned && j < step->need_count; j++)
            are_loaded &= load_for(staging, step->cell->record->language, &step->needs[j]);
    }
    return are_loaded;
}

/* A value that crashes the runner as it loads costs only itself, in the runner that follows. */
static void start_over(struct staging *staging)
{
    struct restoration *restoration = staging->restoration;
    disconnect(staging);
    for (size_t i = 0; i < restoration->supplies.groups.count; i++)
        ((struct group *)map_at(&restoration->supplies.groups, i))->is_loaded = false;
    for (enum language language = 0; language < LANGUAGE_COUNT; language++) {
        map_free(&staging->staged[language]);
        memcpy(restoration->live[language], staging->links[language].generation_id, UUID_SIZE);
    }
    staging->is_lost = false;
    strv_add(&restoration->notices, "A value ended the runner as it was loaded. For any variables "
                                    "that the runner held, run %cellgate recover");
    replace_string(&staging->failure, NULL);
}

static void note_replay(struct staging *staging, const struct step *step)
{
    static const char *const members[] = {"defined", "mutated", "deleted"};
    for (size_t member = 0; member < COUNT_OF(members); member++) {
        size_t i;
        json_t *name;
        json_array_foreach (json_object_get(step->cell->names, members[member]), i, name)
            *(struct staged *)map_get(&staging->staged[step->cell->record->language],
                                      json_string_value(name), sizeof(struct staged)) =
                (struct staged){.step = step, .is_spoiled = !step->has_run};
    }
    if (step->cell->names == NULL)
        *(struct staged *)map_get(&staging->staged[step->cell->record->language], ANY_NAME,
                                  sizeof(struct staged)) =
            (struct staged){.step = step, .is_spoiled = !step->has_run};
}

static void replay(struct staging *staging, struct step *step)
{
    enum language language = step->cell->record->language;
    char *problem = NULL;
    for (size_t i = 0; i < step->need_count && problem == NULL; i++)
        problem = meet(staging, language, &step->needs[i]);
    /* The runner opens its stage at the first connection. */
    if (problem == NULL && connect_to(staging, language) != NULL) {
        disconnect(staging);
        char *failure = gateway_replay(staging->restoration->graph->ledger, step->cell->record);
        step->has_run = failure == NULL;
        staging->replayed += step->has_run;
        if (failure != NULL)
            note_failure(staging, failure);
        note_replay(staging, step);
    }
    step->is_planned = step->has_run;
    free(problem);
}

static void fail_goal(struct goal *goal, char *problem)
{
    goal->is_met &= problem == NULL;
    if (problem != NULL)
        replace_string(&goal->failure, problem);
}

void staging_prepare(struct staging *staging)
{
    struct restoration *restoration = staging->restoration;
    for (int lost = 0; !load_all(staging); restoration_plan(restoration)) {
        bool has_new_runner = staging->is_lost && (staging->is_connected[LANGUAGE_PYTHON] ||
                                                   staging->is_connected[LANGUAGE_R]);
        if (staging->is_lost && (!has_new_runner || ++lost > MOST_RUNNERS_LOST))
            break;
        if (has_new_runner)
            start_over(staging);
    }
    set_state(staging, false);
    for (size_t i = 0; i < restoration->step_count; i++)
        if (restoration->steps[i]->is_planned)
            replay(staging, restoration->steps[i]);
    for (struct goal *goal = restoration->goals;
         goal < restoration->goals + restoration->goal_count; goal++)
        if (goal->is_met && goal->need.source == FROM_STEP)
            fail_goal(goal, meet(staging, goal->language, &goal->need));
    disconnect(staging);
}

char *staging_load_exactly(struct staging *staging)
{
    const struct restoration *restoration = staging->restoration;
    load_all(staging);
    char *phrase = NULL;
    for (size_t i = 0; i < restoration->goal_count && phrase == NULL; i++) {
        const struct goal *goal = &restoration->goals[i];
        char *problem = meet(staging, goal->language, &goal->need);
        phrase = problem ? xasprintf("%s cannot be loaded: %s", goal->name, problem) : NULL;
        free(problem);
    }
    return phrase;
}

static bool is_kept(const struct goal *goal)
{
    return goal->is_met && !goal->is_passing;
}

static void close_stage(struct staging *staging, enum language language)
{
    struct restoration *restoration = staging->restoration;
    struct goal *end = restoration->goals + restoration->goal_count;
    json_t *frame =
        json_pack("{ss s[] s[] s[] s[]}", "type", "close", "keep", "drop", "doubted", "made");
    for (struct goal *goal = restoration->goals; goal < end; goal++) {
        if (goal->language == language && is_kept(goal) && !goal->is_removal)
            fail_goal(goal, meet(staging, language, &goal->need));
        if (goal->language != language || !is_kept(goal))
            continue;
        const char *lists[] = {goal->is_removal ? "drop" : "keep",
                               goal->is_doubted ? "doubted" : NULL,
                               goal->need.binding.cell != 0 ? "made" : NULL};
        for (size_t i = 0; i < COUNT_OF(lists); i++)
            if (lists[i] != NULL)
                json_array_append_new(json_object_get(frame, lists[i]), json_from_text(goal->name));
    }
    json_object_set(frame, "cell", staging->stands_for);
    bool has_any = json_array_size(json_object_get(frame, "keep")) > 0 ||
                   json_array_size(json_object_get(frame, "drop")) > 0;
    struct mailbox *runner = has_any ? connect_to(staging, language) : NULL;
    json_t *answer = runner ? mailbox_ask(runner, json_incref(frame), -1) : NULL;
    for (struct goal *goal = restoration->goals; goal < end; goal++) {
        if (goal->language != language || !is_kept(goal))
            continue;
        goal->was_same = json_flag(json_object_get(answer, "same"), goal->name, false);
        fail_goal(goal, answer ? NULL : xstrdup("the runner did not take it"));
    }
    json_decref(answer);
    json_decref(frame);
}

void staging_keep(struct staging *staging, int64_t own_cell, const struct rewind *rewind)
{
    const struct restoration *restoration = staging->restoration;
    struct rebinding *rebindings = NULL;
    size_t count = 0;
    for (enum language language = 0; language < LANGUAGE_COUNT; language++)
        close_stage(staging, language);
    disconnect(staging);
    for (const struct goal *goal = restoration->goals;
         goal < restoration->goals + restoration->goal_count; goal++) {
        /* State is never gone, only as it was at the start. */
        struct binding binding = goal->is_removal && name_is_variable(goal->name)
                                     ? (struct binding){.kind = BINDING_DELETED}
                                     : goal->need.binding;
        if (goal->opener != NULL)
            binding = (struct binding){.cell = goal->opener->cell->row};
        if (is_kept(goal))
            ARRAY_ADD(rebindings, count,
                      (struct rebinding){staging->links[goal->language].generation_id, goal->name,
                                         binding});
    }
    ledger_record_rewind(restoration->supplies.ledger, own_cell, rewind, rebindings, count);
    free(rebindings);
}

void staging_free(struct staging *staging)
{
    disconnect(staging);
    for (enum language language = 0; language < LANGUAGE_COUNT; language++)
        map_free(&staging->staged[language]);
    free(staging->failure);
}
