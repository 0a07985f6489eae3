"""The fixtures' own promise: a sanitizer's report fails the test, whoever started the program."""

import pytest

from support import Workspace

FAULTS = {
    "LeakSanitizer": "for (int i = 0; i < 9; i++) kept = malloc(9); return 0;",
    "runtime error": "return argc + 2147483647;",
}


@pytest.mark.current
@pytest.mark.parametrize("report", FAULTS)
def test_a_report_is_noticed(report):
    source = f"#include <stdlib.h>\nvoid *kept; int main(int argc, char **v) {{ {FAULTS[report]} }}"
    with pytest.raises(AssertionError, match=report), Workspace() as workspace:
        workspace.write("faulty.c", source)
        workspace.execute("gcc", "-fsanitize=address,undefined", "faulty.c")
        workspace.execute("./a.out", status=None)
