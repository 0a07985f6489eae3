libgateway_a_SOURCES += \
	src/launcher/duplex.c src/launcher/duplex.h \
	src/launcher/explanation.c \
	src/launcher/far_end.c src/launcher/far_end.h \
	src/launcher/far_process.c \
	src/launcher/internal.h \
	src/launcher/launcher.c src/launcher/launcher.h \
	src/launcher/protocol.h \
	src/launcher/stand_in.c \
	src/launcher/trace_receiver.c \
	src/launcher/trace_relay.h \
	src/launcher/trace_sender.c \
	src/launcher/tunnel.c src/launcher/tunnel.h
