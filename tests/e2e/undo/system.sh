#!/bin/sh
# The cases of system.rs. What this sources is there only inside a throwaway root, so no case runs elsewhere.
set -eu
test -f /etc/debian_version && command -v git >/dev/null || exit 77
. /run/tests/prepare.sh
no_systemd
few_accounts
mkdir -p /run/salt/salt /run/salt/etc
echo 'file_client: local
file_roots: {base: [/run/salt/salt]}
root_dir: /run/salt' >/run/salt/etc/minion

saltern() { /run/bin/saltern -c /run/salt/etc "$@" >/run/out 2>&1; }
succeeds() { saltern "$@" || { cat /run/out && exit 1; }; }
fails() { ! saltern "$@" || { cat /run/out && exit 1; }; }
says() { grep -qF -- "$1" /run/out || { echo "no '$1' in:" && cat /run/out && exit 1; }; }

picture() {
    dpkg-query --show --showformat='${Package} ${Version} ${Status}\n'
    cat /etc/passwd /etc/shadow /etc/group /etc/gshadow /etc/subuid /etc/subgid
    find /home /etc/*.conf /etc/web* /etc/init.d -printf '%p %y %m %U:%G %l\n' 2>/dev/null | sort
    find /home /etc/*.conf /etc/web* -type f -exec cksum {} + 2>/dev/null | sort
    ls /run/running
}
is_as() { picture | diff "$1" - || { cat /run/out && exit 1; }; }

with_packages() {
    empty_apt
    mount -t tmpfs none /home
    mkdir /run/running
    touch /etc/subuid /etc/subgid
    echo 'deb [trusted=yes] file:/srv/repo ./' >/etc/apt/sources.list
    # Like a web server's: a folder of config, an init script and a user of its own.
    web=/tmp/deb/web-1
    mkdir -p $web/DEBIAN $web/etc/web/sites $web/etc/init.d
    echo default >$web/etc/web/sites/default
    printf '%s\n' '#!/bin/sh' 'case $1 in status) test -e /run/running/web ;; stop) rm -f /run/running/web ;;' \
        '*) touch /run/running/web ;; esac' >$web/etc/init.d/web
    printf '%s\n' '#!/bin/sh' 'id web || useradd --system --no-create-home web' >$web/DEBIAN/postinst
    chmod +x $web/etc/init.d/web $web/DEBIAN/postinst
    deb libweb 1
    deb web 1 'Depends: libweb'
    deb plugin 1 'Depends: web'
    deb tool 1
    deb tool 2
    deb old 1
    apt-get -qq update
    apt-get -qqy install tool=1 old >/dev/null
    echo edited >/etc/old.conf
    groupadd staff
    useradd --create-home --groups staff --password '$6$salt$hash' bob
    useradd --create-home eve
    echo diary >/home/bob/diary
    cat >/run/salt/salt/main.sls <<'END'
web:
  pkg.installed: [refresh: False]
  service.running: [watch: [/etc/web.conf]]
/etc/web.conf: {file.managed: [contents: ours, require: [pkg: web]]}
/etc/web/sites/default: file.absent
/etc/web/sites/shop: {file.managed: [contents: shop]}
tool: {pkg.installed: [version: '2', hold: True, refresh: False]}
old: pkg.purged
admins: group.present
ann: {user.present: [groups: [staff, admins], password: $6$salt$brine, maxdays: 30]}
key: {ssh_auth.present: [name: AAAAC3NzaC1lZDI1NTE5AAAAIAECAwQFBgcICQoLDA0ODxAREhMUFRYXGBkaGxwdHh8g, enc: ssh-ed25519, user: ann]}
name: {git.config_set: [name: user.name, value: Ann, user: ann, global: True]}
eve: {user.present: [shell: /bin/false, uid: 1500, allow_uid_change: True, groups: [admins]]}
bob: {user.absent: [purge: True]}
END
}

server() {
    with_packages
    picture >/run/before
    succeeds apply main
    picture >/run/after
    succeeds jobs undo last test=True
    says 'These packages would be put back'
    says '/home/ann/.gitconfig would be removed'
    ! grep -e brine -e 'cannot be undone' /run/out || exit 1
    is_as /run/after
    succeeds jobs undo last
    is_as /run/before
    succeeds jobs undo last
    is_as /run/after
}

changed_since() {
    with_packages
    picture >/run/before
    succeeds apply main
    jid=$(basename -s .undo /run/salt/var/cache/salt/minion/saltern/jobs/*.undo)
    apt-get -qqy install plugin >/dev/null
    usermod --shell /bin/true ann
    usermod --comment Eve eve
    fails jobs undo "$jid"
    says 'plugin needs what the run installed'
    says 'ann has changed again in /etc/passwd'
    dpkg -s web plugin >/dev/null
    grep -q '^eve:x:1001:.*:Eve:/home/eve:/bin/sh$' /etc/passwd
    usermod --comment '' eve
    apt-get -qqy purge plugin >/dev/null
    succeeds jobs undo "$jid" --force
    is_as /run/before
}

mounts() {
    mkdir -p /srv/work /run/salt/var/cache
    mount -t tmpfs -o size=256k none /run/salt/var/cache
    head -c 500000 /dev/zero >/srv/work/large
    echo old >/srv/work/real
    touch /srv/work/mounted
    mount --bind /srv/work/real /srv/work/mounted
    printf '%s\n' '/srv/work/large: {file.managed: [contents: new]}' \
        '/srv/work/mounted: {file.managed: [contents: new]}' >/run/salt/salt/main.sls
    succeeds apply main
    says 'not all of this run can be undone'
    fails jobs undo last
    says 'its old contents are not kept'
    test "$(cat /srv/work/large /srv/work/real)" = "$(printf 'new\nold')"
}

work() { find /srv/work -printf '%p %y %m %U\n' -type f -exec cat {} ';' | sort; }

not_root() {
    command -v setpriv >/dev/null || exit 77
    mkdir -p /srv/work/old
    echo old >/srv/work/old/file
    chmod 555 /srv/work/old
    printf '%s\n' '/srv/work/new/file: {file.managed: [contents: new, makedirs: True]}' \
        "/srv/work/new: {file.directory: [mode: '0555']}" "open: {file.directory: [name: /srv/work/old, mode: '0755']}" \
        '/srv/work/old: file.absent' >/run/salt/salt/main.sls
    chown -R nobody:nogroup /srv/work /run/salt
    saltern() { setpriv --reuid nobody --regid nogroup --clear-groups /run/bin/saltern -c /run/salt/etc "$@" >/run/out 2>&1; }
    work >/run/before
    succeeds apply main
    work >/run/after
    succeeds jobs undo last
    work | diff /run/before -
    succeeds jobs undo last
    work | diff /run/after -
}

# The folder has gone, and the file that was there before is still a draft.
killed() {
    strace -o /dev/null true || exit 77
    mkdir /srv/work
    echo old >/srv/work/both
    echo '/srv/work/both: {file.directory: [force: True]}' >/run/salt/salt/main.sls
    work >/run/before
    succeeds apply main
    jid=$(basename -s .undo /run/salt/var/cache/salt/minion/saltern/jobs/*.undo)
    strace -f -o /dev/null -P /srv/work -e inject=/^renameat:signal=KILL \
        /run/bin/saltern -c /run/salt/etc jobs undo "$jid" >/run/out 2>&1 || true
    test ! -e /srv/work/both
    succeeds jobs undo "$jid"
    work | diff /run/before -
}

"$1"
echo 'all is as it was'
