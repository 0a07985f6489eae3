"""Plots, tables and other rich output in R."""

import base64
import struct

import pytest

pytestmark = pytest.mark.r


def pixels(bundle):
    png = base64.b64decode(bundle["image/png"])
    assert png.startswith(b"\x89PNG")
    return struct.unpack(">II", png[16:24])


def bundle_of(result):
    return result.ok().contents("execute_result")[0]["data"]


@pytest.mark.parametrize(
    ("code", "pages"),
    [
        ("plot(1:3); lines(3:1); legend('top', legend = 'a')", 1),
        ("for (i in 1:3) plot(i)", 3),
        ("plot(1); plot(1)", 2),
        ("par(mfrow = c(1, 2)); for (i in 1:3) plot(i)", 2),
        ("grid::grid.rect(); grid::grid.newpage(); grid::grid.circle()", 2),
        ("library(ggplot2); ggplot(mtcars, aes(wt, mpg)) + geom_point(); hist(1:9)", 2),
        ("plot(1); invisible(dev.off()); plot(2)", 2),
        ("plot(1); dev.new(); plot(2)", 2),
        ("unlink(tempdir(), recursive = TRUE); plot(1)", 1),
        ("par(mar = rep(1, 4)); width <- strwidth('a', 'inches')", 0),
    ],
)
def test_each_page_is_one_image(r, code, pages):
    result = r.run(code).ok()
    assert [pixels(shown) for shown in result.displays] == [(840, 840)] * pages
    assert (result.stderr, result.value, result.record["files_written"]) == ("", None, [])
    assert len(result.record["figures"]) == pages


def test_later_calls_draw_on_the_same_page(r):
    bare, lined = (r.run(code).displays[0] for code in ("plot(1:3)", "plot(1:3); lines(1:3)"))
    assert bare["image/png"] != lined["image/png"]


def test_each_plot_has_the_options_that_held_when_it_was_drawn(r):
    result = r.run("""
        before <- options(repr.plot.width = 4, repr.plot.height = 2.5, repr.plot.res = 100)
        plot(1, main = "small")
        options(before)
        plot(2)""").ok()
    assert [pixels(shown) for shown in result.displays] == [(400, 250), (840, 840)]
    first = result.contents("display_data")[0]
    assert first["data"]["text/plain"] == "Plot with title “small”"
    assert first["metadata"] == {"image/png": {"width": 200, "height": 125}}


def test_other_plot_formats(r):
    r.run("before <- options(jupyter.plot_mimetypes = c('image/svg+xml', 'application/pdf'))")
    shown = r.run("plot(1)").ok().displays[0]
    r.run("options(before)")
    assert "<svg" in shown["image/svg+xml"]
    assert base64.b64decode(shown["application/pdf"]).startswith(b"%PDF")


def test_a_plot_before_an_error_is_shown(r):
    result = r.run("{ plot(1); stop('late') }")
    assert (result.state, len(result.displays)) == ("failed", 1)


def test_the_users_own_device_is_left_alone(r):
    assert r.run("png('own.png'); plot(1)").ok().displays == []
    assert r.run("lines(1:2); invisible(dev.off())").ok().displays == []
    assert (r.workspace / "own.png").read_bytes().startswith(b"\x89PNG")
    assert not (r.workspace / "Rplots.pdf").exists()


def test_a_data_frame_is_a_table(r):
    bundle = bundle_of(r.run("data.frame(name = c('<b>', 'é'))"))
    assert "<td>&lt;b&gt;</td>" in bundle["text/html"]
    assert bundle["text/plain"].split() == ["name", "1", "<b>", "2", "é"]
    assert "<table" in r.run("View(head(cars))").displays[0]["text/html"]


def test_rich_display_can_be_turned_off(r):
    result = r.run(
        "options(jupyter.rich_display = FALSE); 1:3; options(jupyter.rich_display = TRUE)"
    )
    assert result.displays == [{"text/plain": "[1] 1 2 3"}]


def test_changing_a_data_table_shows_nothing(r):
    assert r.run("dt <- data.table::data.table(a = 1); dt[, b := 2]").ok().outputs == []
    assert "<table" in bundle_of(r.run("dt"))["text/html"]


def test_the_users_methods_are_used(r):
    bundle = bundle_of(
        r.run("""
        print.mine <- function(x, ...) cat("mine\\n")
        repr_html.mine <- function(obj, ...) "<i>mine</i>"
        structure(1, class = "mine")""")
    )
    assert bundle == {"text/plain": "mine", "text/html": "<i>mine</i>"}
    s4 = r.run("""
        setClass("Four", representation(a = "numeric"))
        setMethod("show", "Four", function(object) cat("four\\n"))
        new("Four")""")
    assert s4.value == "four"


def test_irdisplay(r):
    result = r.run("""
        library(IRdisplay)
        display_html("<b>é</b>"); display_markdown("# m"); display_png(as.raw(1:3))
        clear_output(wait = FALSE)
        publish_mimebundle(list("application/json" = list(a = c(0.123456789, NaN), b = "x")))
        display(matrix(1))""").ok()
    assert result.displays[:4] == [
        {"text/html": "<b>é</b>"},
        {"text/markdown": "# m"},
        {"image/png": "AQID"},
        {"application/json": {"a": [0.123456789, None], "b": "x"}},
    ]
    assert "<table" in result.displays[4]["text/html"]
    assert result.contents("clear_output") == [{"wait": False}]


def test_an_htmlwidget_is_a_page_of_its_own(r):
    result = r.run("htmlwidgets::createWidget('demo', list(n = 1234), package = 'htmlwidgets')")
    html = bundle_of(result)["text/html"]
    assert '"n":1234' in html
    assert '<script title="htmlwidgets" src="data:' in html
    assert result.contents("execute_result")[0]["metadata"] == {"text/html": {"isolated": True}}


def test_help_goes_to_the_pager(r):
    (page,) = r.run("?mean").ok().reply["payload"]
    assert page["source"] == "page"
    assert "Arithmetic Mean" in page["data"]["text/html"]
    assert "Arithmetic Mean" in page["data"]["text/plain"]


def test_file_show_goes_to_the_pager(r):
    r.workspace.write("notes.txt", "some notes\n")
    (page,) = r.run("file.show('notes.txt')").ok().reply["payload"]
    assert "some notes" in page["data"]["text/plain"]


def test_a_stray_dev_off_is_no_error_as_under_irkernel(r):
    r.run("png(tempfile()); plot(1); dev.off(); dev.off()").ok()
    assert "null device" in r.run("repeat dev.off()").reply["evalue"]
