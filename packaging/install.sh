#!/bin/sh
# Installs saltern on Linux or macOS: picks the archive for this machine, and checks its SHA-256 sum.
set -eu

# `packaging/release` puts the address of a release here.
from=''
prefix=/usr/local

usage() {
    cat <<USAGE
usage: install.sh [--prefix FOLDER] [--from URL]

  --prefix FOLDER  where bin/ and share/ go (default: /usr/local)
  --from URL       the folder that holds SHA256SUMS and the archives${from:+ (default: $from)}
USAGE
}

fail() {
    echo "install.sh: $*" >&2
    exit 1
}

has() {
    command -v "$1" >/dev/null 2>&1
}

target() {
    case $(uname -m) in
        x86_64 | amd64) machine=x86_64 ;;
        aarch64 | arm64) machine=aarch64 ;;
        *) fail "there is no build for the processor $(uname -m)" ;;
    esac
    case $(uname -s) in
        Linux) echo "$machine-linux" ;;
        Darwin) echo "$machine-macos" ;;
        *) fail "this script is for Linux and macOS, not $(uname -s)" ;;
    esac
}

download() {
    if has curl; then
        curl --fail --silent --show-error --location --proto-redir '=https' --output "$scratch/$1" --url "$from/$1"
    elif has wget; then
        wget -q -O "$scratch/$1" -- "$from/$1"
    else
        fail "neither curl nor wget is installed"
    fi || fail "cannot download $from/$1"
}

sum_of() {
    if has sha256sum; then
        sha256sum
    elif has shasum; then
        shasum -a 256
    else
        fail "neither sha256sum nor shasum is installed"
    fi <"$1"
}

# Leaves the checked archive's files in $scratch/files.
fetch() {
    download SHA256SUMS
    line=$(grep -E "^[0-9a-f]{64}  saltern-[0-9A-Za-z.+-]+-$1\.tar\.gz\$" "$scratch/SHA256SUMS") ||
        fail "$from has no archive for $1"
    [ "$(echo "$line" | wc -l)" -eq 1 ] || fail "$from has several archives for $1"
    archive=${line##* } expected=${line%% *}
    download "$archive"
    found=$(sum_of "$scratch/$archive")
    found=${found%% *}
    [ "$found" = "$expected" ] || fail "$archive has the sum $found, not $expected; nothing was installed"
    tar -xzf "$scratch/$archive" -C "$scratch"
    mv "$scratch/${archive%.tar.gz}" "$scratch/files"
}

place() {
    # The program is tried where it will live, since the temporary folder may forbid running it.
    { mkdir -p "$prefix/bin" && cp "$scratch/files/bin/saltern" "$draft"; } ||
        fail "cannot write to $prefix; run this as root, or choose another --prefix"
    installed=$("$draft" --version) ||
        fail "the program does not run here, and was not installed; on Linux it needs glibc 2.17 or later"
    # One by one, since such a folder may be a link, as man is on Arch.
    for folder in "$scratch"/files/share/*; do
        mkdir -p "$prefix/share/${folder##*/}"
        cp -R "$folder"/* "$prefix/share/${folder##*/}/"
    done
    for unit in lib/systemd/system/saltern.service lib/systemd/system/saltern-serve.service; do
        # systemd looks for units under these two prefixes only.
        if [ -f "$scratch/files/$unit" ] && { [ "$prefix" = /usr/local ] || [ "$prefix" = /usr ]; }; then
            mkdir -p "$prefix/${unit%/*}"
            sed "s,/usr/bin/saltern,$prefix/bin/saltern," "$scratch/files/$unit" >"$prefix/$unit"
        fi
    done
    # A rename leaves a running daemon its old file.
    mv -f "$draft" "$prefix/bin/saltern"
    echo "Installed $installed as $prefix/bin/saltern"
}

main() {
    while [ $# -gt 0 ]; do
        case $1 in
            --prefix | --from) [ -n "${2-}" ] || fail "$1 needs a value" ;;
            -h | --help) usage && exit ;;
            *) fail "unknown argument $1; see --help" ;;
        esac
        if [ "$1" = --prefix ]; then prefix=$2; else from=${2%/}; fi
        shift 2
    done
    [ -n "$from" ] || fail "this copy belongs to no release, so it needs --from URL"
    case $prefix in /*) ;; *) prefix=$PWD/$prefix ;; esac
    prefix=${prefix%/}
    wanted=$(target)

    umask 022
    scratch=$(mktemp -d)
    draft=$prefix/bin/.saltern.$$
    trap 'rm -rf "$scratch" "$draft"' EXIT
    trap 'exit 1' HUP INT TERM
    fetch "$wanted"
    place
}

# Last, so that a download of this script that is cut short does nothing.
main "$@"
