# shellcheck shell=bash disable=SC2034  # ./run sources this file, and uses the lists.
# Installs what ./run needs, and says so first.

build_packages=(g++ cmake make libslurm-dev libfmt-dev nlohmann-json3-dev libcli11-dev libelf-dev catch2 python3-venv
    ca-certificates)
cluster_packages=(slurmctld slurmd slurm-client munge procps g++-12)
test_packages=(libjemalloc2 musl-tools pkgconf procps strace zsh tcsh fish chromium-headless-shell slurmdbd
    mariadb-server-core mariadb-client-core)
if [ "$(uname -m)" = x86_64 ]; then test_packages+=(gcc-aarch64-linux-gnu libc6-dev-arm64-cross qemu-user); fi
lint_packages=(clang-tidy shellcheck)
python_tools=(py-rattler==0.30.0 pytest==9.2.0 pytest-xdist==3.8.0 ruff==0.17.8 mypy==2.5.0 jsonschema==4.25.1
    clang-format==19.1.7)

# Root installs where everyone can read, since its test jobs run as another user. Others use what is there, and put
# the rest in their own cache.
export GPUENV_SHARED_CACHE=/var/cache/gpuenv-dev
export GPUENV_OWN_CACHE=${XDG_CACHE_HOME:-${HOME:-/tmp}/.cache}/gpuenv-dev
if [ "$(id -u)" = 0 ]; then GPUENV_OWN_CACHE=$GPUENV_SHARED_CACHE; fi
export PATH=$PATH:/usr/sbin:/sbin

say() { echo "run: $*" >&2; }

as_root() {
    if [ "$(id -u)" = 0 ]; then "$@"; else sudo "$@"; fi
}

need_packages() {
    command -v dpkg-query >/dev/null || {
        say "this is not a Debian system, so install the equivalents of these yourself: $*"
        need_python_tools
        return
    }
    local package missing=()
    for package in "$@"; do
        [[ $(dpkg-query -W -f '${db:Status-Status}' "$package" 2>/dev/null) == installed* ]] || missing+=("$package")
    done
    if ((${#missing[@]})); then
        say "installing Debian packages: ${missing[*]}"
        as_root apt-get -qq update
        as_root env DEBIAN_FRONTEND=noninteractive apt-get -qq install --no-install-recommends "${missing[@]}" >/dev/null
    fi
    need_python_tools
}

# Each list of versions has its own directory, since a checkout of another commit may be using its tools.
need_python_tools() {
    local name
    name=tools-$(sha256sum <<<"${python_tools[*]}" | cut -c 1-8)
    for tools_venv in "$GPUENV_SHARED_CACHE/$name" "$GPUENV_OWN_CACHE/$name"; do
        [ ! -e "$tools_venv/.installed" ] || return 0
    done
    mkdir -p "$GPUENV_OWN_CACHE"
    {
        flock 9
        [ ! -e "$tools_venv/.installed" ] || return 0
        say "installing from PyPI into $tools_venv: ${python_tools[*]}"
        /usr/bin/python3 -m venv --clear "$tools_venv"
        "$tools_venv/bin/pip" install --quiet "${python_tools[@]}"
        echo "${python_tools[*]}" >"$tools_venv/.installed"
    } 9>"$GPUENV_OWN_CACHE/.lock"
}

# Prints where one of the packages in tools/deps.py is.
dependency() { "$tools_venv/bin/python" -m tools.deps "$1"; }

need_job_user() {
    if [ "$(id -u)" != 0 ] || id gpuenv-test >/dev/null 2>&1; then return; fi
    say "adding the locked system account gpuenv-test, so that test jobs do not run as root"
    useradd --system --groups users --shell /bin/bash --create-home --home-dir "$GPUENV_SHARED_CACHE/home" gpuenv-test
}

# Slurm listens on the address of the host's name. Where that is not 127.0.0.1, the command gets a name of its own.
on_loopback() {
    if [[ $(getent ahostsv4 "$(uname -n)") == "127.0.0.1 "* ]]; then
        "$@"
        return
    fi
    local private=(unshare --uts) drop=()
    if [ "$(id -u)" != 0 ]; then
        private+=(--map-current-user --keep-caps)
        drop=(setpriv --ambient-caps=-all)
    fi
    if ! "${private[@]}" true; then
        say "the test cluster listens on loopback only, and cannot have a host name of its own here;"
        say "make $(uname -n) resolve to 127.0.0.1 (in Docker: docker run --hostname localhost)"
        return 1
    fi
    "${private[@]}" sh -c '/usr/bin/python3 -c "import socket; socket.sethostname(\"localhost\")" && exec "$@"' sh \
        "${drop[@]}" "$@"
}
