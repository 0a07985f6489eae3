/* What the recorder promises and a client cannot see: threads, syncs, journals and bounds. */
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>
#include <pthread.h>
#include <stdlib.h>
#include <string.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/fs.h"
#include "base/text.h"
#include "ledger/read/check.h"
#include "ledger/read/sessions.h"
#include "ledger/sql.h"
#include "ledger/write/output_quota.h"

enum { MEGABYTE = 1 << 20 };

static struct {
    char folder[32];
    struct loop *loop;
    struct settings settings;
    struct workspace workspace;
    struct recorder *recorder;
    char session[UUID_SIZE];
    int64_t index;
    bool answered;
    char *cause;
} world;

static pthread_t loop_thread;
static atomic_int syncs_on_loop;
static atomic_int syncs_elsewhere;
static atomic_bool on_network;

/* These stand in for libc's, in SQLite too. */
int fdatasync(int fildes)
{
    atomic_fetch_add(pthread_equal(pthread_self(), loop_thread) ? &syncs_on_loop : &syncs_elsewhere,
                     1);
    return (int)syscall(SYS_fdatasync, fildes);
}

int fsync(int fd)
{
    return fdatasync(fd);
}

/* NOLINTBEGIN(bugprone-reserved-identifier,cert-dcl37-c,cert-dcl51-cpp): the linker's name */
bool __wrap_platform_is_network_folder(const char *path);
bool __wrap_platform_is_network_folder(const char *path)
{
    return on_network;
}
/* NOLINTEND(bugprone-reserved-identifier,cert-dcl37-c,cert-dcl51-cpp) */

static int set_up(void **state)
{
    memset(&world, 0, sizeof world);
    strcpy(world.folder, "/tmp/cellgate-XXXXXX");
    assert_non_null(mkdtemp(world.folder));
    setenv("XDG_STATE_HOME", world.folder, 1);
    loop_thread = pthread_self();
    on_network = false;
    world.loop = loop_new();
    settings_init(&world.settings);
    world.workspace =
        (struct workspace){xstrdup(world.folder), xasprintf("%s/.cellgate", world.folder)};
    return 0;
}

static void stop(void)
{
    if (world.recorder != NULL)
        recorder_destroy(world.recorder);
    world.recorder = NULL;
}

static int tear_down(void **state)
{
    stop();
    loop_destroy(world.loop);
    fs_remove_tree(world.folder);
    workspace_free(&world.workspace);
    settings_free(&world.settings);
    free(world.cause);
    return 0;
}

static void stop_loop(void *context)
{
    loop_stop(world.loop);
}

static void run_briefly(void)
{
    struct timer timer = {0};
    loop_timer_start(world.loop, &timer, 0.001, stop_loop, NULL);
    loop_run(world.loop);
}

static void note_answer(void *context, const char *cause)
{
    world.answered = true;
    replace_string(&world.cause, xstrdup(cause));
}

/* Whether the answer had come before the call returned. */
static bool await_answer(void)
{
    bool at_once = world.answered;
    while (!world.answered)
        run_briefly();
    world.answered = false;
    return at_once;
}

static struct record *begin_cell(size_t code_size)
{
    struct record *record = record_new();
    id_short('c', record->cell_id);
    id_short('a', record->attempt_id);
    record->index = ++world.index;
    record->code = xcalloc(code_size + 1, 1);
    record->code_size = code_size;
    memset(record->code, 'x', code_size);
    record->milestones[MILESTONE_ALLOCATED] = clock_wall();
    recorder_allocate(world.recorder, record, note_answer, NULL);
    return record;
}

static bool end_cell(struct record *record)
{
    record->executed = true;
    record->milestones[MILESTONE_FINISHED] = clock_wall();
    record_set_state(record, STATE_COMPLETED);
    recorder_finish(world.recorder, record, false, note_answer, NULL);
    record_unref(record);
    return await_answer();
}

static bool run_cell(size_t code_size)
{
    struct record *record = begin_cell(code_size);
    bool at_once = await_answer();
    return end_cell(record) && at_once;
}

static void start(void)
{
    id_uuid(world.session);
    world.index = 0;
    world.recorder = recorder_new(world.loop, &world.workspace, &world.settings,
                                  &(struct session){.id = world.session});
    run_cell(1);
    assert_null(world.cause);
}

static struct ledger *open_ledger(void)
{
    struct ledger *ledger = ledger_open(&world.workspace, LEDGER_EXISTING);
    assert_null(ledger_problem(ledger));
    return ledger;
}

static void assert_sound(struct ledger *ledger)
{
    struct strv problems = {0};
    ledger_check(ledger, &problems);
    assert_string_equal(problems.count ? problems.items[0] : "", "");
    assert_null(ledger_problem(ledger));
}

static void a_small_cell_is_committed_in_place_and_synced_elsewhere(void **state)
{
    start();
    syncs_on_loop = syncs_elsewhere = 0;
    assert_true(run_cell(5));
    for (double deadline = clock_monotonic() + 30; syncs_elsewhere == 0; run_briefly())
        assert_true(clock_monotonic() < deadline);
    assert_int_equal(syncs_on_loop, 0);
    assert_false(run_cell(MEGABYTE));
}

static void the_wal_stays_short_over_many_cells(void **state)
{
    start();
    for (int i = 0; i < 3000; i++) {
        run_cell(5);
        assert_null(world.cause);
        if (i % 50 == 0)
            run_briefly();
    }
    struct ledger *ledger = open_ledger();
    for (double deadline = clock_monotonic() + 30;
         sql_number(ledger, "SELECT checkpointed IS NULL FROM ledger"); run_cell(5)) {
        assert_true(clock_monotonic() < deadline);
        run_briefly();
    }
    assert_sound(ledger);
    ledger_close(ledger);
}

static void full_durability_syncs_each_commit_off_the_loop(void **state)
{
    world.settings.durability = DURABILITY_FULL;
    start();
    syncs_on_loop = syncs_elsewhere = 0;
    assert_false(run_cell(5));
    assert_true(syncs_elsewhere >= 2);
    assert_int_equal(syncs_on_loop, 0);
}

static void assert_rollback_journal(int cells)
{
    assert_false(run_cell(5));
    assert_null(world.cause);
    struct ledger *ledger = open_ledger();
    assert_false(ledger_uses_wal(ledger));
    assert_int_equal(sql_number(ledger, "SELECT count(*) FROM cells"), cells);
    ledger_close(ledger);
}

static void a_network_folder_gets_a_rollback_journal_for_good(void **state)
{
    on_network = true;
    start();
    assert_rollback_journal(2);
    stop();
    on_network = false;
    start();
    assert_rollback_journal(4);
}

static void a_ledger_moved_to_a_network_folder_leaves_wal(void **state)
{
    start();
    stop();
    on_network = true;
    start();
    assert_rollback_journal(3);
}

static void a_long_outage_drops_whole_cells_and_marks_them(void **state)
{
    enum { CELLS = 12, SOURCE = 4 * MEGABYTE };
    start();
    struct ledger *ledger = open_ledger();
    /* Refused at once, where a lock would be waited for. */
    sql_script(ledger, "PRAGMA user_version = 999");
    for (int i = 0; i < CELLS; i++) {
        run_cell(SOURCE);
        assert_non_null(strstr(world.cause, "newer"));
    }
    sql_script(ledger, "PRAGMA user_version = 2");
    run_cell(5);
    assert_null(world.cause);

    size_t count = 0;
    struct gap *gaps = ledger_load_gaps(ledger, 0, &count);
    int64_t kept = sql_number(ledger, "SELECT count(*) FROM cells WHERE length(code) > 5");
    assert_int_equal(count, 1);
    assert_in_range(kept, 1, CELLS - 1);
    assert_int_equal(gaps[0].first_index, kept + 2);
    assert_int_equal(gaps[0].last_index, CELLS + 1);
    assert_sound(ledger);
    free(gaps);
    ledger_close(ledger);
}

static void output_past_the_limit_leaves_a_mark_its_end_and_the_error(void **state)
{
    struct entries queue = {0};
    struct output_quota quota = {.used = CELL_OUTPUT_LIMIT - 100};
    struct blob *content = blob_copy("{}", 2);
    output_quota_add_text(&quota, &queue, true, false, "kept", 4);
    for (int i = 0; i < 1000000; i++)
        output_quota_add_text(&quota, &queue, true, false, "€€€€€€€€€€€€€€€€", 48);
    output_quota_add_text(&quota, &queue, true, false, "end", 3);
    output_quota_add_content(&quota, &queue, true, OUTPUT_DISPLAY, content);
    output_quota_add_content(&quota, &queue, true, OUTPUT_ERROR, content);
    output_quota_close(&quota, &queue, true);

    const struct entry *entry = queue.first;
    assert_string_equal(entry->text.data, "kept");
    entry = entry->next;
    assert_int_equal(entry->kind, OUTPUT_GAP);
    entry = entry->next;
    assert_in_range(entry->text.size, OUTPUT_TAIL_SIZE - 2, OUTPUT_TAIL_SIZE);
    assert_true(text_starts_with(entry->text.data, "€") && text_ends_with(entry->text.data, "end"));
    assert_int_equal(entry->next->kind, OUTPUT_ERROR);
    assert_null(entry->next->next);
    blob_unref(content);
    entries_free(&queue);
}

int main(void)
{
#define TEST(name) cmocka_unit_test_setup_teardown(name, set_up, tear_down)
    const struct CMUnitTest tests[] = {
        TEST(a_small_cell_is_committed_in_place_and_synced_elsewhere),
        TEST(the_wal_stays_short_over_many_cells),
        TEST(full_durability_syncs_each_commit_off_the_loop),
        TEST(a_network_folder_gets_a_rollback_journal_for_good),
        TEST(a_ledger_moved_to_a_network_folder_leaves_wal),
        TEST(a_long_outage_drops_whole_cells_and_marks_them),
        TEST(output_past_the_limit_leaves_a_mark_its_end_and_the_error),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
