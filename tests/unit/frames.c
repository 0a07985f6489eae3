#include "supervisor/frames.h"

#include <string.h>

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

static void note_text(void *context, const char *bytes, size_t size)
{
    buf_add(context, bytes, size);
}

static void text_among_frames_is_the_same_however_the_bytes_are_cut(void **unused)
{
    static const char bytes[] =
        "\n{\"type\":\"a\"}\n\nraw\n\n{\"x\":1}\n{\"{{\"type\":\"b\",\"x\":\"}\\\"\\\\\"}\r\n"
        "dots{\"type\":\"c\",\"parts\":[2]}\n{\nend";
    size_t size = strlen(bytes);
    for (size_t stride = 1; stride <= size; stride++) {
        struct buf seen = {0};
        struct frame_reader reader = {.deliver = describe, .stray = note_text, .context = &seen};
        for (size_t at = 0; at < size; at += stride)
            assert_null(
                frame_reader_feed(&reader, bytes + at, at + stride < size ? stride : size - at));
        assert_string_equal(seen.data, "a()\nraw\n\n{\"x\":1}\n{\"{b()dotsc([{\n])end");
        frame_reader_reset(&reader);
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

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(frames_are_the_same_however_the_bytes_are_cut),
        cmocka_unit_test(text_among_frames_is_the_same_however_the_bytes_are_cut),
        cmocka_unit_test(bad_frames_are_refused_before_their_parts_arrive),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
