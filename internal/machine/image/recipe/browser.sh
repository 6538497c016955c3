#!/bin/sh
# Runs inside the browser image's root, after base.sh.
set -eu

playwright=1.64.1
puppeteer=24.43.1

# Trust what the host trusts, for these downloads only: a company proxy may sign them.
if [ -f /tmp/recipe/host-roots.pem ]; then
	for variable in PIP_CERT REQUESTS_CA_BUNDLE CURL_CA_BUNDLE SSL_CERT_FILE NODE_EXTRA_CA_CERTS; do
		export "$variable=/tmp/recipe/host-roots.pem"
	done
fi
pip install --no-cache-dir --progress-bar off "playwright==$playwright"
PUPPETEER_SKIP_DOWNLOAD=1 npm install --prefix /opt/cubby --cache /tmp/npm \
	--ignore-scripts --no-audit --no-fund --no-package-lock \
	"playwright@$playwright" "puppeteer@$puppeteer"
# Node looks in every parent folder, so this serves require and import from anywhere.
ln -s opt/cubby/node_modules /node_modules

useradd --create-home --shell /usr/sbin/nologin --uid 1000 browser

mkdir -p /opt/cubby/bin
install -m 755 /tmp/recipe/launch-chromium.sh /opt/cubby/bin/chromium
ln -s chromium /opt/cubby/bin/chromium-headless-shell

# The compiler is in the image only for this library.
mkdir -p /opt/cubby/lib
gcc -O2 -shared -fPIC -o /opt/cubby/lib/populate.so /tmp/recipe/populate.c
apt-get purge -qq --autoremove -o APT::AutoRemove::RecommendsImportant=false \
	-o APT::AutoRemove::SuggestsImportant=false gcc libc6-dev

# Put Debian's builds where Playwright expects its own downloads.
PLAYWRIGHT_BROWSERS_PATH=/opt/cubby/playwright /node_modules/.bin/playwright install --dry-run chromium |
	awk '/Install location:/ { print $3 }' |
	while read -r folder; do
		case $folder in
		*/chromium_headless_shell-*)
			program=/opt/cubby/bin/chromium-headless-shell
			path=$folder/chrome-headless-shell-linux64/chrome-headless-shell
			;;
		*/chromium-*)
			program=/opt/cubby/bin/chromium
			path=$folder/chrome-linux64/chrome
			;;
		*/ffmpeg-*)
			program=/usr/bin/ffmpeg
			path=$folder/ffmpeg-linux
			;;
		*) continue ;;
		esac
		mkdir -p "$(dirname "$path")"
		printf '#!/bin/sh\nexec %s "$@"\n' "$program" >"$path"
		chmod 755 "$path"
		touch "$folder/INSTALLATION_COMPLETE" "$folder/DEPENDENCIES_VALIDATED"
	done

# The archive clamps file times to the build's start, which would make these caches stale.
packages=$(echo /usr/local/lib/python3*/dist-packages)
find "$packages" /usr/share/fonts /usr/local/share/fonts -exec touch -h -d 2020-01-01 {} +
python3 -m compileall -q -f "$packages"
fc-cache --system-only --really-force
rm -rf /tmp/npm /tmp/node-compile-cache /root/.cache /root/.npm
