# Release files of distributions, each with the grains that Salt 3008.4 makes of them.
Debian 12:
  /etc/os-release: |
    PRETTY_NAME="Debian GNU/Linux 12 (bookworm)"
    NAME="Debian GNU/Linux"
    VERSION_ID="12"
    VERSION="12 (bookworm)"
    VERSION_CODENAME=bookworm
    ID=debian
  /etc/debian_version: |
    12.9
  grains: {
    os: "Debian", os_family: "Debian", oscodename: "bookworm", osfullname: "Debian GNU/Linux",
    osrelease: "12", osrelease_info: [12], osmajorrelease: 12, osfinger: "Debian-12",
    lsb_distrib_id: "Debian GNU/Linux", lsb_distrib_release: "12", lsb_distrib_codename: "bookworm" }
Debian testing:
  /etc/os-release: |
    PRETTY_NAME="Debian GNU/Linux forky/sid"
    NAME="Debian GNU/Linux"
    VERSION_CODENAME=forky
    ID=debian
  /etc/debian_version: |
    forky/sid
  grains: {
    os: "Debian", os_family: "Debian", oscodename: "forky", osfullname: "Debian GNU/Linux",
    osrelease: "forky/sid", osrelease_info: ["forky/sid"], osfinger: "Debian-forky/sid",
    lsb_distrib_id: "Debian GNU/Linux", lsb_distrib_codename: "forky" }
Ubuntu 24.04:
  /etc/os-release: |
    PRETTY_NAME="Ubuntu 24.04.1 LTS"
    NAME="Ubuntu"
    VERSION_ID="24.04"
    VERSION="24.04.1 LTS (Noble Numbat)"
    VERSION_CODENAME=noble
    ID=ubuntu
    ID_LIKE=debian
  /etc/lsb-release: |
    DISTRIB_ID=Ubuntu
    DISTRIB_RELEASE=24.04
    DISTRIB_CODENAME=noble
    DISTRIB_DESCRIPTION="Ubuntu 24.04.1 LTS"
  grains: {
    os: "Ubuntu", os_family: "Debian", oscodename: "noble", osfullname: "Ubuntu",
    osrelease: "24.04", osrelease_info: [24, 4], osmajorrelease: 24, osfinger: "Ubuntu-24.04",
    lsb_distrib_id: "Ubuntu", lsb_distrib_release: "24.04", lsb_distrib_codename: "noble", lsb_distrib_description: "Ubuntu 24.04.1 LTS" }
Mint 22:
  /etc/os-release: |
    NAME="Linux Mint"
    VERSION="22 (Wilma)"
    ID=linuxmint
    ID_LIKE="ubuntu debian"
    PRETTY_NAME="Linux Mint 22"
    VERSION_ID="22"
    VERSION_CODENAME=wilma
  /etc/lsb-release: |
    DISTRIB_ID=LinuxMint
    DISTRIB_RELEASE=22
    DISTRIB_CODENAME=wilma
  grains: {
    os: "Mint", os_family: "Debian", oscodename: "wilma", osfullname: "Linux Mint",
    osrelease: "22", osrelease_info: [22], osmajorrelease: 22, osfinger: "Linux Mint-22",
    lsb_distrib_id: "LinuxMint", lsb_distrib_release: "22", lsb_distrib_codename: "wilma" }
Raspbian 11:
  /etc/os-release: |
    PRETTY_NAME="Raspbian GNU/Linux 11 (bullseye)"
    NAME="Raspbian GNU/Linux"
    VERSION_ID="11"
    VERSION_CODENAME=bullseye
    ID=raspbian
    ID_LIKE=debian
  grains: {
    os: "Raspbian", os_family: "Debian", oscodename: "bullseye", osfullname: "Raspbian GNU/Linux",
    osrelease: "11", osrelease_info: [11], osmajorrelease: 11, osfinger: "Raspbian-11",
    lsb_distrib_id: "Raspbian GNU/Linux", lsb_distrib_release: "11", lsb_distrib_codename: "bullseye" }
RHEL 9:
  /etc/os-release: |
    NAME="Red Hat Enterprise Linux"
    VERSION="9.4 (Plow)"
    ID="rhel"
    ID_LIKE="fedora"
    VERSION_ID="9.4"
    PRETTY_NAME="Red Hat Enterprise Linux 9.4 (Plow)"
    CPE_NAME="cpe:/o:redhat:enterprise_linux:9::baseos"
  grains: {
    os: "RedHat", os_family: "RedHat", oscodename: "Plow", osfullname: "Red Hat Enterprise Linux",
    osrelease: "9.4", osrelease_info: [9, 4], osmajorrelease: 9, osfinger: "Red Hat Enterprise Linux-9",
    lsb_distrib_id: "Red Hat Enterprise Linux", lsb_distrib_release: "9.4", lsb_distrib_codename: "Red Hat Enterprise Linux 9.4 (Plow)" }
Rocky 9:
  /etc/os-release: |
    NAME="Rocky Linux"
    VERSION="9.4 (Blue Onyx)"
    ID="rocky"
    ID_LIKE="rhel centos fedora"
    VERSION_ID="9.4"
    PRETTY_NAME="Rocky Linux 9.4 (Blue Onyx)"
  grains: {
    os: "Rocky", os_family: "RedHat", oscodename: "Blue Onyx", osfullname: "Rocky Linux",
    osrelease: "9.4", osrelease_info: [9, 4], osmajorrelease: 9, osfinger: "Rocky Linux-9",
    lsb_distrib_id: "Rocky Linux", lsb_distrib_release: "9.4", lsb_distrib_codename: "Blue Onyx" }
AlmaLinux 8:
  /etc/os-release: |
    NAME="AlmaLinux"
    VERSION="8.10 (Cerulean Leopard)"
    ID="almalinux"
    ID_LIKE="rhel centos fedora"
    VERSION_ID="8.10"
    PRETTY_NAME="AlmaLinux 8.10 (Cerulean Leopard)"
  grains: {
    os: "AlmaLinux", os_family: "RedHat", oscodename: "Cerulean Leopard", osfullname: "AlmaLinux",
    osrelease: "8.10", osrelease_info: [8, 10], osmajorrelease: 8, osfinger: "AlmaLinux-8",
    lsb_distrib_id: "AlmaLinux", lsb_distrib_release: "8.10", lsb_distrib_codename: "Cerulean Leopard" }
CentOS 7:
  /etc/os-release: |
    NAME="CentOS Linux"
    VERSION="7 (Core)"
    ID="centos"
    ID_LIKE="rhel fedora"
    VERSION_ID="7"
    PRETTY_NAME="CentOS Linux 7 (Core)"
  /etc/centos-release: |
    CentOS Linux release 7.9.2009 (Core)
  grains: {
    os: "CentOS", os_family: "RedHat", oscodename: "CentOS Linux 7 (Core)", osfullname: "CentOS Linux",
    osrelease: "7.9.2009", osrelease_info: [7, 9, 2009], osmajorrelease: 7, osfinger: "CentOS Linux-7",
    lsb_distrib_id: "CentOS Linux", lsb_distrib_codename: "CentOS Linux 7 (Core)" }
CentOS Stream 9:
  /etc/os-release: |
    NAME="CentOS Stream"
    VERSION="9"
    ID="centos"
    ID_LIKE="rhel fedora"
    VERSION_ID="9"
    PRETTY_NAME="CentOS Stream 9"
  /etc/centos-release: |
    CentOS Stream release 9
  grains: {
    os: "CentOS Stream", os_family: "RedHat", oscodename: "CentOS Stream 9", osfullname: "CentOS Stream",
    osrelease: "9", osrelease_info: [9], osmajorrelease: 9, osfinger: "CentOS Stream-9",
    lsb_distrib_id: "CentOS Stream", lsb_distrib_release: "9", lsb_distrib_codename: "CentOS Stream 9" }
Fedora 41:
  /etc/os-release: |
    NAME="Fedora Linux"
    VERSION="41 (Server Edition)"
    ID=fedora
    VERSION_ID=41
    VERSION_CODENAME=""
    PRETTY_NAME="Fedora Linux 41 (Server Edition)"
  grains: {
    os: "Fedora", os_family: "RedHat", oscodename: "", osfullname: "Fedora Linux",
    osrelease: "41", osrelease_info: [41], osmajorrelease: 41, osfinger: "Fedora Linux-41",
    lsb_distrib_id: "Fedora Linux", lsb_distrib_release: "41", lsb_distrib_codename: "" }
Amazon Linux 2023:
  /etc/os-release: |
    NAME="Amazon Linux"
    VERSION="2023"
    ID="amzn"
    ID_LIKE="fedora"
    VERSION_ID="2023"
    PRETTY_NAME="Amazon Linux 2023.6.20241121"
  grains: {
    os: "Amazon", os_family: "RedHat", oscodename: "Amazon Linux 2023.6.20241121", osfullname: "Amazon Linux",
    osrelease: "2023", osrelease_info: [2023], osmajorrelease: 2023, osfinger: "Amazon Linux-2023",
    lsb_distrib_id: "Amazon Linux", lsb_distrib_release: "2023", lsb_distrib_codename: "Amazon Linux 2023.6.20241121" }
Oracle Linux 9:
  /etc/os-release: |
    NAME="Oracle Linux Server"
    VERSION="9.4"
    ID="ol"
    ID_LIKE="fedora"
    VERSION_ID="9.4"
    PRETTY_NAME="Oracle Linux Server 9.4"
  grains: {
    os: "OEL", os_family: "RedHat", oscodename: "Oracle Linux Server 9.4", osfullname: "Oracle Linux Server",
    osrelease: "9.4", osrelease_info: [9, 4], osmajorrelease: 9, osfinger: "Oracle Linux Server-9",
    lsb_distrib_id: "Oracle Linux Server", lsb_distrib_release: "9.4", lsb_distrib_codename: "Oracle Linux Server 9.4" }
SLES 15:
  /etc/os-release: |
    NAME="SLES"
    VERSION="15-SP6"
    VERSION_ID="15.6"
    PRETTY_NAME="SUSE Linux Enterprise Server 15 SP6"
    ID="sles"
    ID_LIKE="suse"
    CPE_NAME="cpe:/o:suse:sles:15:sp6"
  grains: {
    os: "SUSE", os_family: "Suse", oscodename: "SUSE Linux Enterprise Server 15 SP6", osfullname: "SLES",
    osrelease: "15.6", osrelease_info: [15, 6], osmajorrelease: 15, osfinger: "SLES-15",
    lsb_distrib_id: "SLES", lsb_distrib_release: "15.6", lsb_distrib_codename: "SUSE Linux Enterprise Server 15 SP6" }
Leap 15:
  /etc/os-release: |
    NAME="openSUSE Leap"
    VERSION="15.6"
    ID="opensuse-leap"
    ID_LIKE="suse opensuse"
    VERSION_ID="15.6"
    PRETTY_NAME="openSUSE Leap 15.6"
    CPE_NAME="cpe:/o:opensuse:leap:15.6"
  grains: {
    os: "SUSE", os_family: "Suse", oscodename: "openSUSE Leap 15.6", osfullname: "Leap",
    osrelease: "15.6", osrelease_info: [15, 6], osmajorrelease: 15, osfinger: "Leap-15",
    lsb_distrib_id: "openSUSE Leap", lsb_distrib_release: "15.6", lsb_distrib_codename: "openSUSE Leap 15.6" }
Tumbleweed:
  /etc/os-release: |
    NAME="openSUSE Tumbleweed"
    # VERSION="20250101"
    ID="opensuse-tumbleweed"
    ID_LIKE="opensuse suse"
    VERSION_ID="20250101"
    PRETTY_NAME="openSUSE Tumbleweed"
    CPE_NAME="cpe:2.3:o:opensuse:tumbleweed:20250101:*:*:*:*:*:*:*"
  grains: {
    os: "SUSE", os_family: "Suse", oscodename: "openSUSE Tumbleweed", osfullname: "openSUSE Tumbleweed",
    osrelease: "20250101", osrelease_info: [20250101], osmajorrelease: 20250101, osfinger: "openSUSE Tumbleweed-20250101",
    lsb_distrib_id: "openSUSE Tumbleweed", lsb_distrib_release: "20250101", lsb_distrib_codename: "openSUSE Tumbleweed" }
Arch:
  /etc/os-release: |
    NAME="Arch Linux"
    PRETTY_NAME="Arch Linux"
    ID=arch
    BUILD_ID=rolling
  grains: {
    os: "Arch", os_family: "Arch", oscodename: "Arch Linux", osfullname: "Arch Linux",
    osrelease: "",
    lsb_distrib_id: "Arch Linux", lsb_distrib_codename: "Arch Linux" }
Manjaro:
  /etc/os-release: |
    NAME="Manjaro Linux"
    PRETTY_NAME="Manjaro Linux"
    ID=manjaro
    ID_LIKE=arch
  /etc/lsb-release: |
    DISTRIB_ID="ManjaroLinux"
    DISTRIB_RELEASE="24.2.1"
    DISTRIB_CODENAME="Yonada"
  grains: {
    os: "Manjaro", os_family: "Arch", oscodename: "Yonada", osfullname: "Manjaro Linux",
    osrelease: "24.2.1", osrelease_info: [24, 2, 1], osmajorrelease: 24, osfinger: "Manjaro Linux-24",
    lsb_distrib_id: "ManjaroLinux", lsb_distrib_release: "24.2.1", lsb_distrib_codename: "Yonada" }
Alpine 3.21:
  /etc/os-release: |
    NAME="Alpine Linux"
    ID=alpine
    VERSION_ID=3.21.2
    PRETTY_NAME="Alpine Linux v3.21"
  grains: {
    os: "Alpine", os_family: "Alpine", oscodename: "Alpine Linux v3.21", osfullname: "Alpine Linux",
    osrelease: "3.21.2", osrelease_info: [3, 21, 2], osmajorrelease: 3, osfinger: "Alpine Linux-3",
    lsb_distrib_id: "Alpine Linux", lsb_distrib_release: "3.21.2", lsb_distrib_codename: "Alpine Linux v3.21" }
