"""Runs a jupyter_kernel_test class on an installed spec, in a workspace of its own."""

import os
from unittest import mock

from .client import TIMEOUT
from .workspace import Workspace


class InWorkspace:
    """Goes before jupyter_kernel_test's class among the bases."""

    install_options = ()

    @classmethod
    def setUpClass(cls):
        workspace = Workspace()
        cls.addClassCleanup(workspace.close)
        workspace.cli("install", *cls.install_options)
        previous = os.getcwd()
        os.chdir(workspace.path)
        try:
            with mock.patch.dict(os.environ, workspace.env, clear=True):
                super().setUpClass()
        finally:
            os.chdir(previous)
        # Where a spec is missing, jupyter_client may fall back to ipykernel.
        assert cls.km.kernel_spec.argv[0] == workspace.program
        if cls.kc.channels_running:
            info = cls.kc.kernel_info(reply=True, timeout=TIMEOUT)
            assert info["content"]["implementation"] == "cellgate"
            # The suite allows little time, which a runner that is still starting would use up.
            cls.kc.execute_interactive("", silent=True, timeout=TIMEOUT)
