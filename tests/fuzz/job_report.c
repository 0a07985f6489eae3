/*
 * A job's report, which another host wrote. One that is accepted has no path that climbs, and is
 * the same after being written and read again. One that is refused leaves nothing.
 */
#include "record/job_report.h"
#include "fuzz.h"
#include "store/safe_path.h"

static void assert_plain(const char *path)
{
    assert(safe_path_is_plain(path + (path[0] == '/')));
}

static bool keep_all(void *context, const struct lookup *lookup)
{
    return true;
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    struct job_report report = {0};
    if (!job_report_parse((const char *)data, size, &report)) {
        assert(!capture_has_news(&report.capture) && report.command.line == NULL);
        return 0;
    }
    for (size_t i = 0; i < report.capture.input_count; i++)
        assert_plain(report.capture.inputs[i].path);
    for (size_t i = 0; i < report.capture.change_count; i++)
        assert_plain(report.capture.changes[i].path);
    marks_are_open(report.capture.marks, report.capture.mark_count);
    lookups_filter(&report.capture.lookups, keep_all, NULL);

    struct buf texts[2] = {0};
    struct job_report copy = {0};
    job_report_write(&report, &texts[0]);
    assert(job_report_parse(texts[0].data, texts[0].size, &copy));
    job_report_write(&copy, &texts[1]);
    assert(texts[0].size == texts[1].size &&
           memcmp(texts[0].data, texts[1].data, texts[0].size) == 0);
    buf_free(&texts[0]);
    buf_free(&texts[1]);
    job_report_free(&copy);
    job_report_free(&report);
    return 0;
}
