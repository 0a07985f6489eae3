# The built extension is distributed, so like `configure` it is made in the source tree.
labextension = $(srcdir)/src/labextension
labextensiondir = $(pkgdatadir)/labextension
labextension_stamp = $(labextension)/prebuilt/package.json
if MAINTAINER_MODE
labextension_inputs = \
	$(wildcard $(labextension)/src/* $(labextension)/style/* $(labextension)/schema/*) \
	$(labextension)/package.json $(labextension)/package-lock.json $(labextension)/tsconfig.json
endif

EXTRA_DIST += \
	src/labextension/.npmrc \
	src/labextension/.prettierrc \
	src/labextension/build \
	src/labextension/eslint.config.mjs \
	src/labextension/package-lock.json \
	src/labextension/package.json \
	src/labextension/schema \
	src/labextension/src \
	src/labextension/style \
	src/labextension/tsconfig.json \
	$(srcdir)/src/labextension/prebuilt

$(labextension_stamp): $(labextension_inputs)
	$(AM_V_GEN)$(labextension)/build

$(srcdir)/src/labextension/prebuilt: $(labextension_stamp)
	@test -f $< || { echo "A release must carry the JupyterLab extension." >&2; exit 1; }

# The unit tests do not need it.
all-local: $(if $(filter check,$(MAKECMDGOALS)),,$(labextension_stamp))

install-data-local: $(labextension_stamp)
	rm -rf '$(DESTDIR)$(labextensiondir)'
	test ! -f $(labextension_stamp) || { cd $(labextension) && find prebuilt -type f | \
		while read -r file; do \
			$(MKDIR_P) "$(DESTDIR)$(labextensiondir)/$${file%/*}" && \
			$(INSTALL_DATA) "$$file" "$(DESTDIR)$(labextensiondir)/$$file" || exit; \
		done; }

uninstall-local:
	rm -rf '$(DESTDIR)$(labextensiondir)'

maintainer-clean-local:
	cd $(labextension) && rm -rf lib node_modules prebuilt
