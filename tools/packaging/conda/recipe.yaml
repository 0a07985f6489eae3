# tools/package builds this in an unpacked release, and sets PACKAGE_VERSION.
package:
  name: cellgate
  version: ${{ env.get("PACKAGE_VERSION") }}

source:
  path: ../../..
  use_gitignore: false

build:
  number: 0
  script:
    env:
      MORE_CFLAGS: ${{ env.get("CFLAGS", default="") }}
    content:
      - >-
        ./configure --prefix="$PREFIX" --disable-maintainer-mode --disable-dependency-tracking
        CFLAGS="$CFLAGS $MORE_CFLAGS" DIFF=/usr/bin/diff
      - make -j"$CPU_COUNT" install-strip
      - python tools/packaging/finish.py "$PREFIX" "$PREFIX"

requirements:
  build:
    - ${{ compiler("c") }}
    - ${{ stdlib("c") }}
    - make
    - pkg-config
    - python 3.12.*
  host:
    - jansson
    - libsqlite
    - libuuid
    - libzip
    - openssl
    - xxhash
    - zeromq
    - zlib
    - zstd
  run:
    - cloudpickle
    - ipython
    - python >=3.9

about:
  summary: A Jupyter kernel for Python and R that records every cell
  license: BSD-3-Clause
  license_file: COPYING
