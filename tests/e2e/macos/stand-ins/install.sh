#!/bin/sh
# Makes a throwaway root look like a Mac. Each stand-in serves only the forms that the scenarios use.
set -eu
cd "$(dirname "$0")"
for tool in dscl dseditgroup dscacheutil; do install directory.py "/usr/local/bin/$tool"; done
for tool in defaults plutil; do install defaults.py "/usr/local/bin/$tool"; done
install launchctl.py /usr/local/bin/launchctl

echo 'root:*:0:0:System Administrator:/var/root:/bin/sh
brewer:*:501:20:Brewer:/Users/brewer:/bin/sh' >/etc/passwd
printf 'wheel:*:0:root\nstaff:*:20:root\n' >/etc/group
mkdir -p /var/root /var/empty /Users/brewer /opt/homebrew/bin
mkdir -m 777 /run/launchd
install brew.py /opt/homebrew/bin/brew
chown -R brewer /Users/brewer /opt/homebrew
