"""Starts the Python runner: boot.py LIBRARY CACHE CONNECTION_FILE person|agent [IPYTHON OPTION]...

This file is compiled at every start, so it holds only what loads the rest.
"""

import os
import sys

# The public module would bring in several more before the runner has said hello.
from _frozen_importlib_external import FileFinder, SourceFileLoader, cache_from_source

if sys.hexversion < 0x03090000:
    sys.exit(
        "cellgate needs Python 3.9 or later, and this is " + sys.version.split()[0] + ". "
        "Name another with cellgate install --python PATH."
    )
# A kernel of 0.1.0 sets none. Later ones notice an upgrade themselves.
if not os.environ.pop("_CELLGATE_VERSION", ""):
    sys.exit("This kernel's cellgate has been upgraded. Restart the kernel.")


class CachingLoader(SourceFileLoader):
    """Keeps the runner's bytecode, despite PYTHONDONTWRITEBYTECODE or a read-only prefix."""

    def get_code(self, name: str):  # type: ignore[no-untyped-def]
        settings = sys.pycache_prefix, sys.dont_write_bytecode
        sys.pycache_prefix, sys.dont_write_bytecode = None, False
        try:
            if not writable and not os.path.exists(cache_from_source(self.path)):
                sys.pycache_prefix = cache
            return super().get_code(name)
        finally:
            sys.pycache_prefix, sys.dont_write_bytecode = settings


library, cache, connection_file, user, *options = sys.argv[1:]
here = os.path.dirname(os.path.realpath(__file__))
package = os.path.join(here, "cellgate_runner")
# Bytecode among a package's files would stay behind when the package is removed.
writable = os.access(package, os.W_OK) and not os.path.exists(os.path.join(here, "packaged"))

sys.path[:] = [here, *(entry for entry in sys.path if entry != here)]
for folder in [here, package, *(entry.path for entry in os.scandir(package) if entry.is_dir())]:
    sys.path_importer_cache[folder] = FileFinder(folder, (CachingLoader, [".py"]))
from cellgate_runner.start import start  # noqa: E402

del sys.path[0]
start(library, connection_file, for_agent=user == "agent", options=options)
