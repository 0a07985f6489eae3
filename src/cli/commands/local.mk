libgateway_a_SOURCES += \
	src/cli/commands/attach.c \
	src/cli/commands/check.c \
	src/cli/commands/diff.c src/cli/commands/diff.h \
	src/cli/commands/diff_cells.c \
	src/cli/commands/diff_page.c \
	src/cli/commands/diff_sheet.c \
	src/cli/commands/doctor.c \
	src/cli/commands/export.c \
	src/cli/commands/far.c \
	src/cli/commands/forget.c \
	src/cli/commands/gc.c \
	src/cli/commands/impact.c \
	src/cli/commands/install.c \
	src/cli/commands/kernel.c \
	src/cli/commands/kernels.c \
	src/cli/commands/log.c \
	src/cli/commands/recall.c \
	src/cli/commands/receive.c \
	src/cli/commands/recover.c \
	src/cli/commands/refresh.c \
	src/cli/commands/report.c \
	src/cli/commands/reproduce.c \
	src/cli/commands/restore.c src/cli/commands/restore.h \
	src/cli/commands/restore_report.c \
	src/cli/commands/run.c \
	src/cli/commands/runner.c \
	src/cli/commands/sessions.c \
	src/cli/commands/show.c src/cli/commands/show.h \
	src/cli/commands/show_facts.c \
	src/cli/commands/show_output.c \
	src/cli/commands/status.c \
	src/cli/commands/stop.c \
	src/cli/commands/undo.c \
	src/cli/commands/uninstall.c \
	src/cli/commands/variables.c \
	src/cli/commands/versions.c src/cli/commands/versions.h \
	src/cli/commands/view.c \
	src/cli/commands/why.c
