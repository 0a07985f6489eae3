#include "supervisor/frames.h"

#include <string.h>

#include "supervisor/json_check.h"
#include "unit.h"

static void describe(void *context, const struct frame *frame)
{
    buf_printf(context, "%s(", frame->type);
    for (size_t i = 0; i < frame->part_count; i++)
        buf_printf(context, "[%s]", frame->parts[i]->data);
    buf_putc(context, ')');
}

static void frames_are_the_same_however_the_bytes_are_cut(void **unused)
{
    static const char bytes[] = "\n{\"type\":\"a\"}\r\n{\"type\":\"b\",\"parts\":[3,0,2]}\nx\ny{}"
                                "{\"type\":\"c\",\"parts\":[0]}\n";
    size_t size = strlen(bytes);
    for (size_t stride = 1; stride <= size; stride++) {
        struct buf seen = {0};
        struct frame_reader reader = {.deliver = describe, .context = &seen};
        for (size_t at = 0; at < size; at += stride)
            assert_null(
                frame_reader_feed(&reader, bytes + at, at + stride < size ? stride : size - at));
        assert_string_equal(seen.data, "a()b([x\ny][][{}])c([])");
        buf_free(&seen);
    }
}

static void bad_frames_are_refused_before_their_parts_arrive(void **unused)
{
    static const char *const cases[][2] = {
        {"hello\n", "not a JSON object"},
        {"[1]\n", "not a JSON object"},
        {"{\"parts\":[-1]}\n", "not sizes"},
        {"{\"parts\":[400000000,400000000]}\n", "512 MB"},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        struct buf seen = {0};
        struct frame_reader reader = {.deliver = describe, .context = &seen};
        const char *offence = frame_reader_feed(&reader, cases[i][0], strlen(cases[i][0]));
        assert_non_null(offence);
        assert_non_null(strstr(offence, cases[i][1]));
        assert_int_equal(seen.size, 0);
        frame_reader_reset(&reader);
    }
}

static bool passes(const char *before, const char *value, const char *after)
{
    struct buf text = {0};
    buf_printf(&text, "{\"key\": %s%s%s}", before, value, after);
    struct blob *part = blob_from_buf(&text);
    bool passed = part_is_object(part);
    blob_unref(part);
    return passed;
}

static void a_part_passes_only_if_it_is_json(void **unused)
{
    static const char *const good[] = {"1180591620717411303424", "-0.5E+999", "\"\\ud800\\u0000\"",
                                       "[ true,\nfalse, null ]", "{\"\": {}}"};
    static const char *const bad[] = {"",     "NaN", "01",  "1.",    "1e",      "-",    "nul",
                                      "[1,]", "[1}", "\"a", "{1:2}", "{\"a\"}", "1} {", "1,"};
    for (size_t i = 0; i < COUNT_OF(good); i++)
        assert_true(passes("", good[i], ""));
    for (size_t i = 0; i < COUNT_OF(bad); i++)
        assert_false(passes("", bad[i], ""));
}

static void a_flaw_is_found_at_any_place_in_a_string(void **unused)
{
    static const char *const flaws[] = {"\n", "\x1F", "\"", "\\x", "\\u12", "\xC3", "\xED\xA0\x80"};
    static const char rest[] = "xxxxxxxxxxxxxxxx\"";
    struct buf start = {0};
    for (buf_putc(&start, '"'); start.size < sizeof rest; buf_putc(&start, ' ')) {
        assert_true(passes(start.data, "\xC3\xA9\\\"\x7F", rest));
        for (size_t i = 0; i < COUNT_OF(flaws); i++)
            assert_false(passes(start.data, flaws[i], rest));
    }
    buf_free(&start);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(frames_are_the_same_however_the_bytes_are_cut),
        cmocka_unit_test(bad_frames_are_refused_before_their_parts_arrive),
        cmocka_unit_test(a_part_passes_only_if_it_is_json),
        cmocka_unit_test(a_flaw_is_found_at_any_place_in_a_string),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
