# Takes the binary from stdin into the first fit folder of "$@", and starts it. It never returns, or the shell would
# take what is left of the binary for commands.
start_if_there "$@"
refuse() { rm -f "$part"; say refused "$(printf %s "$*" | tr -s '\n' ' ')"; exit 1; }
is_fit() {
    [ -e "$folder" ] || [ -h "$folder" ] || (umask 077 && mkdir -p "$folder") || return
    if [ -h "$folder" ] || [ ! -d "$folder" ]; then echo "$folder is a link or a file"; return 1; fi
    [ -O "$folder" ] || { echo "$folder belongs to another user"; return 1; }
    case $(ls -ld "$folder") in ?????w* | ????????w*) echo "other users can write to $folder"; return 1 ;; esac
    (umask 077 && printf '#!/bin/sh\n' | cat >"$part") || return
    chmod 700 "$part" && "$part" 2>/dev/null && return
    echo "$folder does not allow execution"
    rm -f "$part"
    rmdir "$folder" 2>/dev/null
    return 1
}
causes=
for folder; do
    program=$folder/saltern-$hash part=$folder/saltern-part.$$
    cause=$(is_fit 2>&1) && break
    is_ours "$folder" && rm -f "$part"
    causes="$causes${causes:+; }$cause" part=
done
[ "$part" ] || refuse "No folder can hold saltern: $causes"
trap 'rm -f "$part"; exit 1' HUP INT TERM PIPE
# A shell may read ahead, so the size comes only when it is asked for, and the binary only after that.
say measure "$(command -v zstd)"
read -r size unpacker || refuse "The controller has gone"
say send
cause=$({ head -c "$size" | "$unpacker" -dc >"$part"; } 2>&1) || refuse "Cannot unpack saltern in $folder: $cause"
sum=$({ openssl dgst -sha256 <"$part" || sha256sum <"$part" || shasum -a 256 <"$part"; } 2>/dev/null) ||
    refuse "The host needs sha256sum, shasum or openssl to check saltern"
case $sum in *"$hash"*) ;; *) refuse "The binary that arrived has the wrong SHA-256, and was not run" ;; esac
cause=$({ touch -t 200001010000 "$part" && mv -f "$part" "$program" && touch "$program.ok"; } 2>&1) ||
    refuse "Cannot put saltern in $folder: $cause"
# One earlier build stays, for a controller that has not been upgraded.
(cd "$folder" && ls -t saltern-*.ok | {
    read -r newest && read -r earlier && while read -r old; do rm -f "$old" "${old%.ok}"; done
})
trap - HUP INT TERM PIPE
start
