# shellcheck shell=bash
# What the scripts in tools/ share: installing packages, building, and counting results.

top=$(cd "$(dirname "${BASH_SOURCE[0]}")/.." && pwd)
envs=${XDG_CACHE_HOME:-$HOME/.cache}/cellgate/envs
jobs=$(nproc)

say() {
    printf '\n== %s\n' "$*"
}

die() {
    printf '%s: %s\n' "$0" "$*" >&2
    exit 1
}

have() {
    command -v "$1" >/dev/null
}

as_root() {
    if ((EUID == 0)); then
        "$@"
    else
        have sudo || die "sudo is missing; run this as root, then try again: $*"
        sudo "$@"
    fi
}

# Prints a command's output only if it fails.
quietly() {
    local output
    output=$("$@" 2>&1) && return
    printf '%s\n' "$output" >&2
    return 1
}

install_packages() {
    local package missing=()
    if ! have dpkg-query; then
        say "This is not Debian, so nothing is installed. The equivalents of these are needed: $*"
        return
    fi
    for package; do
        [[ $(dpkg-query -Wf '${Status}' "$package" 2>/dev/null) == *'ok installed'* ]] ||
            missing+=("$package")
    done
    ((${#missing[@]})) || return 0
    say "Installing from Debian: ${missing[*]}"
    # One unreachable third-party source fails the update, though the install may still work.
    as_root apt-get update -qq || true
    quietly as_root env DEBIAN_FRONTEND=noninteractive \
        apt-get install -y --no-install-recommends "${missing[@]}"
}

# Installs what is missing from tools/packages/NAME.debian, for each NAME.
install_debian() {
    local name packages
    mapfile -t packages < <(for name; do cat "$top/tools/packages/$name.debian"; done | sort -u)
    install_packages "${packages[@]}"
}

# Makes or updates $envs/NAME from tools/packages/NAME.conda. A line !PATTERN leaves out packages
# that the others depend on, such as the compilers of R.
install_conda() (
    local list=$top/tools/packages/$1.conda prefix=$envs/$1 verb=create specs
    mkdir -p "$envs"
    exec 9>"$prefix.lock"
    flock 9
    cmp -s "$list" "$prefix/packages.done" && return
    [[ -d $prefix/conda-meta ]] && verb=install
    mapfile -t specs < <(grep -v '^!' "$list")
    say "Installing from conda-forge into $prefix: ${specs[*]}"
    if grep -q '^!' "$list"; then
        rm -rf "$prefix"
        verb=create
        mapfile -t specs < <(
            micromamba create --dry-run --json -y -p "$prefix" --override-channels -c conda-forge \
                "${specs[@]}" | sed -n '/"LINK"/,$s/^ *"url": "\([^"]*\)".*/\1/p' |
                grep -vEf <(sed -n 's/^!//p' "$list")
        )
        ((${#specs[@]})) || die "conda-forge has no solution for $list"
        printf '%s\n' @EXPLICIT "${specs[@]}" >"$prefix.txt"
        specs=(--file "$prefix.txt")
    fi
    quietly micromamba "$verb" -y -p "$prefix" --override-channels -c conda-forge "${specs[@]}" &&
        cp "$list" "$prefix/packages.done"
)

# configure_in FOLDER [OPTION]... leaves a folder that is already configured as it is.
configure_in() {
    local folder=$top/$1
    shift
    [[ -x $top/configure ]] || quietly autoreconf -i "$top" || return
    [[ -f $folder/Makefile ]] && return
    mkdir -p "$folder"
    (cd "$folder" && quietly "$top/configure" ${CI:+--enable-werror} "$@")
}

build_in() {
    configure_in "$@" && quietly make -C "$top/$1" -j"$jobs"
}

# Scripts that call each other add to one tally, and the outermost prints it.
start_tally() {
    [[ -n ${_CELLGATE_TALLY:-} ]] && return
    _CELLGATE_TALLY=$(mktemp)
    export _CELLGATE_TALLY
    trap print_tally EXIT
}

# tally PASSED FAILED NAME
tally() {
    printf '%s\n' "$*" >>"$_CELLGATE_TALLY"
}

print_tally() {
    local status=$?
    ((status == 0)) || tally 0 1 "$0 stopped early"
    echo
    awk '{ passed += $1; failed += $2; name = $0; sub(/^[0-9]+ [0-9]+ /, "", name) }
         $2 > 0 { print "Failed: " name }
         $1 + $2 == 0 { print "Left out: " name }
         END { printf "%d passed, %d failed\n", passed, failed; exit failed > 0 }' \
        "$_CELLGATE_TALLY" || status=1
    rm -f "$_CELLGATE_TALLY"
    exit "$status"
}

# check NAME COMMAND... counts the command as one test, and goes on if it fails.
check() {
    local name=$1 started=$SECONDS
    shift
    say "$name"
    if "$@"; then tally 1 0 "$name"; else tally 0 1 "$name"; fi
    echo "($((SECONDS - started)) s)"
}

# In CI nothing may be left out.
leave_out() {
    tally 0 "$([[ -n ${CI:-} ]] && echo 1 || echo 0)" "$*"
}

# end_to_end NAME PYTHON BUILD [PYTEST ARGUMENT]...
end_to_end() {
    local name=$1 python=$2 build=$3 status=0 passed failed skipped
    local report=$top/$build/pytest.xml
    shift 3
    say "$name"
    rm -f "$report"
    # One worker more than there are cores, since many tests wait for a grace or a lock.
    _CELLGATE_BIN=$top/$build/cellgate "$python" -m pytest -q -rfEs --durations=8 \
        -n "$((jobs + 1))" --dist loadfile --junitxml="$report" "$@" || status=$?
    read -r passed failed skipped < <("$python" tools/count_results.py "$report")
    # Status 5 means that the arguments select nothing on this stack.
    ((status == 0 || status == 5 || failed > 0)) || failed=1
    ((passed + failed == 0)) || tally "$passed" "$failed" "$name"
    ((skipped == 0)) || leave_out "$skipped tests that lack a dependency; see SKIPPED above"
}
