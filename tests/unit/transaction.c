/* "Every attempt ends in exactly one terminal state, whichever step fails." */
#include <string.h>

#include "cell/cell.h"
#include "unit.h"

enum port { ADMIT, ALLOCATE, PREPARE, ANNOUNCE, BEGIN, SCREEN, RUN, CAPTURE, RECORD, NO_PORT };

static struct trial {
    struct cell cell;
    struct cell_session session;
    struct settings settings;
    enum port failing;
    enum port cancel_during;
    bool answers_later;
    enum port pending;
    int misses; /* how often the runner is dead when the code is sent */
    int calls[NO_PORT];
    int warnings;
    int withdrawals;
    int finishes; /* each is one reply and one idle */
    enum state recorded;
} trial;

static void answer(enum port port)
{
    struct cell *cell = &trial.cell;
    bool fails = port == trial.failing;
    if (port == trial.cancel_during)
        cell_cancel(cell);
    if (port == ADMIT && trial.withdrawals > 0)
        return;
    if (port == RECORD)
        trial.recorded = cell->record->state;
    if (port != RUN) {
        cell_resume(cell, fails ? "A planted /problem." : NULL);
        return;
    }
    if (trial.calls[RUN] > trial.misses) {
        cell_started(cell);
        cell_ran(cell, fails ? STATE_WORKER_DIED : STATE_COMPLETED, !fails, NULL);
    } else if (cell_can_start_over(cell)) {
        cell_start_over(cell);
    } else {
        cell_ran(cell, STATE_WORKER_DIED, false, NULL);
    }
}

static void called(enum port port)
{
    trial.calls[port]++;
    if (trial.answers_later)
        trial.pending = port;
    else
        answer(port);
}

#define PORT(name, port)                                                                           \
    static void name(struct cell *cell)                                                            \
    {                                                                                              \
        called(port);                                                                              \
    }
PORT(admit, ADMIT)
PORT(allocate, ALLOCATE)
PORT(prepare, PREPARE)
PORT(announce, ANNOUNCE)
PORT(begin, BEGIN)
PORT(screen, SCREEN)
PORT(run, RUN)
PORT(capture, CAPTURE)
PORT(record, RECORD)

static void withdraw(struct cell *cell)
{
    trial.withdrawals++;
}

static void warn(struct cell *cell, const char *sentence)
{
    trial.warnings++;
}

static void finished(struct cell *cell)
{
    trial.finishes++;
}

static const struct cell_ports ports = {admit, allocate, prepare, announce, begin, screen,
                                        run,   capture,  record,  withdraw, warn,  finished};

static void run_trial(const char *origin)
{
    trial.pending = NO_PORT;
    settings_init(&trial.settings);
    trial.session = (struct cell_session){.id = "session", .settings = &trial.settings};
    json_t *content = json_pack("{ss}", "code", "x = 1");
    json_t *metadata = json_pack("{s{sssb}}", "cellgate", "origin", origin, "watched", true);
    cell_init(&trial.cell, &trial.session, &ports, content, metadata);
    json_decref(content);
    json_decref(metadata);
    cell_begin(&trial.cell);
    while (trial.pending != NO_PORT) {
        enum port port = trial.pending;
        trial.pending = NO_PORT;
        assert_int_equal(trial.finishes, 0);
        answer(port);
    }
    assert_int_equal(trial.finishes, 1);
}

static void transact(const char *origin, enum port failing, enum port cancel_during, bool later)
{
    trial =
        (struct trial){.failing = failing, .cancel_during = cancel_during, .answers_later = later};
    run_trial(origin);
    for (int port = 0; port < NO_PORT; port++)
        assert_in_range(trial.calls[port], 0, 1);
}

/* The milestones reached, one letter each, having checked that they only move forward. */
static const char *milestones(const struct record *ended)
{
    static char reached[MILESTONE_COUNT + 1];
    double latest = 0;
    for (int i = 0; i < MILESTONE_COUNT; i++) {
        double at = ended->milestones[i];
        reached[i] = (at > 0 ? "asrcf" : "-----")[i];
        assert_true(at == 0 || at >= latest);
        latest = at > 0 ? at : latest;
    }
    return reached;
}

static void each_failing_port_gives_its_state(void **unused)
{
    static const struct {
        enum port failing;
        enum state state;
        const char *milestones;
    } cases[] = {
        {NO_PORT, STATE_COMPLETED, "asrcf"},      {ALLOCATE, STATE_RECORD_FAILED, "a---f"},
        {PREPARE, STATE_PREPARE_FAILED, "a---f"}, {ANNOUNCE, STATE_PROJECTION_FAILED, "a---f"},
        {BEGIN, STATE_CAPTURE_FAILED, "a---f"},   {SCREEN, STATE_SAFETY_REFUSED, "a--cf"},
        {RUN, STATE_WORKER_DIED, "as-cf"},        {CAPTURE, STATE_CAPTURE_FAILED, "asr-f"},
        {RECORD, STATE_RECORD_FAILED, "asrcf"},
    };
    for (size_t i = 0; i < 2 * COUNT_OF(cases); i++) {
        enum port failing = cases[i / 2].failing;
        transact("agent", failing, NO_PORT, i % 2);
        const struct record *ended = trial.cell.record;
        assert_string_equal(state_names[ended->state], state_names[cases[i / 2].state]);
        assert_string_equal(milestones(ended), cases[i / 2].milestones);
        assert_int_equal(ended->executed, failing >= RUN);
        assert_int_equal(trial.calls[RUN], failing >= RUN);
        assert_int_equal(trial.calls[RECORD], 1);
        assert_int_equal(trial.recorded, failing == RECORD ? STATE_COMPLETED : ended->state);
        if (failing != NO_PORT)
            assert_null(strstr(ended->error.sentence, "planted"));
        cell_free(&trial.cell);
    }
}

static void a_refusal_at_admission_makes_no_cell(void **unused)
{
    for (int later = 0; later < 2; later++) {
        transact("agent", ADMIT, NO_PORT, later);
        assert_false(trial.cell.admitted);
        assert_string_equal(trial.cell.detail, "A planted /problem.");
        assert_string_equal(trial.cell.record->cell_id, "");
        assert_int_equal(trial.session.last_index + trial.session.execution_count, 0);
        for (int port = ALLOCATE; port < NO_PORT; port++)
            assert_int_equal(trial.calls[port], 0);
        cell_free(&trial.cell);
    }
}

static void a_persons_cell_runs_without_the_ledger_and_warns(void **unused)
{
    static const enum port commits[] = {ALLOCATE, RECORD};
    for (size_t i = 0; i < COUNT_OF(commits); i++) {
        transact("user", commits[i], NO_PORT, true);
        assert_int_equal(trial.cell.record->state, STATE_COMPLETED);
        assert_int_equal(trial.warnings, 1);
        assert_int_equal(trial.calls[SCREEN], 0);
        cell_free(&trial.cell);
    }
}

static void a_cancellation_before_the_run_runs_nothing(void **unused)
{
    for (enum port during = ADMIT; during < RUN; during++) {
        transact("agent", NO_PORT, during, true);
        assert_int_equal(trial.recorded, STATE_INTERRUPTED);
        assert_int_equal(trial.calls[RUN], 0);
        assert_int_equal(trial.withdrawals, during == ADMIT);
        assert_int_equal(trial.calls[BEGIN], during != ADMIT);
        assert_false(trial.cell.record->executed);
        cell_free(&trial.cell);
    }
}

static void a_cell_that_misses_its_runner_starts_over_once(void **unused)
{
    static const struct {
        int misses;
        enum port cancel_during;
        enum state state;
        const char *milestones;
        int runs;
    } cases[] = {
        {1, NO_PORT, STATE_COMPLETED, "asrcf", 2},
        {9, NO_PORT, STATE_WORKER_DIED, "a--cf", 2},
        {1, RUN, STATE_INTERRUPTED, "a--cf", 1},
    };
    for (size_t i = 0; i < 2 * COUNT_OF(cases); i++) {
        trial = (struct trial){.failing = NO_PORT,
                               .cancel_during = cases[i / 2].cancel_during,
                               .misses = cases[i / 2].misses,
                               .answers_later = i % 2};
        run_trial("agent");
        assert_int_equal(trial.recorded, cases[i / 2].state);
        assert_string_equal(milestones(trial.cell.record), cases[i / 2].milestones);
        assert_int_equal(trial.calls[RUN], cases[i / 2].runs);
        assert_int_equal(trial.calls[PREPARE], cases[i / 2].runs);
        assert_int_equal(trial.calls[BEGIN], trial.calls[CAPTURE]);
        assert_int_equal(trial.calls[ANNOUNCE] * trial.calls[SCREEN] * trial.calls[RECORD], 1);
        cell_free(&trial.cell);
    }
}

static void each_hard_stop_has_its_own_sentence(void **unused)
{
    struct strv sentences = {0};
    for (enum reset reset = RESET_DONE; reset < RESET_COUNT; reset++) {
        for (enum state state = STATE_CANCELLED; state <= STATE_MEMORY_EXCEEDED; state++) {
            struct record *stopped = record_new();
            stopped->reset = reset;
            record_set_state(stopped, state);
            assert_false(strv_contains(&sentences, stopped->error.sentence));
            strv_add(&sentences, stopped->error.sentence);
            record_unref(stopped);
        }
    }
    strv_free(&sentences);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(each_failing_port_gives_its_state),
        cmocka_unit_test(a_refusal_at_admission_makes_no_cell),
        cmocka_unit_test(a_persons_cell_runs_without_the_ledger_and_warns),
        cmocka_unit_test(a_cancellation_before_the_run_runs_nothing),
        cmocka_unit_test(a_cell_that_misses_its_runner_starts_over_once),
        cmocka_unit_test(each_hard_stop_has_its_own_sentence),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
