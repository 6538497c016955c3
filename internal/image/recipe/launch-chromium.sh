#!/bin/sh
# Starts the Chromium build that this file is named after. Debian's own launcher
# adds desktop flags and several processes to every start.
case $0 in
*headless-shell) program=/usr/lib/chromium/chromium-headless-shell ;;
*) program=/usr/lib/chromium/chromium ;;
esac
# Chromium will not start as root with its sandbox on. Commands run as root, and
# the VM is their boundary.
if [ -w /etc/passwd ]; then
	exec "$program" --no-sandbox "$@"
fi
exec "$program" "$@"
