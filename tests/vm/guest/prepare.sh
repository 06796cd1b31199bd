# Turns a new Debian root into the guest. Runs in it, under chroot.

echo node1 >/etc/hostname
echo '127.0.0.1 localhost node1' >/etc/hosts
echo '/dev/nvme0n1 / ext4 defaults 0 0' >/etc/fstab
# debootstrap and postfix took these from the machine that built the root.
: >/etc/resolv.conf
: >/etc/apt/sources.list
echo node1 >/etc/mailname
printf '%s\n' 'compatibility_level = 3.6' 'myhostname = node1.test' 'alias_maps = hash:/etc/aliases' >/etc/postfix/main.cf

cat >/etc/systemd/system/vm-agent.service <<'UNIT'
[Unit]
Description=Runs the host's commands
Requires=dev-virtio\x2dports-host.device
After=dev-virtio\x2dports-host.device multi-user.target

[Service]
ExecStart=/usr/bin/python3 -IS /opt/vm/agent.py
StandardError=journal+console
OOMPolicy=continue

[Install]
WantedBy=multi-user.target
UNIT
systemctl --quiet enable vm-agent

# Each process costs a tenth of a second in emulation, so a boot starts only what a test may need.
systemctl --quiet disable cron postfix netfilter-persistent e2scrub_reap
systemctl --quiet mask timers.target getty.target dev-hugepages.mount dev-mqueue.mount sys-kernel-debug.mount \
    sys-kernel-tracing.mount sys-kernel-config.mount sys-fs-fuse-connections.mount modprobe@.service \
    systemd-pstore.service systemd-random-seed.service systemd-journal-flush.service systemd-binfmt.service \
    systemd-firstboot.service
mkdir -p /etc/systemd/system-generators
for generator in /lib/systemd/system-generators/*; do
    case ${generator##*/} in
        systemd-fstab-generator | systemd-sysv-generator) ;;
        *) ln -s /dev/null /etc/systemd/system-generators/"${generator##*/}" ;;
    esac
done
