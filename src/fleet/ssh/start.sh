# Starts saltern if a folder of "$@" has it. A host that has it forks nothing here.
say() { printf '\n%s %s\n' "$mark" "$*"; }
is_ours() { [ -O "$1" ] && [ ! -h "$1" ]; }
start() { say starting; exec "$program" "$role" "$mark" "$folder" "$station"; }
# Or each bash that a job starts would take itself for the login's, and read the profile.
export SHLVL=2
start_if_there() {
    for folder; do
        program=$folder/saltern-$hash
        # The .ok file is made once the hash is checked, and so is newer than a program that nothing has written to.
        is_ours "$folder" && is_ours "$program" && [ -s "$program" ] && [ -x "$program" ] &&
            [ -f "$program.ok" ] && ! [ "$program" -nt "$program.ok" ] && start
    done
}
start_if_there "$@"
say lacks "$(uname -sm)"
