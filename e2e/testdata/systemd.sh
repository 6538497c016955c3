#!/bin/sh
# Installs Cubby as docs/guides/host.md does, and becomes systemd. It is the first process of new namespaces.
# Arguments: the folder of Cubby's programs, Firecracker, the jailer, and a folder for the state.
set -e
mount -t cgroup2 none /mnt
mount --move /mnt /sys/fs/cgroup
mount -t tmpfs none /run
install "$1/cubby" "$1/cubby-agent" /usr/local/bin
install "$2" /usr/local/bin/firecracker
install "$3" /usr/local/bin/jailer
install -m 644 ../deploy/cubby.service /etc/systemd/system
mkdir -p /etc/cubby /var/lib/cubby /var/cache/cubby
mount --bind "$4" /var/lib/cubby
mount --bind "$CUBBY_CACHE_DIR" /var/cache/cubby
# The test counts guests, and a pool's do not outlive a server.
printf 'dns: %s\nprepare: none\npool: 0\n' "$CUBBY_DNS" >/etc/cubby/server.yaml
exec env -i container=other /lib/systemd/systemd --unit=cubby.service
