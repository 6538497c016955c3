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
# A browser that a script drives over a pipe gets a port too, by which the live view can watch it.
case " $* " in
*" --remote-debugging-port"*) ;;
*" --remote-debugging-pipe"*) set -- --remote-debugging-port=0 "$@" ;;
esac
# Chromium will not start as root with its sandbox on. Commands run as root, and
# the sandbox is their boundary.
if [ -w /etc/passwd ]; then
	set -- --no-sandbox "$@"
	# With no sandbox, separate processes for drawing and for the network protect nothing, and each is slow to start.
	case $program in
	*headless-shell)
		# Chromium reads only the last list of features.
		features=
		for argument; do
			case $argument in --enable-features=*) features=,${argument#*=} ;; esac
		done
		set -- "$@" --in-process-gpu --no-unsandboxed-zygote "--enable-features=NetworkServiceInProcess2$features"
		;;
	esac
fi
# This library makes screenshots quicker.
export LD_PRELOAD="/opt/cubby/lib/populate.so${LD_PRELOAD:+:$LD_PRELOAD}"
# Where the sandbox has a login or browser settings, the agent gives them to this browser too.
# The resident one has the agent's pipes already.
if [ -S /dev/.cubby/browsers ] && [ -z "${CUBBY_RESIDENT:-}" ]; then
	if [ ! -w /dev/.cubby/browsers ]; then
		echo "cubby: this browser would lack the sandbox's login; launch it as root, or connect to CUBBY_CDP_URL" >&2
		exit 1
	fi
	exec /proc/1/exe launch-browser "$program" "$@"
fi
exec "$program" "$@"
