# Sourced by each case's setup. It is at /run/tests only inside a throwaway root, so no case runs elsewhere.

remove_programs() {
    for program; do rm -f /bin/"$program" /sbin/"$program" /usr/bin/"$program" /usr/sbin/"$program"; done
}

# stand_in SCRIPT PROGRAM...: each program becomes that script, which notes its changes in /run/calls.
stand_in() {
    script=/run/tests/stand-ins/$1
    shift
    remove_programs "$@"
    for program; do cp "$script" /usr/bin/"$program"; done
}

# For tools that are safe to use here, but may not be installed.
stand_in_if_missing() {
    command -v "$2" >/dev/null || stand_in "$@"
}

booted_systemd() {
    stand_in systemd systemctl systemd-run
    mkdir -p /run/systemd/system /run/units/active /run/units/activating /run/units/enabled /run/units/loaded
}

no_systemd() {
    remove_programs systemctl timedatectl localectl runlevel
    rm -f /usr/lib/systemd/libsystemd-* /usr/lib/*/systemd/libsystemd-*
}

# A firewall rule has the shared kernel load the modules that it needs, if it can load any.
no_modules_to_load() {
    [ ! -e /proc/modules ] || { echo "this case needs a kernel without loadable modules" >&2 && exit 1; }
}

# The accounts of a new system.
few_accounts() {
    printf '%s\n' root:x:0:0:root:/root:/bin/sh nobody:x:65534:65534::/nonexistent:/bin/false >/etc/passwd
    printf '%s\n' 'root:*:19000:0:99999:7:::' 'nobody:*:19000:0:99999:7:::' >/etc/shadow
    printf '%s\n' root:x:0: mail:x:8: users:x:100: nogroup:x:65534: >/etc/group
    printf '%s\n' 'root:*::' 'mail:*::' 'users:*::' 'nogroup:*::' >/etc/gshadow
    printf '%s\n' 'USERGROUPS_ENAB yes' 'PASS_MAX_DAYS 99999' 'PASS_MIN_DAYS 0' 'PASS_WARN_AGE 7' >/etc/login.defs
    echo SHELL=/bin/sh >/etc/default/useradd
}

# The real apt and dpkg, with nothing installed and no source.
empty_apt() {
    mount -t tmpfs none /etc/apt
    mount -t tmpfs none /var/lib/apt
    mount -t tmpfs none /var/lib/dpkg
    mkdir -p /etc/apt/apt.conf.d /etc/apt/sources.list.d /etc/apt/preferences.d /var/lib/apt/lists/partial \
        /var/lib/dpkg/info /var/lib/dpkg/updates /srv/repo
    touch /var/lib/dpkg/status /etc/apt/sources.list /srv/repo/Packages
    echo 'APT::Sandbox::User root; APT::Update::Pre-Invoke { "echo refresh >>/run/refreshes"; };' >/etc/apt/apt.conf
}

# deb NAME VERSION [FIELD]: offers a package with one config file in /srv/repo.
deb() {
    tree=/tmp/deb/$1-$2 file=/srv/repo/$1_$2.deb
    mkdir -p "$tree/DEBIAN" "$tree/etc"
    echo "$2" >"$tree/etc/$1.conf"
    echo "/etc/$1.conf" >"$tree/DEBIAN/conffiles"
    printf '%s\n' "Package: $1" "Version: $2" 'Architecture: all' 'Maintainer: Nobody' 'Description: none' \
        ${3:+"$3"} >"$tree/DEBIAN/control"
    dpkg-deb -Znone --build "$tree" "$file" >/dev/null
    {
        cat "$tree/DEBIAN/control"
        printf '%s\n' "Filename: ./${file##*/}" "Size: $(stat -c %s "$file")" \
            "SHA256: $(sha256sum <"$file" | cut -c-64)" ''
    } >>/srv/repo/Packages
}

# The real dnf and rpm on what looks like Rocky Linux, with nothing installed and the one repository /srv/repo.
empty_dnf() {
    remove_programs apt-get dpkg dpkg-query lsb_release
    rm -f /etc/os-release /etc/lsb-release /etc/debian_version
    printf '%s\n' 'NAME="Rocky Linux"' ID=rocky 'ID_LIKE="rhel centos fedora"' VERSION_ID=9.4 >/etc/os-release
    mkdir -p /etc/rpm /etc/yum.repos.d /etc/dnf/vars /var/lib/rpm /srv/repo
    printf '%s\n' '%_dbpath /var/lib/rpm' '%_rpmdir /srv/repo' '%_rpmfilename %%{NAME}-%%{VERSION}.rpm' \
        '%__os_install_post %{nil}' >/etc/rpm/macros
    printf '%s\n' '[main]' gpgcheck=0 pluginpath=/usr/lib/dnf-plugins >/etc/dnf/dnf.conf
    # The other plugins would only slow each start.
    mkdir /usr/lib/dnf-plugins && cp /usr/lib/python3/dist-packages/dnf-plugins/versionlock.py /usr/lib/dnf-plugins
    echo 9 >/etc/dnf/vars/releasever
    printf '%s\n' '[base]' name=Base baseurl=file:///srv/repo >/etc/yum.repos.d/base.repo
    rpm --initdb
}

# rpm_package NAME VERSION [TAG]: puts a package with one file in /srv/repo, for `createrepo_c` to offer.
rpm_package() {
    printf '%s\n' "Name: $1" "Version: $2" "Release: ${release:-1}" 'Summary: none' 'License: none' \
        'BuildArch: noarch' 'AutoReqProv: no' "${3-}" %description %install \
        "mkdir -p %{buildroot}/etc && touch %{buildroot}/etc/$1.conf" %files "/etc/$1.conf" >/tmp/package.spec
    rpmbuild --quiet -bb /tmp/package.spec
}

# Puts a folder in the place of /proc, in which the mounts, swap areas and settings are plain files.
stand_in_kernel() {
    mkdir /run/proc
    mount -t proc -o ro proc /run/proc
    mount -t tmpfs none /proc
    mkdir -p /proc/self /proc/sys/vm /proc/sys/net/ipv4
    ln -s /run/proc/self/exe /run/proc/self/fd /run/proc/self/stat /run/proc/self/status /proc/self
    ln -s /run/proc/cpuinfo /run/proc/meminfo /run/proc/stat /run/proc/uptime $(seq -f /run/proc/%g 2000) /proc
    echo '1 1 8:1 / / rw,relatime - ext4 /dev/sda1 rw' >/proc/self/mountinfo
    echo 'Filename Type Size Used Priority' >/proc/swaps
    : >/run/modules
    stand_in kernel sysctl lsmod modprobe rmmod mount umount swapon swapoff blkid
}

# loopback_address ADDRESS NETMASK: SIOCSIFADDR and SIOCSIFNETMASK, since `ip` may not be installed.
loopback_address() {
    python3 -c 'import fcntl, socket, struct, sys
for request, text in zip((0x8916, 0x891C), sys.argv[1:]):
    fcntl.ioctl(socket.socket(), request, struct.pack("16sH2x4s16x", b"lo:1", socket.AF_INET, socket.inet_aton(text)))
' "$@"
}

# Prints a time zone that is always 5:30 ahead and is called IST, since tzdata may not be installed.
zone_file() {
    python3 -c 'import struct, sys
sys.stdout.buffer.write(struct.pack(">4s32x2iiBB4s", b"TZif", 1, 4, 19800, 0, 0, b"IST"))'
}

# PostgreSQL without a cluster. /opt/postgres leads to its own programs, which are not on the PATH.
postgres_programs() {
    version=$(ls /usr/lib/postgresql | tail -n 1)
    ln -s "/usr/lib/postgresql/$version/bin" /opt/postgres
    for folder in /etc/postgresql /var/lib/postgresql; do
        mount -t tmpfs -o mode=755,uid=postgres,X-mount.mkdir none $folder
    done
    install -d -o postgres /run/postgresql
}

# A running server, and the command `sql DATABASE STATEMENT...`. Over TCP, it asks for passwords.
start_postgres() {
    postgres_programs
    pg_createcluster --start --locale C.UTF-8 "$version" main -- --no-sync --auth-local=peer --auth-host=md5 >/dev/null
    printf '%s\n' '#!/bin/sh' 'cd / && database=$1 && shift' \
        'printf "%s;\n" "$@" | runuser -u postgres -- /opt/postgres/psql -qAt -v ON_ERROR_STOP=1 "$database"' >/usr/bin/sql
    chmod +x /usr/bin/sql
}

: >/run/calls
printf '127.0.0.1 localhost node1\n' >/etc/hosts
