kernelspecdir = $(pkgdatadir)
nobase_dist_kernelspec_DATA = \
	kernelspec/agent/kernel.json \
	kernelspec/agent/logo-32x32.png \
	kernelspec/agent/logo-64x64.png \
	kernelspec/agent/logo-svg.svg \
	kernelspec/python/kernel.json \
	kernelspec/python/logo-32x32.png \
	kernelspec/python/logo-64x64.png \
	kernelspec/python/logo-svg.svg \
	kernelspec/r/kernel.json \
	kernelspec/r/logo-32x32.png \
	kernelspec/r/logo-64x64.png \
	kernelspec/r/logo-svg.svg
