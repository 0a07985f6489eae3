#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "base/array.h"
#include "base/json.h"
#include "base/map.h"
#include "base/text.h"
#include "config/settings.h"
#include "unit.h"

static void assert_parses_as(const char *text, const char *expected)
{
    json_t *value = json_parse(text, strlen(text), NULL);
    struct buf again = {0};
    assert_non_null(value);
    json_add_value(&again, value);
    assert_string_equal(again.data, expected);
    buf_free(&again);
    json_decref(value);
}

static void json_takes_what_users_send(void **unused)
{
    assert_parses_as("[NaN,-Infinity,\"NaN\"]", "[null,null,\"NaN\"]");
    assert_parses_as("\"\\ud800a\\ud83d\\ude00\\\\ud800\"", "\"\uFFFDa\U0001F600\\\\ud800\"");
    assert_parses_as("\"\xff\\u0000\"", "\"\uFFFD\\u0000\"");
    assert_parses_as("\xEF\xBB\xBF{\"a\":1}\r\n", "{\"a\":1}");
    assert_parses_as("[1180591620717411303424]", "[1.1805916207174113e21]");
    assert_null(json_parse("{\"a\":", strlen("{\"a\":"), NULL));
}

static void any_bytes_are_written_as_a_strict_json_string(void **unused)
{
    unsigned seed = 1;
    for (int round = 0; round < 2000; round++) {
        static const char pieces[] =
            "a\"\\\n\x00\x1f\x7f\x80\xc3\xa9\xe2\x82\xac\xed\xa0\xf0\x9f\xff";
        char bytes[24];
        for (size_t i = 0; i < sizeof bytes; i++)
            bytes[i] = pieces[(size_t)rand_r(&seed) % (sizeof pieces - 1)];
        struct buf written = {0};
        struct buf repaired = {0};
        json_add_string(&written, bytes, sizeof bytes);
        text_add_utf8(&repaired, bytes, sizeof bytes);
        json_t *value =
            json_loadb(written.data, written.size, JSON_DECODE_ANY | JSON_ALLOW_NUL, NULL);
        assert_int_equal(json_string_length(value), repaired.size);
        assert_memory_equal(json_string_value(value), repaired.data, repaired.size);
        json_decref(value);
        buf_free(&written);
        buf_free(&repaired);
    }
}

static void a_cut_character_is_told_from_a_bad_one(void **unused)
{
    assert_int_equal(text_unfinished("a\xf0\x9f\x98", 4), 3);
    assert_int_equal(text_unfinished("a\xe2\x82\xac", 4), 0);
    assert_int_equal(text_unfinished("a\xed\xa0", 3), 0);
    assert_int_equal(text_unfinished("a\xff", 2), 0);
}

static void words_are_split_with_quotes_and_no_expansion(void **unused)
{
    static const char *const expected[] = {"ssh", "a b", "$HOME", "", "c\"d", "e f"};
    struct strv words = {0};
    assert_true(strv_split_words(&words, " ssh 'a b' $HOME \"\" \"c\\\"d\" e\\ f "));
    assert_int_equal(words.count, COUNT_OF(expected));
    for (size_t i = 0; i < COUNT_OF(expected); i++)
        assert_string_equal(words.items[i], expected[i]);
    assert_false(strv_split_words(&words, "a 'b"));
    strv_free(&words);
}

static void settings_are_read_as_people_write_them(void **unused)
{
    static const char config[] =
        "\xEF\xBB\xBF{\r\n\"cell_timeout\": \"1.5\", \"memory_limit\": \"1.5 GB\", \"trace\": "
        "\"False\","
        "\"store_limit\": 1e9, \"runner\": [\"a b\", \"it's\"], \"require\": [\"x\", \"r:y\"],"
        "\"origin\": null}\r\n";
    struct settings settings;
    settings_init(&settings);
    assert_null(settings_apply_json(&settings, config, strlen(config)));
    assert_true(settings.cell_timeout == 1.5);
    assert_int_equal(settings.memory_limit, 3ULL << 29);
    assert_int_equal(settings.store_limit, 1000000000);
    assert_false(settings.trace);
    assert_int_equal(settings.runner.count, 2);
    assert_string_equal(settings.runner.items[1], "it's");
    assert_string_equal(settings.require.items[1], "r:y");
    settings_free(&settings);
}

static void a_bad_setting_is_named(void **unused)
{
    static const char *const cases[][2] = {
        {"cell_timout=1", "did you mean cell_timeout?"},
        {"colour=red", "unknown setting \"colour\""},
        {"cell_timeout=5m", "cell_timeout cannot be \"5m\""},
        {"cell_timeout=1,5", "a number of seconds"},
        {"cell_timeout=-1", "a number of seconds"},
        {"cell_timeout=nan", "a number of seconds"},
        {"memory_limit=0.5", "a size"},
        {"memory_limit=99999999999T", "a size"},
        {"sandbox=on", "one of off, auto, enforce"},
        {"runner=a 'b", "quotes"},
        {"trace", "KEY=VALUE"},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        struct settings settings;
        settings_init(&settings);
        char *problem = settings_assign(&settings, cases[i][0]);
        assert_non_null(problem);
        assert_non_null(strstr(problem, cases[i][1]));
        free(problem);
        settings_free(&settings);
    }
}

static void an_array_keeps_its_items_as_it_grows_and_shrinks(void **unused)
{
    size_t *items = NULL;
    size_t count = 0;
    for (size_t round = 0; round < 40; round++) {
        count /= 2;
        while (count < round * round)
            ARRAY_ADD(items, count, count);
        for (size_t i = 0; i < count; i++)
            assert_int_equal(items[i], i);
    }
    free(items);
}

static void a_map_finds_its_keys_and_keeps_their_order(void **unused)
{
    struct map map = {0};
    char key[16];
    for (int i = 0; i < 1000; i++) {
        snprintf(key, sizeof key, "%d", i % 300);
        ++*map_number(&map, key);
    }
    assert_int_equal(map.count, 300);
    assert_int_equal(map_number_or(&map, "99", -1), 4);
    assert_int_equal(map_number_or(&map, "100", -1), 3);
    assert_int_equal(map_number_or(&map, "300", -1), -1);
    assert_string_equal(map_key(map_at(&map, 123)), "123");
    assert_false(map_add(&map, "7"));
    assert_true(map_add(&map, ""));
    map_free(&map);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(json_takes_what_users_send),
        cmocka_unit_test(any_bytes_are_written_as_a_strict_json_string),
        cmocka_unit_test(a_cut_character_is_told_from_a_bad_one),
        cmocka_unit_test(words_are_split_with_quotes_and_no_expansion),
        cmocka_unit_test(settings_are_read_as_people_write_them),
        cmocka_unit_test(a_bad_setting_is_named),
        cmocka_unit_test(an_array_keeps_its_items_as_it_grows_and_shrinks),
        cmocka_unit_test(a_map_finds_its_keys_and_keeps_their_order),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
