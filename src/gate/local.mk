libgateway_a_SOURCES += \
	src/gate/admission.c src/gate/admission.h \
	src/gate/gate.c src/gate/gate.h \
	src/gate/hook.c src/gate/hook.h
