# Undoes the work of each kind of state under a watch, in a throwaway root. Prints the watch's lines on drift.
. /run/tests/prepare.sh
no_systemd
stand_in optional runlevel
stand_in optional crontab
sed -i 's|/run/crontab\.|/var/spool/cron/crontabs/|' /usr/bin/crontab
mkdir -p /var/spool/cron/crontabs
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

stand_in_kernel
echo 60 >/proc/sys/vm/swappiness
touch /run/shared

mkdir -p /tmp/etc /tmp/salt
echo 'watch_poll_interval: 0.5' >/tmp/etc/minion
cat >/tmp/salt/main.sls <<'END'
alpha: pkg.installed
ann: {user.present: [shell: /bin/sh, createhome: false]}
bob: {user.present: [createhome: false]}
crew: group.present
demo: service.running
repo: {pkgrepo.managed: [name: 'deb [trusted=yes] file:/srv/repo ./', refresh: false]}
nightly: {cron.present: [name: /bin/backup, hour: 2]}
swap: {sysctl.present: [name: vm.swappiness, value: 10, config: /etc/swap.conf]}
reader: {acl.present: [name: /run/shared, acl_type: user, acl_name: bob, perms: r]}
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
mended ': >/var/spool/cron/crontabs/root' 'crontab -l | grep -q /bin/backup'
mended 'rm /etc/swap.conf' 'grep -qs swappiness /etc/swap.conf'
mended 'echo 60 >/proc/sys/vm/swappiness' 'grep -qx 10 /proc/sys/vm/swappiness'
mended 'setfacl -x u:bob /run/shared' 'getfacl -p /run/shared | grep -q bob'
grep 'drift in' /tmp/log
