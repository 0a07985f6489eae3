/* The streaming way into the store and out of it, and eviction. */
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/fs.h"
#include "store/digest.h"
#include "store/evict.h"
#include "store/index.h"
#include "unit.h"

#define KB ((size_t)1024)
#define MB (KB * KB)
enum { MOST_WANTS = 8 };

struct bench {
    struct workspace workspace;
    struct store *store;
    struct want wants[MOST_WANTS];
    char names[MOST_WANTS][SHA256_TEXT_SIZE];
    size_t count;
};

static int set_up(void **state)
{
    struct bench *bench = xcalloc(1, sizeof *bench);
    char folder[] = "/tmp/cellgate-store-XXXXXX";
    assert_non_null(mkdtemp(folder));
    bench->workspace = (struct workspace){xstrdup(folder), xasprintf("%s/.cellgate", folder)};
    bench->store = store_new(&bench->workspace, NULL);
    *state = bench;
    return 0;
}

static int tear_down(void **state)
{
    struct bench *bench = *state;
    store_destroy(bench->store);
    fs_remove_tree(bench->workspace.root);
    workspace_free(&bench->workspace);
    free(bench);
    return 0;
}

static char *noise(uint64_t seed, size_t size)
{
    char *bytes = xmalloc(size + 1);
    for (size_t i = 0; i < size; i++) {
        seed = seed * UINT64_C(6364136223846793005) + UINT64_C(1442695040888963407);
        bytes[i] = (char)(seed >> 56);
    }
    return bytes;
}

static const char *put(struct bench *bench, const char *bytes, size_t size, enum worth worth)
{
    enum { STEP = 70001 };
    char *name = bench->names[bench->count];
    char expected[SHA256_TEXT_SIZE];
    int64_t written = 0;
    struct store_writer *writer = store_writer_new(bench->store);
    for (size_t at = 0; at < size; at += STEP)
        assert_true(store_writer_add(writer, bytes + at, size - at < STEP ? size - at : STEP));
    assert_int_equal(store_writer_finish(writer, name, &written), STORE_OK);
    digest_bytes(bytes, size, expected);
    assert_string_equal(name, expected);
    assert_int_equal(written, size);
    bench->wants[bench->count++] =
        (struct want){.name = name, .label = name, .worth = worth, .time = clock_wall()};
    return name;
}

static const char *put_noise(struct bench *bench, size_t size, enum worth worth)
{
    char *bytes = noise(bench->count + 1, size);
    const char *name = put(bench, bytes, size, worth);
    free(bytes);
    return name;
}

static enum store_result read_back(struct store *store, const char *name)
{
    struct store_reader *reader = store_reader_new(store, name);
    struct digest *digest = digest_new();
    char piece[9999];
    char sha256[SHA256_TEXT_SIZE];
    for (ssize_t got; (got = store_reader_read(reader, piece, sizeof piece)) > 0;)
        digest_add(digest, piece, (size_t)got);
    digest_end(digest, sha256);
    enum store_result result = store_reader_close(reader);
    if (result == STORE_OK)
        assert_string_equal(sha256, name);
    return result;
}

static bool list_wants(void *list, want_fn *visit, void *context)
{
    const struct bench *bench = list;
    for (size_t i = 0; i < bench->count; i++)
        visit(context, &bench->wants[i]);
    return true;
}

static void evict_to(struct bench *bench, struct store *store, uint64_t limit)
{
    struct eviction eviction = {
        .list = list_wants, .list_context = bench, .limit = limit, .target = limit};
    assert_int_equal(store_evict(store, &eviction), STORE_OK);
    eviction_free(&eviction);
}

static void contents_of_any_size_come_back(void **state)
{
    struct bench *bench = *state;
    static const size_t sizes[] = {0, 1, 48 * KB, 256 * KB, 2 * MB, 2 * MB + 1, 9 * MB};
    assert_int_equal(store_presence_of(bench->store, "0"), STORE_MISSING);
    for (size_t i = 0; i < COUNT_OF(sizes); i++)
        assert_int_equal(read_back(bench->store, put_noise(bench, sizes[i], WORTH_PINNED)),
                         STORE_OK);
}

static void shifted_bytes_are_shared_and_text_is_compressed(void **state)
{
    struct bench *bench = *state;
    char *bytes = noise(1, 6 * MB);
    put(bench, bytes, 6 * MB, WORTH_PINNED);
    put(bench, bytes + 1234, 6 * MB - 1234, WORTH_PINNED);
    assert_in_range(store_usage(bench->store), 6 * MB, 7 * MB);
    for (size_t i = 0; i < 6 * MB; i++)
        bytes[i] = (char)('0' + (bytes[i] & 3));
    assert_int_equal(read_back(bench->store, put(bench, bytes, 6 * MB, WORTH_PINNED)), STORE_OK);
    assert_in_range(store_usage(bench->store), 7 * MB, 11 * MB);
    free(bytes);
}

static void damage_is_never_read_and_is_mended_by_the_same_bytes(void **state)
{
    struct bench *bench = *state;
    char *bytes = noise(1, MB);
    const char *name = put(bench, bytes, MB, WORTH_PINNED);
    char *pack = xasprintf("%s/store/packs/1", bench->workspace.ledger);
    int fd = open(pack, O_WRONLY | O_CLOEXEC);
    assert_int_equal(pwrite(fd, "rot", 3, MB / 2), 3);
    close(fd);
    assert_int_equal(read_back(bench->store, name), STORE_DAMAGED);
    assert_int_equal(store_presence_of(bench->store, name), STORE_DAMAGED);
    put(bench, bytes, MB, WORTH_PINNED);
    assert_int_equal(read_back(bench->store, name), STORE_OK);
    free(pack);
    free(bytes);
}

static void the_least_worth_goes_first(void **state)
{
    struct bench *bench = *state;
    const char *small = put_noise(bench, KB, WORTH_SOLE_COPY);
    const char *large = put_noise(bench, MB, WORTH_SOLE_COPY);
    const char *reached = put_noise(bench, MB, WORTH_SNAPSHOT_REACHED);
    const char *passed = put_noise(bench, MB, WORTH_SNAPSHOT_PASSED);
    const char *unnamed = put_noise(bench, KB, WORTH_UNUSED);
    bench->count--;
    const char *const order[] = {passed, reached, large};
    for (size_t gone = 0; gone <= COUNT_OF(order); gone++) {
        uint64_t limit = (COUNT_OF(order) - gone) * MB + 64 * KB;
        evict_to(bench, bench->store, limit);
        assert_in_range(store_usage(bench->store), 0, limit);
        for (size_t i = 0; i < COUNT_OF(order); i++)
            assert_int_equal(read_back(bench->store, order[i]),
                             i < gone ? STORE_EVICTED : STORE_OK);
    }
    assert_int_equal(read_back(bench->store, small), STORE_OK);
    evict_to(bench, bench->store, 0);
    assert_int_equal(read_back(bench->store, unnamed), STORE_OK);
}

static void eviction_spares_what_is_being_written_and_read(void **state)
{
    struct bench *bench = *state;
    struct store *other = store_new(&bench->workspace, NULL);
    char *bytes = noise(9, 5 * MB);
    char piece[KB];
    const char *kept = put_noise(bench, MB, WORTH_PINNED);
    put(bench, bytes, 5 * MB, WORTH_ON_DISK);
    struct store_reader *reader = store_reader_new(bench->store, kept);
    struct store_writer *writer = store_writer_new(bench->store);
    store_writer_add(writer, bytes, 4 * MB);
    evict_to(bench, other, 0);
    store_writer_add(writer, bytes + 4 * MB, MB - 1);
    char name[SHA256_TEXT_SIZE];
    int64_t size = 0;
    assert_int_equal(store_writer_finish(writer, name, &size), STORE_OK);
    assert_int_equal(store_reader_read(reader, piece, sizeof piece), sizeof piece);
    assert_int_equal(store_reader_close(reader), STORE_OK);
    assert_int_equal(read_back(other, name), STORE_OK);

    struct strv erased = {0};
    strv_add(&erased, name);
    assert_int_equal(store_erase(other, &erased), STORE_OK);
    assert_in_range(store_usage(other), MB, MB + KB);
    strv_free(&erased);
    store_destroy(other);
    free(bytes);
}

static void put_unhashed(struct bench *bench, const char *name, const char *bytes, size_t size)
{
    char *path = xasprintf("%s/%s", bench->workspace.root, name);
    char sha256[SHA256_TEXT_SIZE];
    assert_true(fs_replace_file(path, bytes, size, S_IRUSR));
    struct version version = version_on_disk(bench->workspace.root, name);
    int fd = open(path, O_RDONLY | O_CLOEXEC);
    struct save_options saving = {.name = name, .follows = "none"};
    assert_int_equal(store_save(bench->store, fd, &version, &saving, sha256), STORE_OK);
    bench->wants[bench->count++] = (struct want){.name = name, .worth = WORTH_ON_DISK};
    close(fd);
    free(path);
}

static bool evict_all(void *context, int64_t done, int64_t total)
{
    struct bench *bench = context;
    struct store *other = store_new(&bench->workspace, NULL);
    if (done > 0)
        evict_to(bench, other, 0);
    store_destroy(other);
    return true;
}

/* The reader has the one pack open, so it comes to the end of the bytes all the same. */
static void what_is_evicted_while_it_is_hashed_is_not_called_stored(void **state)
{
    struct bench *bench = *state;
    char *bytes = noise(1, 3 * MB);
    char sha256[SHA256_TEXT_SIZE];
    char expected[SHA256_TEXT_SIZE];
    put_unhashed(bench, "t1", bytes, 3 * MB);
    store_watch(bench->store, evict_all, bench);
    assert_int_equal(store_hash(bench->store, "t1", sha256), STORE_EVICTED);
    digest_bytes(bytes, 3 * MB, expected);
    assert_string_equal(sha256, expected);
    free(bytes);
}

static bool give_up(void *context, int64_t done, int64_t total)
{
    return false;
}

/* As the upkeep would, but it does not wait for the store. */
static bool hash_and_list_wants(void *list, want_fn *visit, void *context)
{
    struct bench *bench = list;
    struct store *other = store_new(&bench->workspace, NULL);
    store_watch(other, give_up, NULL);
    if (store_hash(other, "t1", bench->names[0]) == STORE_OK)
        bench->wants[0].name = bench->names[0];
    store_destroy(other);
    return list_wants(list, visit, context);
}

static void nothing_dearer_goes_for_what_is_hashed_during_an_eviction(void **state)
{
    struct bench *bench = *state;
    char *bytes = noise(9, 100 * KB);
    put_unhashed(bench, "t1", bytes, 100 * KB);
    const char *sole = put_noise(bench, 100 * KB, WORTH_SOLE_COPY);
    struct eviction eviction = {
        .list = hash_and_list_wants, .list_context = bench, .limit = 150 * KB, .target = 150 * KB};
    assert_int_equal(store_evict(bench->store, &eviction), STORE_OK);
    assert_int_equal(read_back(bench->store, sole), STORE_OK);
    assert_int_equal(store_presence_of(bench->store, "t1"), STORE_EVICTED);
    eviction_free(&eviction);
    free(bytes);
}

/* A full disk can leave the rows of a pack's chunks for later, when the pack has gone. */
static void what_is_evicted_while_it_is_read_is_not_called_damaged(void **state)
{
    struct bench *bench = *state;
    const void *bytes = NULL;
    struct store_reader *reader =
        store_reader_new(bench->store, put_noise(bench, MB, WORTH_ON_DISK));
    sql_script(bench->store->index, "DELETE FROM contents; DELETE FROM packs");
    index_remove_file(bench->store, STORE_PACKS "/1");
    assert_int_equal(store_reader_next(reader, &bytes), -1);
    assert_int_equal(store_reader_close(reader), STORE_EVICTED);
}

int main(void)
{
#define TEST(name) cmocka_unit_test_setup_teardown(name, set_up, tear_down)
    const struct CMUnitTest tests[] = {
        TEST(contents_of_any_size_come_back),
        TEST(shifted_bytes_are_shared_and_text_is_compressed),
        TEST(damage_is_never_read_and_is_mended_by_the_same_bytes),
        TEST(the_least_worth_goes_first),
        TEST(eviction_spares_what_is_being_written_and_read),
        TEST(what_is_evicted_while_it_is_hashed_is_not_called_stored),
        TEST(nothing_dearer_goes_for_what_is_hashed_during_an_eviction),
        TEST(what_is_evicted_while_it_is_read_is_not_called_damaged),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
