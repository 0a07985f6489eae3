# The compiler's view of a source file, one word a line, for clang-tidy.
lint-flags:
	@printf '%s\n' -std=c11 $(DEFS) $(AM_CPPFLAGS) $(CMOCKA_CFLAGS)

.PHONY: lint-flags

# As in: make bench ARGS='trip prints --repeats 3'
bench soak: all
	_CELLGATE_BIN='$(abs_builddir)/cellgate' $(srcdir)/tools/$@ $(ARGS)

.PHONY: bench soak
