#!/bin/sh
# Starts the Chromium build that this file is named after. Debian's own launcher
# adds desktop flags and several processes to every start.
case $0 in
*headless-shell) program=/usr/lib/chromium/chromium-headless-shell ;;
*) program=/usr/lib/chromium/chromium ;;
esac
# Playwright and Puppeteer pass this for containers whose /dev/shm is small. Here it is
# large, and shared memory in deleted files on the disk is slower to use and to capture.
for argument; do
	shift
	[ "$argument" = --disable-dev-shm-usage ] || set -- "$@" "$argument"
done
# Chromium will not start as root with its sandbox on. Commands run as root, and
# the sandbox is their boundary.
if [ -w /etc/passwd ]; then
	exec "$program" --no-sandbox "$@"
fi
exec "$program" "$@"
