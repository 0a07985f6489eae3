pythonrunnerdir = $(pkgdatadir)/runners/python
dist_pythonrunner_DATA = src/runners/python/boot.py src/runners/python/standalone.py

pythonmodulesdir = $(pythonrunnerdir)/cellgate_runner
dist_pythonmodules_DATA = \
	src/runners/python/cellgate_runner/__init__.py \
	src/runners/python/cellgate_runner/caching.py \
	src/runners/python/cellgate_runner/environment.py \
	src/runners/python/cellgate_runner/flow.py \
	src/runners/python/cellgate_runner/host.py \
	src/runners/python/cellgate_runner/requests.py \
	src/runners/python/cellgate_runner/runner.py \
	src/runners/python/cellgate_runner/sources.py \
	src/runners/python/cellgate_runner/snapshots.py \
	src/runners/python/cellgate_runner/subshells.py \
	src/runners/python/cellgate_runner/start.py

python_basedir = $(pythonmodulesdir)/base
dist_python_base_DATA = \
	src/runners/python/cellgate_runner/base/__init__.py \
	src/runners/python/cellgate_runner/base/aio.py \
	src/runners/python/cellgate_runner/base/cellfiles.py \
	src/runners/python/cellgate_runner/base/encoding.py \
	src/runners/python/cellgate_runner/base/engine.py \
	src/runners/python/cellgate_runner/base/greeting.py \
	src/runners/python/cellgate_runner/base/importhooks.py \
	src/runners/python/cellgate_runner/base/interrupts.py \
	src/runners/python/cellgate_runner/base/parents.py \
	src/runners/python/cellgate_runner/base/subshell.py

python_compatdir = $(pythonmodulesdir)/compat
dist_python_compat_DATA = \
	src/runners/python/cellgate_runner/compat/__init__.py \
	src/runners/python/cellgate_runner/compat/comms.py \
	src/runners/python/cellgate_runner/compat/connection.py \
	src/runners/python/cellgate_runner/compat/kernel.py \
	src/runners/python/cellgate_runner/compat/standins.py

python_daskdir = $(pythonmodulesdir)/dask
dist_python_dask_DATA = \
	src/runners/python/cellgate_runner/dask/__init__.py \
	src/runners/python/cellgate_runner/dask/clients.py \
	src/runners/python/cellgate_runner/dask/plugins.py

python_dataflowdir = $(pythonmodulesdir)/dataflow
dist_python_dataflow_DATA = \
	src/runners/python/cellgate_runner/dataflow/__init__.py \
	src/runners/python/cellgate_runner/dataflow/arguments.py \
	src/runners/python/cellgate_runner/dataflow/caches.py \
	src/runners/python/cellgate_runner/dataflow/effects.py \
	src/runners/python/cellgate_runner/dataflow/expressions.py \
	src/runners/python/cellgate_runner/dataflow/functions.py \
	src/runners/python/cellgate_runner/dataflow/libraries.py \
	src/runners/python/cellgate_runner/dataflow/loads.py \
	src/runners/python/cellgate_runner/dataflow/magics.py \
	src/runners/python/cellgate_runner/dataflow/modules.py \
	src/runners/python/cellgate_runner/dataflow/outlines.py \
	src/runners/python/cellgate_runner/dataflow/overlaps.py \
	src/runners/python/cellgate_runner/dataflow/queries.py \
	src/runners/python/cellgate_runner/dataflow/reading.py \
	src/runners/python/cellgate_runner/dataflow/restored.py \
	src/runners/python/cellgate_runner/dataflow/scan.py \
	src/runners/python/cellgate_runner/dataflow/tracker.py \
	src/runners/python/cellgate_runner/dataflow/values.py

python_debuggerdir = $(pythonmodulesdir)/debugger
dist_python_debugger_DATA = \
	src/runners/python/cellgate_runner/debugger/__init__.py \
	src/runners/python/cellgate_runner/debugger/adapter.py \
	src/runners/python/cellgate_runner/debugger/engine.py \
	src/runners/python/cellgate_runner/debugger/variables.py

python_ipythondir = $(pythonmodulesdir)/ipython
dist_python_ipython_DATA = \
	src/runners/python/cellgate_runner/ipython/__init__.py \
	src/runners/python/cellgate_runner/ipython/display.py \
	src/runners/python/cellgate_runner/ipython/engine.py \
	src/runners/python/cellgate_runner/ipython/gui.py \
	src/runners/python/cellgate_runner/ipython/history.py \
	src/runners/python/cellgate_runner/ipython/loading.py \
	src/runners/python/cellgate_runner/ipython/magics.py \
	src/runners/python/cellgate_runner/ipython/shell.py \
	src/runners/python/cellgate_runner/ipython/syntax.py

python_plaindir = $(pythonmodulesdir)/plain
dist_python_plain_DATA = \
	src/runners/python/cellgate_runner/plain/__init__.py \
	src/runners/python/cellgate_runner/plain/assist.py \
	src/runners/python/cellgate_runner/plain/display.py \
	src/runners/python/cellgate_runner/plain/engine.py

python_snapshotdir = $(pythonmodulesdir)/snapshot
dist_python_snapshot_DATA = \
	src/runners/python/cellgate_runner/snapshot/__init__.py \
	src/runners/python/cellgate_runner/snapshot/loading.py \
	src/runners/python/cellgate_runner/snapshot/origin.py \
	src/runners/python/cellgate_runner/snapshot/pickling.py \
	src/runners/python/cellgate_runner/snapshot/rebuilding.py \
	src/runners/python/cellgate_runner/snapshot/saving.py \
	src/runners/python/cellgate_runner/snapshot/sharing.py \
	src/runners/python/cellgate_runner/snapshot/state.py

python_transportdir = $(pythonmodulesdir)/transport
dist_python_transport_DATA = \
	src/runners/python/cellgate_runner/transport/__init__.py \
	src/runners/python/cellgate_runner/transport/descriptors.py \
	src/runners/python/cellgate_runner/transport/frames.py \
	src/runners/python/cellgate_runner/transport/inbox.py \
	src/runners/python/cellgate_runner/transport/link.py \
	src/runners/python/cellgate_runner/transport/pipe.py \
	src/runners/python/cellgate_runner/transport/relay.py \
	src/runners/python/cellgate_runner/transport/streams.py

pkglib_LTLIBRARIES += cellgate_native.la
cellgate_native_la_SOURCES = src/runners/python/native.c $(saver_sources) \
	src/runners/channel/channel.c src/runners/channel/channel.h src/runners/channel/ring.h
cellgate_native_la_CFLAGS = $(guest_compile_flags)
cellgate_native_la_LDFLAGS = $(guest_link_flags) -export-symbols-regex '^PyInit_'
cellgate_native_la_LIBADD = -ldl

# The runner keeps its bytecode beside its sources where it may write there.
install-data-hook uninstall-hook: remove-python-bytecode
remove-python-bytecode:
	rm -rf '$(DESTDIR)$(pythonmodulesdir)'/__pycache__ '$(DESTDIR)$(pythonmodulesdir)'/*/__pycache__
.PHONY: remove-python-bytecode
