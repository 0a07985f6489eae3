libgateway_a_SOURCES += src/supervisor/launch_python.c src/cli/runner.c

pythonrunnerdir = $(pkgdatadir)/runners/python
dist_pythonrunner_DATA = src/runners/python/boot.py src/runners/python/standalone.py

pythonmodulesdir = $(pythonrunnerdir)/cellgate_runner
dist_pythonmodules_DATA = $(python_runner_modules)
python_runner_modules = \
	src/runners/python/cellgate_runner/__init__.py \
	src/runners/python/cellgate_runner/aio.py \
	src/runners/python/cellgate_runner/cellfiles.py \
	src/runners/python/cellgate_runner/comms.py \
	src/runners/python/cellgate_runner/dataflow.py \
	src/runners/python/cellgate_runner/dataflow_arguments.py \
	src/runners/python/cellgate_runner/dataflow_effects.py \
	src/runners/python/cellgate_runner/dataflow_expressions.py \
	src/runners/python/cellgate_runner/dataflow_functions.py \
	src/runners/python/cellgate_runner/dataflow_libraries.py \
	src/runners/python/cellgate_runner/dataflow_magics.py \
	src/runners/python/cellgate_runner/dataflow_modules.py \
	src/runners/python/cellgate_runner/dataflow_queries.py \
	src/runners/python/cellgate_runner/dataflow_scan.py \
	src/runners/python/cellgate_runner/dataflow_values.py \
	src/runners/python/cellgate_runner/debugger.py \
	src/runners/python/cellgate_runner/debugger_engine.py \
	src/runners/python/cellgate_runner/debugger_variables.py \
	src/runners/python/cellgate_runner/encoding.py \
	src/runners/python/cellgate_runner/engine.py \
	src/runners/python/cellgate_runner/environment.py \
	src/runners/python/cellgate_runner/flow.py \
	src/runners/python/cellgate_runner/frames.py \
	src/runners/python/cellgate_runner/greeting.py \
	src/runners/python/cellgate_runner/host.py \
	src/runners/python/cellgate_runner/importhooks.py \
	src/runners/python/cellgate_runner/inbox.py \
	src/runners/python/cellgate_runner/interrupts.py \
	src/runners/python/cellgate_runner/ipy_display.py \
	src/runners/python/cellgate_runner/ipy_engine.py \
	src/runners/python/cellgate_runner/ipy_gui.py \
	src/runners/python/cellgate_runner/ipy_history.py \
	src/runners/python/cellgate_runner/ipy_import.py \
	src/runners/python/cellgate_runner/ipy_magics.py \
	src/runners/python/cellgate_runner/ipy_shell.py \
	src/runners/python/cellgate_runner/ipy_syntax.py \
	src/runners/python/cellgate_runner/kernel.py \
	src/runners/python/cellgate_runner/link.py \
	src/runners/python/cellgate_runner/parents.py \
	src/runners/python/cellgate_runner/pipe_transport.py \
	src/runners/python/cellgate_runner/plain.py \
	src/runners/python/cellgate_runner/plain_assist.py \
	src/runners/python/cellgate_runner/plain_display.py \
	src/runners/python/cellgate_runner/relay.py \
	src/runners/python/cellgate_runner/requests.py \
	src/runners/python/cellgate_runner/runner.py \
	src/runners/python/cellgate_runner/standins.py \
	src/runners/python/cellgate_runner/start.py \
	src/runners/python/cellgate_runner/streams.py \
	src/runners/python/cellgate_runner/transport.py

pkglib_LTLIBRARIES += cellgate_native.la
cellgate_native_la_SOURCES = src/runners/python/native.c \
	src/runners/channel/channel.c src/runners/channel/channel.h src/runners/channel/ring.h
cellgate_native_la_CFLAGS = $(guest_compile_flags)
cellgate_native_la_LDFLAGS = $(guest_link_flags) -export-symbols-regex '^PyInit_'

# The runner keeps its bytecode beside its sources where it may write there.
install-data-hook uninstall-hook: remove-python-bytecode
remove-python-bytecode:
	rm -rf '$(DESTDIR)$(pythonmodulesdir)/__pycache__'
.PHONY: remove-python-bytecode
