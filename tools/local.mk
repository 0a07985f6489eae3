# The compiler's view of a source file, one word a line, for clang-tidy.
lint-flags:
	@printf '%s\n' -std=c11 $(DEFS) $(AM_CPPFLAGS) $(CMOCKA_CFLAGS)

.PHONY: lint-flags
