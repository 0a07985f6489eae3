# The compiler's view of a source file, one word a line, for clang-tidy.
lint-flags:
	@printf '%s\n' -std=c11 $(DEFS) $(AM_CPPFLAGS) $(CMOCKA_CFLAGS)

.PHONY: lint-flags

# As in: make bench ARGS='trip prints --repeats 3'
bench soak: all
	_CELLGATE_BIN='$(abs_builddir)/cellgate' $(srcdir)/tools/$@ $(ARGS)

.PHONY: bench soak

# tools/fuzz builds these in a folder that it configures for clang.
fuzz/%: $(srcdir)/tests/fuzz/%.c $(srcdir)/tests/fuzz/fuzz.h libgateway.a
	@$(MKDIR_P) fuzz
	$(AM_V_CCLD)$(COMPILE) $(LDFLAGS) -fsanitize=fuzzer -o $@ $< $(LDADD)

dist_man_MANS = docs/cellgate.1
bashcompletiondir = $(datadir)/bash-completion/completions
dist_bashcompletion_DATA = tools/completion/cellgate

EXTRA_DIST += .clang-format .clang-tidy .lintr pyproject.toml tests tools

# Python's description of the package. With it as PKG-INFO, a release is a source distribution.
METADATA: $(srcdir)/tools/packaging/metadata $(srcdir)/README.md Makefile
	$(AM_V_GEN)sed 's/[@]VERSION@/$(VERSION)/' $(srcdir)/tools/packaging/metadata $(srcdir)/README.md >$@
CLEANFILES += METADATA

# Whole folders are shipped, so what building and running them leaves behind is taken out again.
dist-hook: METADATA
	cp METADATA $(distdir)/PKG-INFO
	find $(distdir) -name __pycache__ -prune -exec rm -rf {} +
	cd $(distdir) && rm -f $(unit_tests) $(noinst_PROGRAMS) && find tests \( -name .deps -o -name .libs \
		-o -name .dirstamp -o -name '*.o' -o -name '*.log' -o -name '*.trs' \) \
		-prune -exec rm -rf {} +
