libgateway_a_SOURCES += \
	src/kernel/comm.c \
	src/kernel/caching.c \
	src/kernel/catchup.c \
	src/kernel/command.c \
	src/kernel/dispatch.c \
	src/kernel/execute.c \
	src/kernel/execute_reply.c \
	src/kernel/execution.c \
	src/kernel/forward.c \
	src/kernel/handover.c \
	src/kernel/host.c \
	src/kernel/info.c \
	src/kernel/internal.h \
	src/kernel/kernel.c src/kernel/kernel.h \
	src/kernel/launching.c \
	src/kernel/lifecycle.c \
	src/kernel/linger.c \
	src/kernel/listing.c \
	src/kernel/notices.c \
	src/kernel/orders.c \
	src/kernel/output.c src/kernel/output.h \
	src/kernel/own_program.c \
	src/kernel/prompt.c \
	src/kernel/question.c src/kernel/question.h \
	src/kernel/request.c \
	src/kernel/routing.c \
	src/kernel/runners.c \
	src/kernel/saves.c \
	src/kernel/saving.c \
	src/kernel/shell.c \
	src/kernel/subshells.c \
	src/kernel/turns.c \
	src/kernel/unseen.c \
	src/kernel/visitors.c
