# Undoes the work of each kind of state under a watch, in a throwaway root. Prints the watch's lines on drift.
. /run/tests/prepare.sh
no_systemd
stand_in optional runlevel
few_accounts
empty_apt
deb alpha 1.0
echo 'deb [trusted=yes] file:/srv/repo ./' >/etc/apt/sources.list
cat >/etc/init.d/demo <<'END'
#!/bin/sh
case $1 in
    status) exec test -e /run/demo ;;
    stop) rm -f /run/demo ;;
    *) touch /run/demo ;;
esac
END
chmod +x /etc/init.d/demo

mkdir -p /tmp/etc /tmp/salt
echo 'watch_poll_interval: 0.5' >/tmp/etc/minion
cat >/tmp/salt/main.sls <<'END'
alpha: pkg.installed
ann: {user.present: [shell: /bin/sh, createhome: false]}
bob: {user.present: [createhome: false]}
crew: group.present
demo: service.running
repo: {pkgrepo.managed: [name: 'deb [trusted=yes] file:/srv/repo ./', refresh: false]}
END
/run/bin/saltern -c /tmp/etc watch /tmp/salt main >/tmp/results 2>/tmp/log &

await() {
    timeout 60 sh -c "until $1; do sleep 0.05; done" || { cat /tmp/results /tmp/log >&2 && exit 1; }
}
# mended COMMAND TEST: the command's work is undone by one more job.
mended() {
    jobs=$(grep -c '^Summary' /tmp/results)
    sh -c "$1" >/dev/null
    await "[ \$(grep -c ^Summary /tmp/results) -gt $jobs ] && $2"
}

await 'grep -q ^watching /tmp/log'
mended 'dpkg --purge alpha' 'test -e /etc/alpha.conf'
mended 'usermod -s /bin/false ann' 'grep -q ^ann:.*/bin/sh /etc/passwd'
mended 'groupdel crew' 'grep -q ^crew: /etc/group'
mended 'service demo stop' 'test -e /run/demo'
mended ': >/etc/apt/sources.list' 'grep -rq /srv/repo /etc/apt'
grep 'drift in' /tmp/log
