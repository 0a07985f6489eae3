"""The Jupyter project's own suite, with a sample for every feature that it knows."""

import jupyter_kernel_test
import pytest

from support.conformance import InWorkspace


class PythonConformance(InWorkspace, jupyter_kernel_test.KernelTests):
    install_options = ("--language", "python")
    kernel_name = "cellgate-python"
    language_name = "python"
    file_extension = ".py"

    code_hello_world = "print('hello, world')"
    code_stderr = "import sys; print('trouble', file=sys.stderr)"
    completion_samples = [{"text": "isinst", "matches": {"isinstance"}}]
    complete_code_samples = ["1", "x = [1,\n2]", "def f():\n    return 1\n\n", "%time 1"]
    incomplete_code_samples = ["x = [1,", "def f():", "'''open"]
    invalid_code_samples = ["x = 1 +* 2", ")("]
    code_page_something = "len?"
    code_generate_error = "raise ValueError('on purpose')"
    code_execute_result = [
        {"code": "6 * 7", "result": "42"},
        {"code": "'é' * 2", "result": "'éé'"},
        {"code": "[1, 2]", "result": "[1, 2]"},
    ]
    code_display_data = [
        {
            "code": "from IPython.display import HTML; display(HTML('<b>x</b>'))",
            "mime": "text/html",
        },
        {"code": "from IPython.display import Math; display(Math('x^2'))", "mime": "text/latex"},
    ]
    code_history_pattern = "6 ? 7"
    supported_history_operations = ("tail", "range", "search")
    code_inspect_sample = "sorted"
    code_clear_output = "from IPython.display import clear_output; clear_output()"


# Debian's release of the suite predates iopub_welcome.
if hasattr(jupyter_kernel_test, "IopubWelcomeTests"):

    @pytest.mark.current
    class WelcomeConformance(InWorkspace, jupyter_kernel_test.IopubWelcomeTests):
        install_options = ("--language", "python")
        kernel_name = "cellgate-python"
        support_iopub_welcome = True
