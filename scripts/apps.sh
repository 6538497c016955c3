#!/bin/sh
# Installs the named web applications, or all of them, into .tools/apps for the tests of logins.
# Debian's applications are unpacked there, so that they start no system service, and their
# libraries are installed in the system. Debian's release pins their versions.
set -eu
cd "$(dirname "$0")/.."
mkdir -p .tools/apps
apps=$(cd .tools/apps && pwd -P)

as_root=
[ "$(id -u)" = 0 ] || as_root=sudo

# once FOLDER COMMAND... runs the command, unless the same command has filled the folder already.
once() {
	folder=$apps/$1
	shift
	[ "$(cat "$folder/.installed" 2>/dev/null)" != "$*" ] || return 0
	echo "Installing $folder"
	rm -rf "$folder"
	"$@"
	echo "$*" >"$folder/.installed"
}

is_installed() {
	[ "$(dpkg-query --show --showformat '${db:Status-Status}' "$1" 2>/dev/null)" = installed ]
}

lists_are_fresh=
update_lists() {
	[ -z "$lists_are_fresh" ] || return 0
	$as_root apt-get -o DPkg::Lock::Timeout=600 update -qq
	lists_are_fresh=yes
}

# Installs each of the Debian packages that the system lacks. None of the packages may be a service.
system() {
	missing=
	for package in "$@"; do
		is_installed "$package" || missing="$missing $package"
	done
	[ -n "$missing" ] || return 0
	echo "Installing$missing"
	update_lists
	# shellcheck disable=SC2086 # a list of words
	$as_root env DEBIAN_FRONTEND=noninteractive apt-get -o DPkg::Lock::Timeout=600 \
		install -qq --no-install-recommends $missing >/dev/null
}

# Installs a Debian package that brings a systemd unit, and leaves that unit neither started nor enabled.
# A package that is installed already stays as the machine's owner has set it up.
system_without_unit() {
	unit=$2
	! is_installed "$1" || return 0
	# Debian asks this program before it starts a service, and 101 means no.
	policy=/usr/sbin/policy-rc.d
	if [ ! -e $policy ]; then
		trap '$as_root rm -f $policy' EXIT
		printf '#!/bin/sh\nexit 101\n' | $as_root tee $policy >/dev/null
		$as_root chmod +x $policy
	fi
	system "$1"
	$as_root find /etc/systemd/system -path "*.wants/${unit}.*" -delete
	[ ! -e "/etc/init.d/$unit" ] || $as_root /usr/sbin/update-rc.d "$unit" disable
}

php() {
	system_without_unit php-common phpsessionclean
	system php-cli php-xml php-mbstring "$@"
}

# Unpacks Debian packages into the folder, and notes the version of the first.
unpack() {
	update_lists
	mkdir -p "$folder/debs"
	(cd "$folder/debs" && apt-get -o APT::Sandbox::User="$(id -un)" download -qq "$@")
	for deb in "$folder"/debs/*.deb; do
		dpkg-deb --extract "$deb" "$folder"
	done
	dpkg-deb --field "$folder/debs/$1"_*.deb Version >"$folder/.version"
	rm -r "$folder/debs"
	fix_links
}

# A package's links expect it to be at /. Points each at its target in the folder, or else in the system.
fix_links() {
	find "$folder" -type l | while read -r link; do
		target=$(readlink "$link")
		case $target in
		/*) ;;
		*) target=$(realpath --canonicalize-missing --no-symlinks "$(dirname "${link#"$folder"}")/$target") ;;
		esac
		if [ -e "$folder$target" ] || [ -L "$folder$target" ]; then
			target=$folder$target
		fi
		ln -sfn "$target" "$link"
	done
}

# The next three functions install pinned packages, and note the version of the first.

pypi() {
	command -v python3 >/dev/null || system python3
	python3 -c 'import ensurepip' 2>/dev/null || system python3-venv
	python3 -m venv "$folder"
	"$folder/bin/pip" install --quiet --disable-pip-version-check --no-compile "$@"
	echo "${1##*=}" >"$folder/.version"
}

node() {
	search_path=$PATH
	# The packages need Node.js 20.19, the first that can require an ES module. Debian 12 has 18.
	if [ "$(command node --print process.features.require_module 2>/dev/null)" != true ]; then
		conda_forge nodejs=22
		search_path=$folder/bin:$PATH
	fi
	env PATH="$search_path" npm install --silent --prefix "$folder" \
		--no-package-lock --ignore-scripts --no-audit --no-fund "$@"
	echo "${1##*@}" >"$folder/.version"
}

conda_forge() {
	if ! installer=$(command -v micromamba || command -v mamba || command -v conda); then
		echo "$1 comes from conda-forge: install micromamba first." >&2
		exit 1
	fi
	"$installer" create --quiet --yes --prefix "$folder" --override-channels --channel conda-forge "$@" >/dev/null
	echo "${1##*=}" >"$folder/.version"
}

install() {
	case $1 in
	dokuwiki)
		php libjs-jquery libjs-jquery-cookie libjs-jquery-ui libphp-simplepie php-geshi php-phpseclib php-random-compat
		once dokuwiki unpack dokuwiki
		;;
	gitea)
		command -v git >/dev/null || system git
		once gitea conda_forge gitea=1.25.5
		;;
	oidc | oidc-consent)
		once oidc node oidc-provider@9.16.1 express-openid-connect@3.4.0 express@5.3.0
		;;
	allauth | allauth-email | allauth-passkey)
		once allauth pypi 'django-allauth[mfa]==65.23.4' django==5.2.20
		;;
	jupyterlab)
		once jupyterlab pypi jupyterlab==4.7.0
		;;
	node-red)
		once node-red node node-red@4.1.18
		;;
	nginx-basic)
		system libpcre2-8-0 libssl3
		once nginx unpack nginx
		;;
	syncthing)
		once syncthing unpack syncthing
		;;
	mediawiki)
		php php-intl php-sqlite3
		once mediawiki unpack mediawiki mediawiki-classes
		;;
	wordpress)
		php php-mysql libjs-cropper libjs-underscore php-getid3 libaio1 libnuma1 liburing2
		once wordpress unpack wordpress wordpress-theme-twentytwentythree
		once mariadb unpack mariadb-server-core
		;;
	roundcube)
		php php-intl php-sqlite3 php-pear php-auth-sasl php-mail-mime php-net-smtp php-masterminds-html5 \
			php-guzzlehttp-guzzle libjs-bootstrap4 libjs-codemirror libjs-jquery \
			libjs-jquery-minicolors libjs-jquery-ui libjs-jstimezonedetect
		once roundcube unpack roundcube-core
		# Dovecot runs its own programs by their paths in /usr, so it cannot be unpacked elsewhere.
		system_without_unit dovecot-core dovecot
		system dovecot-imapd
		;;
	saml)
		php openssl
		once simplesamlphp unpack simplesamlphp
		;;
	oauth2-proxy)
		install gitea
		once oauth2-proxy conda_forge oauth2-proxy=7.15.1
		;;
	wagtail)
		once wagtail pypi wagtail==8.1.1 django==5.2.20
		;;
	radicale)
		once radicale pypi radicale==3.9.4
		;;
	flask-appbuilder)
		once flask-appbuilder pypi flask-appbuilder==5.3.1
		;;
	*)
		echo "There is no application $1. There are: $all" >&2
		exit 2
		;;
	esac
}

all="dokuwiki gitea oidc oidc-consent allauth allauth-email allauth-passkey jupyterlab node-red nginx-basic syncthing
wagtail mediawiki wordpress roundcube saml oauth2-proxy radicale flask-appbuilder"
# shellcheck disable=SC2086 # a list of words
[ $# -gt 0 ] || set -- $all
for name in "$@"; do
	install "$name"
done
