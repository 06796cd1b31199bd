# shellcheck shell=bash disable=SC2034
# What the scripts of this folder share. It gives each a `root`, a `version`, and a `stage` that is removed at the end.
umask 022
root=$(cd "$(dirname "${BASH_SOURCE[0]}")/.." && pwd)
version=$(sed -n 's/^version = "\(.*\)"$/\1/p' "$root/Cargo.toml")
stage=$(mktemp -d)
trap 'rm -rf "$stage"' EXIT

# To dpkg and rpm, 1.0.0~rc.1 comes before 1.0.0.
package_version=${version/-/\~}
summary="runs Salt states on a pool of supervised worker processes"
description="saltern applies existing masterless Salt trees from one binary. A crash costs
one state, deadlines end whole process trees, and every result is journalled."

fail() {
    echo "$0: $*" >&2
    exit 1
}

# The processor that a Linux binary is for, as `uname -m` names it.
machine_of() {
    case $(LC_ALL=C readelf --file-header "$1") in
        *Machine:*X86-64*) echo x86_64 ;;
        *Machine:*AArch64*) echo aarch64 ;;
        *) fail "$1 is no Linux binary for x86-64 or arm64" ;;
    esac
}

# The newest version of glibc that the loader will ask for.
glibc_of() {
    readelf --version-info "$1" | sed -n 's/.*Name: GLIBC_\([0-9][0-9.]*\).*/\1/p' | sort -V | tail -1
}

# Runs a binary, under QEMU if it is for another processor.
run() {
    local machine
    if [[ $(uname -s) == Linux ]] && machine=$(machine_of "$1") && [[ $machine != "$(uname -m)" ]]; then
        "qemu-$machine" -L "/usr/$machine-linux-gnu" "$@"
    else
        "$@"
    fi
}

copy() {
    mkdir -p "$(dirname "$3")"
    install -m "$1" "$2" "$3"
}

# lay_out_docs FOLDER
lay_out_docs() {
    mkdir -p "$1"
    cp -R "$root"/{README.md,platform-notes.md,docs,examples} "$1"
    chmod -R u=rwX,go=rX "$1"
}

# lay_out BINARY PREFIX [DESCRIBER]: all that is installed on Unix but the service.
# DESCRIBER prints the man page and the completions, where BINARY cannot run.
lay_out() {
    local share=$2/share describer=${3:-$2/bin/saltern} pair file
    copy 755 "$1" "$2/bin/saltern"
    lay_out_docs "$share/doc/saltern"
    copy 644 "$root/LICENSE" "$share/doc/saltern/copyright"
    mkdir -p "$share/man/man1"
    run "$describer" man | gzip -9n >"$share/man/man1/saltern.1.gz"
    for pair in bash:bash-completion/completions/saltern zsh:zsh/site-functions/_saltern \
        fish:fish/vendor_completions.d/saltern.fish; do
        file=$share/${pair#*:}
        mkdir -p "${file%/*}"
        run "$describer" completions "${pair%%:*}" >"$file"
    done
}

# lay_out_linux BINARY PREFIX
lay_out_linux() {
    lay_out "$1" "$2"
    copy 644 "$root/packaging/saltern.service" "$2/lib/systemd/system/saltern.service"
    copy 644 "$root/packaging/saltern-serve.service" "$2/lib/systemd/system/saltern-serve.service"
}

sha256() {
    if command -v sha256sum >/dev/null; then sha256sum "$@"; else shasum -a 256 "$@"; fi
}

# write_sums FOLDER: lists this version's files, and what installs them.
write_sums() (
    cd "$1" || exit
    local files=(saltern[-_]"$version"[-_]*)
    [[ ! -f install.sh ]] || files+=(install.sh saltern.rb)
    sha256 "${files[@]}" >SHA256SUMS
)
