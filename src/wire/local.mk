libgateway_a_SOURCES += \
	src/wire/connection.c src/wire/connection.h \
	src/wire/envelope.c src/wire/envelope.h \
	src/wire/iopub.c src/wire/iopub.h \
	src/wire/message.c src/wire/message.h \
	src/wire/outbox.c src/wire/outbox.h \
	src/wire/roster.c src/wire/roster.h \
	src/wire/signer.c src/wire/signer.h \
	src/wire/socket.c src/wire/socket.h \
	src/wire/wire.c src/wire/wire.h
