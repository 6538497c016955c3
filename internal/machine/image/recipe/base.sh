#!/bin/sh
# Runs inside every new Debian root. Leaves the kernel in /boot/cubby, where the
# host picks it out of the archive.
set -eu

# Unpacked, not installed: the package would pull in an initramfs generator.
cd /tmp
package=$(apt-cache depends linux-image-cloud-amd64 | awk '/Depends:/ { print $2; exit }')
apt-get -o APT::Sandbox::User=root download "$package"
dpkg-deb --extract linux-image-*.deb kernel
mkdir -p /usr/lib/modules /boot/cubby
mv kernel/usr/lib/modules/* /usr/lib/modules/
release=$(ls /usr/lib/modules)
depmod "$release"

# Both QEMU and Firecracker start the bare ELF, which skips decompression at boot.
bzimage=kernel/boot/vmlinuz-$release
field() { od -An -t "u$2" -j "$1" -N "$2" "$bzimage" | tr -d ' '; }
start=$((($(field 497 1) + 1) * 512 + $(field 584 4)))
# The payload's last four bytes are its unpacked size.
tail -c +$((start + 1)) "$bzimage" | head -c $(($(field 588 4) - 4)) | zstd -dc >/boot/cubby/vmlinux

# The modules that the agent needs, numbered in the order in which they load.
number=10
modprobe --set-version "$release" --show-depends --all \
	virtio_mmio virtio_blk virtio_net virtio_rng virtio_balloon ext4 overlay tcp_diag |
	awk '$1 == "insmod" && !seen[$2]++ { print $2 }' |
	while read -r module; do
		xz -dc "$module" >"/boot/cubby/$number-$(basename "$module" .xz)"
		number=$((number + 1))
	done

# A sandbox is disposable, so pip may install into the system's Python.
printf '[global]\nbreak-system-packages = true\nroot-user-action = ignore\n' >/etc/pip.conf
mkdir -p /workspace
rm -rf /tmp/kernel /tmp/*.deb
