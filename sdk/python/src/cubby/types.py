# Code generated from /openapi.json by tools/make_types.py. DO NOT EDIT.
"""The API's results, as dataclasses, and what can be sent to it, as dicts."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, field
from datetime import datetime
from typing import Literal, TypedDict

from typing_extensions import Required


@dataclass(frozen=True, kw_only=True)
class BucketUse:
    received_bytes: int
    sandboxes: int
    """Those that it has, awake or not."""
    sent_bytes: int
    """Since it started."""
    trouble: str | None = None
    """Why uploads are failing."""
    uploads: int
    """Snapshots and volumes that the bucket has yet to get."""
    volumes: int


@dataclass(frozen=True, kw_only=True)
class Build:
    ended_at: datetime | None = None
    error: str | None = None
    id: str
    name: str
    """The template's name."""
    started_at: datetime
    status: Literal["queued", "running", "done", "failed"]


@dataclass(frozen=True, kw_only=True)
class BuildLine:
    line: str


@dataclass(frozen=True, kw_only=True)
class Capabilities:
    linux: bool
    """A guest has a Linux kernel of its own, with modules, routing tables and drives. False on
    gVisor, which implements Linux's system calls."""
    rate_limits: bool
    """Guests are held to the server's disk and network rates."""
    shared_memory: bool
    """The sandboxes of a template share the memory that they have not written."""
    survives_upgrades: bool
    """Saved memory can usually be restored by a later version of the driver's program. If not, an
    upgrade has saved sandboxes boot from their disks."""


@dataclass(frozen=True, kw_only=True)
class Capacity:
    disk_left_mb: int
    disk_used_mb: int
    machines: int
    memory_left_mb: int
    memory_promised_mb: int
    """Kept for running machines to grow into."""
    memory_used_mb: int
    pooled: int
    """Machines that are ready in the pool. No other figure here counts them."""
    queued: int
    """Starts that are waiting for room."""


@dataclass(frozen=True, kw_only=True)
class CodeOptions:
    expires_at: datetime
    """When the login gives up. No two requests of a profile have the same."""
    prompt: str | None = None
    """The page's own words."""
    url: str
    """The page that asks."""


@dataclass(frozen=True, kw_only=True)
class Command:
    cmd: str
    """Its first 1024 bytes."""
    exit: Exit | None = None
    id: str
    started_at: datetime
    status: Literal["running", "exited"]


@dataclass(frozen=True, kw_only=True)
class ConsoleLink:
    expires_at: datetime
    sign_in_url: str = field(repr=False)
    """It works once."""


@dataclass(frozen=True, kw_only=True)
class CookieImport:
    format: str
    """What the file was taken for."""
    loaded: int
    """Cookies."""
    origins: int
    """Origins with storage."""
    skipped: list[SkippedCookie]


@dataclass(frozen=True, kw_only=True)
class Directory:
    entries: list[FileInfo]
    path: str


@dataclass(frozen=True, kw_only=True)
class DownloadInfo:
    bytes: int
    id: str
    """The browser's guid for it."""
    name: str
    """As the site suggests it, made safe as a file's name."""
    path: str | None = None
    """Where it is in the sandbox, once it is completed."""
    state: Literal["in_progress", "completed", "failed"]
    url: str


@dataclass(frozen=True, kw_only=True)
class Egress:
    allowed: bool
    bytes_in: int
    bytes_out: int
    host: str
    port: int
    """0 for a name lookup."""
    reason: str
    remedy: str | None = None
    """For a host that an allow list lacks: the command that allows it. A page may have chosen the
    host."""
    time: datetime


@dataclass(frozen=True, kw_only=True)
class SandboxEvent:
    lost_seconds: float | None = None
    """For recovered: how much of its life was lost, at most."""
    reason: str
    snapshot_id: str | None = None
    """The snapshot or save point that it is about."""
    time: datetime
    type: str
    """created, adopted, paused, resumed, hibernated, woken, snapshotted, forked, reset,
    network_changed, logged_out, logout_reported, login_renewed, login_required, login_unchecked,
    taken_over, handed_back, crashed, recovered, damaged, save_failed, hook_failed, deleted,
    expired, evicted or failed."""


@dataclass(frozen=True, kw_only=True)
class Exit:
    duration_ms: int
    exit_code: int
    """124 after a timeout; 128 plus the number after a signal."""
    logged_out: bool = False
    """A page was sent to the profile's login page while it ran, so do not trust its work, whatever
    its exit code."""
    login: Literal["valid", "renewed", "unchecked", "required"] | None = None
    """With logged_out, for a caller that waited: the sandbox's login now. If it is valid or
    renewed, the command can be run again."""
    timed_out: bool
    truncated: bool
    """Some output was dropped."""


@dataclass(frozen=True, kw_only=True)
class FileInfo:
    is_dir: bool
    mode: str
    """As ls prints it, such as -rw-r--r--."""
    mtime: int
    """Seconds since 1970."""
    name: str
    size: int
    target: str | None = None
    """Where a symbolic link points."""


@dataclass(frozen=True, kw_only=True)
class Fork:
    at: datetime
    children: list[str]
    """The fork's id, alone."""
    parent_id: str
    sandbox: SandboxInfo
    snapshot_id: str


@dataclass(frozen=True, kw_only=True)
class ForkError:
    code: str
    err: str
    index: int


@dataclass(frozen=True, kw_only=True)
class ForkTree:
    at: datetime
    children: list[SandboxInfo]
    errors: list[ForkError] = field(default_factory=list)
    """The forks that did not start."""
    parent_id: str
    snapshot_id: str
    tree_id: str


@dataclass(frozen=True, kw_only=True)
class Generation:
    created_at: datetime
    dead: bool
    """Its latest check found it logged out."""
    number: int
    size_bytes: int
    source: Literal["login", "import", "interactive", "rebuild"]


@dataclass(frozen=True, kw_only=True)
class Host:
    capabilities: Capabilities
    driver: str
    isolation: Literal["kvm", "gvisor", "emulated"]
    isolation_note: str | None = None
    """Why nothing stronger works here."""
    kernel: str
    """The host's kernel release."""
    name: str
    setup: Setup | None = None
    storage: HostStorage | None = None
    version: str


@dataclass(frozen=True, kw_only=True)
class HostLoad:
    awake: int
    """The tenant's sandboxes that have a machine."""
    bucket: BucketUse | None = None
    capabilities: Capabilities
    capacity: Capacity | None = None
    driver: str
    hibernated: int
    isolation: Literal["kvm", "gvisor", "emulated"]
    isolation_note: str | None = None
    """Why nothing stronger works here."""
    kernel: str
    """The host's kernel release."""
    memory_used_mb: int
    name: str
    quota: Quota
    setup: Setup | None = None
    starts: list[Start]
    """The tenant's among the host's latest 500 since the server started, oldest first."""
    status: Literal["up", "draining", "unreachable", "lost"]
    """Of the last two, only what they last reported is known."""
    storage: HostStorage | None = None
    version: str


@dataclass(frozen=True, kw_only=True)
class InteractiveLogin:
    expires_at: datetime
    generation: int | None = None
    """The one that it has made."""
    id: str
    live_url: str = field(repr=False)
    """The page on which the person logs in. It carries a token that is good for this login
    alone."""
    message: str | None = None
    """Why it has failed, or why its latest check has."""
    profile: str
    status: Literal["waiting", "checking", "done", "failed"]
    """The last two are final."""


@dataclass(frozen=True, kw_only=True)
class Key:
    admin: bool
    created_at: datetime
    id: str
    key: str | None = field(default=None, repr=False)
    """Returned once, when the key is made."""
    label: str
    tenant: str


@dataclass(frozen=True, kw_only=True)
class Learnt:
    check_url: str | None = None
    """The page that the check loads."""
    evidence: list[str]
    """How that page differs for the user and for a stranger, a sentence for each way."""
    http_basic: bool = False
    """The gateway adds the user and the password to each request."""
    login_hosts: list[str]
    """The hosts of the site's single sign-on. A check that ends on one never passes."""
    login_url: str | None = None
    """Where the site sends a stranger."""
    password_host: str | None = None
    """The only host that is given the password."""
    start_url: str | None = None
    """The page that is open in a fork."""


@dataclass(frozen=True, kw_only=True)
class Lifecycle:
    autosave_seconds: int
    """0 means never."""
    hibernate_after_seconds: int
    """0 means never."""
    idle_seconds: int
    max_lifetime_seconds: int
    """0 means none."""
    persistent: bool
    ttl_seconds: int


@dataclass(frozen=True, kw_only=True)
class LiveLink:
    expires_at: datetime
    live_url: str = field(repr=False)
    """It carries a token that is good for this sandbox alone."""


@dataclass(frozen=True, kw_only=True)
class LoginCheck:
    logged_out: bool
    """It has lost its login since it started, or since the last such check, so do not trust its
    work."""
    login: Literal["valid", "renewed", "unchecked", "required"] | None = None
    """Its login now. A sandbox with no profile has none."""


@dataclass(frozen=True, kw_only=True)
class Moment:
    event: str | None = None
    """An event's type."""
    exit_code: int | None = None
    frame: int | None = None
    """Names a frame's picture."""
    text: str | None = None
    """The command, the error, the file's name, the host with the reason, or the event's reason."""
    time: datetime
    type: str
    """frame, navigation, command, exit, console_error, download, blocked or event."""
    url: str | None = None
    """Without its query."""


@dataclass(frozen=True, kw_only=True)
class PageState:
    dialogs: list[str] = field(default_factory=list)
    """What the dialogs that the call met have said."""
    downloads: list[str] = field(default_factory=list)
    """The ids of the downloads that the call began."""
    field_value: str | None = None
    """After type: what the field shows, if the page has reformatted the text."""
    logged_out: bool = False
    """It is the login page of the sandbox's profile, so do not trust the work since the last
    call."""
    status: int | None = None
    """The HTTP status, if the call loaded a document."""
    tab: str
    title: str
    url: str


@dataclass(frozen=True, kw_only=True)
class PageText:
    dialogs: list[str] = field(default_factory=list)
    """What the dialogs that the call met have said."""
    downloads: list[str] = field(default_factory=list)
    """The ids of the downloads that the call began."""
    field_value: str | None = None
    """After type: what the field shows, if the page has reformatted the text."""
    logged_out: bool = False
    """It is the login page of the sandbox's profile, so do not trust the work since the last
    call."""
    status: int | None = None
    """The HTTP status, if the call loaded a document."""
    tab: str
    text: str
    title: str
    truncated: bool
    url: str


@dataclass(frozen=True, kw_only=True)
class Passkey:
    site: str
    """Its relying party."""


@dataclass(frozen=True, kw_only=True)
class Persisted:
    created_at: datetime
    kind: Literal["sandbox", "snapshot", "volume", "template", "secret", "profile", "recording"]
    last_used_at: datetime
    name: str
    reason: str
    reset: str
    """The command that clears it."""
    size_bytes: int
    """For a sandbox, its save points."""


@dataclass(frozen=True, kw_only=True)
class Port:
    listening: bool
    port: int
    proxy_url: str = field(repr=False)
    """Reaches it by HTTP or WebSocket. It carries a token that is good for this port alone."""


@dataclass(frozen=True, kw_only=True)
class Profile:
    cause: str | None = None
    """A stable name for the kind of that failure: logged_out, wrong_credentials, site_unavailable,
    host_blocked, step_not_understood, code_not_given, password_host_changed, no_check,
    script_failed or interrupted."""
    check: Check | None = None
    checked_at: datetime | None = None
    """When the one in service last passed its check."""
    code_request: CodeOptions | None = None
    """Set while a login waits for a one-time code."""
    cookies: Literal["guest", "sealed"] | None = None
    """Sealed keeps HttpOnly cookies in the gateway. Default: guest."""
    created_at: datetime
    exclusive: bool = False
    """One sandbox runs at a time, and its login state is written back."""
    failed_logins: int
    failure: str | None = None
    """Why the latest login or check failed. A profile that is ready still serves its older
    login."""
    generation: int
    """The one in service, or 0."""
    generations: list[Generation]
    """Oldest first."""
    keep_machine: bool = False
    """Capture the machine that logged in. Its memory may hold the password."""
    last_used_at: datetime | None = None
    learnt: Learnt | None = None
    """What its logins have shown of the site."""
    locale: str | None = None
    """Such as de-DE. Default: en-US."""
    login_method: Literal["script", "form", "cookies"]
    name: str
    network: Network | None = None
    """Binds the login and every fork. With neither allow nor open: only the hosts that its login
    and its start page have used."""
    order_requests: Literal["auto", "always", "never"] | None = None
    """With sealed cookies: send the forks' requests one at a time. Default: auto, once the site has
    been seen to rotate a cookie."""
    passkeys: list[Passkey]
    """Enrolled during logins by hand. Their keys are never returned."""
    proxy: str | None = None
    """Without its login."""
    reason: str
    """Why the login is kept."""
    refresh_at: datetime | None = None
    refresh_seconds: int | None = None
    """Log in and rebuild this often. Default: only ahead of a cookie's expiry."""
    retry_at: datetime | None = None
    """It does not log in by itself before this."""
    screenshot: str | None = None
    """The route of a picture of that failure."""
    sites: list[str]
    """The hosts that it is known to use, without ports. One may start with *."""
    start_url: str | None = None
    """The page that is open in a fork. Default: the check's, or where a form login ends."""
    status: Literal["new", "ready", "login_required", "revoked"]
    template: str | None = None
    """Default: browser."""
    timezone: str | None = None
    """Such as Europe/Berlin. Default: UTC."""
    user: str | None = None
    """Of a form login."""
    viewport: Viewport | None = None
    warning: str | None = None
    """What Cubby cannot notice for this profile, and what to set so that it can."""


@dataclass(frozen=True, kw_only=True)
class ProfileOutcome:
    cause: str | None = None
    """A stable name for the kind of that failure: logged_out, wrong_credentials, site_unavailable,
    host_blocked, step_not_understood, code_not_given, password_host_changed, no_check,
    script_failed or interrupted."""
    check: Check | None = None
    checked_at: datetime | None = None
    """When the one in service last passed its check."""
    code_request: CodeOptions | None = None
    """Set while a login waits for a one-time code."""
    cookies: Literal["guest", "sealed"] | None = None
    """Sealed keeps HttpOnly cookies in the gateway. Default: guest."""
    created_at: datetime
    exclusive: bool = False
    """One sandbox runs at a time, and its login state is written back."""
    failed_logins: int
    failure: str | None = None
    """Why the latest login or check failed. A profile that is ready still serves its older
    login."""
    generation: int
    """The one in service, or 0."""
    generations: list[Generation]
    """Oldest first."""
    keep_machine: bool = False
    """Capture the machine that logged in. Its memory may hold the password."""
    last_used_at: datetime | None = None
    learnt: Learnt | None = None
    """What its logins have shown of the site."""
    locale: str | None = None
    """Such as de-DE. Default: en-US."""
    login: Literal["valid", "renewed", "unchecked"] | None = None
    """After a login or a check."""
    login_method: Literal["script", "form", "cookies"]
    logout_error: str | None = None
    """After a revoke: the site may still honour the session, for this reason."""
    name: str
    network: Network | None = None
    """Binds the login and every fork. With neither allow nor open: only the hosts that its login
    and its start page have used."""
    order_requests: Literal["auto", "always", "never"] | None = None
    """With sealed cookies: send the forks' requests one at a time. Default: auto, once the site has
    been seen to rotate a cookie."""
    passkeys: list[Passkey]
    """Enrolled during logins by hand. Their keys are never returned."""
    proxy: str | None = None
    """Without its login."""
    reason: str
    """Why the login is kept."""
    refresh_at: datetime | None = None
    refresh_seconds: int | None = None
    """Log in and rebuild this often. Default: only ahead of a cookie's expiry."""
    retry_at: datetime | None = None
    """It does not log in by itself before this."""
    screenshot: str | None = None
    """The route of a picture of that failure."""
    sites: list[str]
    """The hosts that it is known to use, without ports. One may start with *."""
    start_url: str | None = None
    """The page that is open in a fork. Default: the check's, or where a form login ends."""
    status: Literal["new", "ready", "login_required", "revoked"]
    template: str | None = None
    """Default: browser."""
    timezone: str | None = None
    """Such as Europe/Berlin. Default: UTC."""
    user: str | None = None
    """Of a form login."""
    viewport: Viewport | None = None
    warning: str | None = None
    """What Cubby cannot notice for this profile, and what to set so that it can."""


@dataclass(frozen=True, kw_only=True)
class Promotion:
    deleted: list[str]
    failures: dict[str, str] = field(default_factory=dict)
    """Why a sibling could not be deleted, by id."""
    tree_id: str
    winner: str


@dataclass(frozen=True, kw_only=True)
class Recording:
    ended_at: datetime | None = None
    """Absent while it is being made."""
    expires_at: datetime | None = None
    id: str
    profile: str | None = None
    sandbox_id: str
    size_bytes: int
    started_at: datetime
    template: str
    truncated: bool
    """A limit has kept something out of it."""


@dataclass(frozen=True, kw_only=True)
class SandboxInfo:
    autosave_seconds: int
    """0 means never."""
    boot_mode: Literal["cold", "restore", "pool"]
    """How it last started. Cold means that its memory could not be restored."""
    boot_ms: int
    cdp_url: str | None = field(default=None, repr=False)
    """A WebSocket to its resident browser. It carries a token that is good for this sandbox
    alone."""
    cpu: int
    created_at: datetime
    disk_mb: int
    driver: str
    durable_at: datetime | None = None
    """The time of its newest save point that is in the bucket, and would outlast its host."""
    failure: str | None = None
    """Why it failed."""
    from_snapshot: str | None = None
    """What it was created from, unless that was its template."""
    hibernate_after_seconds: int
    """0 means never."""
    host: str
    """In a fleet, empty while it sleeps in the bucket alone."""
    id: str
    isolation: Literal["kvm", "gvisor", "emulated"]
    live_url: str = field(repr=False)
    """A page on which a person can watch its browsers, and take over. It carries a token that is
    good for this sandbox alone, for at least an hour."""
    locale: str | None = None
    """Such as de-DE. Default: en-US."""
    login: Literal["valid", "renewed", "unchecked", "required"] | None = None
    """What the latest look at that login found."""
    max_lifetime_seconds: int
    """0 means none."""
    memory_mb: int
    memory_used_mb: int
    """What it holds on the host and does not share, as last measured."""
    metadata: dict[str, str]
    network: Network
    persistent: bool
    profile: str | None = None
    """The profile whose login it holds."""
    proxy: str | None = None
    """Without its login."""
    reason: str | None = None
    recording_id: str | None = None
    """The recording that is being made of it."""
    saved_at: datetime | None = None
    """The time of its newest save point."""
    secrets: list[str]
    status: Literal["creating", "running", "paused", "hibernated", "stopping", "failed"]
    taken_over: bool = False
    """A person has its browser."""
    template: str
    timezone: str | None = None
    """Such as Europe/Berlin. Default: UTC."""
    tree_id: str | None = None
    """Shared with the siblings that promote would drop."""
    ttl_seconds: int
    viewport: Viewport | None = None
    volumes: list[VolumeMount]


@dataclass(frozen=True, kw_only=True)
class Secret:
    any_header: bool
    created_at: datetime
    headers: list[str]
    """The only headers that may carry it. Empty: those that carry credentials, unless any_header is
    set."""
    hosts: list[str]
    login: bool
    name: str
    updated_at: datetime


@dataclass(frozen=True, kw_only=True)
class Setup:
    cgroup_v2: bool
    favordynmods: bool
    """Control groups are mounted with that option, which makes joining one quick."""
    ksm: bool
    """The kernel merges pages that are alike."""
    nested: bool
    """KVM allows nested virtualisation."""
    smt: bool
    swap: list[str] = field(default_factory=list)
    """Where memory can be swapped to a disk."""
    vmm: str
    """The version of the driver's program."""
    vulnerable: list[str] = field(default_factory=list)
    """The processor's flaws that the kernel reports as not mitigated."""
    why_not_firecracker: str | None = None
    """A line for each cause, with a semicolon and its remedy."""


@dataclass(frozen=True, kw_only=True)
class SkippedCookie:
    domain: str | None = None
    name: str
    reason: str


@dataclass(frozen=True, kw_only=True)
class Snapshot:
    checksum: str
    """SHA-256 of its layer's index, which authenticates every page."""
    cpu_model: str
    created_at: datetime
    driver: str
    durable: bool
    """The bucket has all that it needs."""
    expires_at: datetime | None = None
    hosts: list[str]
    """All that its lineage connected to, in order of first contact. A * stands for others that were
    not recorded."""
    id: str
    kind: Literal["manual", "fork", "save_point"]
    """A manual one is kept until it is deleted; a fork's, while a fork of it lives; a save point,
    for a while by its sandbox."""
    last_used_at: datetime
    layers: int
    name: str | None = None
    parent_id: str | None = None
    """The snapshot before it in its lineage, which may be gone."""
    pause_ms: int
    """How long the sandbox stood still for it."""
    reason: str | None = None
    sandbox_id: str
    size_bytes: int
    """Its own layer, as stored."""
    template: str
    total_bytes: int
    """All the layers that it needs, some of which others share."""
    vmm_version: str
    volumes: list[VolumeMount]


@dataclass(frozen=True, kw_only=True)
class Start:
    ms: int
    occasion: str
    """create, fork, wake, reset or recover."""
    time: datetime


@dataclass(frozen=True, kw_only=True)
class HostStorage:
    data_dir: str
    durable: bool
    """False in memory, in a temporary folder, or on a container's own layer."""
    file_system: str
    free_mb: int


@dataclass(frozen=True, kw_only=True)
class Tab:
    current: bool
    """Calls that name no tab go to this one."""
    id: str
    title: str
    url: str


@dataclass(frozen=True, kw_only=True)
class Template:
    base: str | None = None
    """The template or image that it was built from."""
    browser: Literal["headless-shell", "full", "none"]
    """The resident browser."""
    cpu: int
    disk_mb: int
    is_global: bool
    """Built in, and shared by all tenants."""
    memory_mb: int
    name: str
    size_bytes: int
    """Disk used by its root image and snapshot."""
    status: Literal["ready", "building", "not_built"]


@dataclass(frozen=True, kw_only=True)
class Tenant:
    max_disk_mb: int | None = None
    """The sum of its sandboxes' disk_mb."""
    max_memory_mb: int | None = None
    """The sum of its sandboxes' memory_mb."""
    max_sandboxes: int | None = None
    max_storage_mb: int | None = None
    """What its snapshots and save points take, plus its volumes' size_mb."""
    max_templates: int | None = None
    name: str
    network: Network
    """It binds all of the tenant's sandboxes and builds."""


@dataclass(frozen=True, kw_only=True)
class Volume:
    attached_to: list[str]
    """The sandboxes that hold it, hibernated ones too."""
    created_at: datetime
    deleted_with: str | None = None
    """The fork that it was cloned for, and ends with."""
    last_used_at: datetime
    name: str
    reason: str | None = None
    size_bytes: int
    """What it takes on the host."""
    size_mb: int


@dataclass(frozen=True, kw_only=True)
class Webhook:
    attempted_at: datetime | None = None
    failure: str | None = None
    """Why the latest attempt failed, if it did."""
    origin: str
    secret: str | None = field(default=None, repr=False)
    """Returned once, when the server has made it."""
    updated_at: datetime


@dataclass(frozen=True, kw_only=True)
class WrittenFile:
    bytes: int
    path: str


class Check(TypedDict, total=False):
    login_url: str
    """Landing on a URL that starts with this means logged out, as does a 401 or a 403."""
    max_age_seconds: int
    """A fork may trust a check that is younger. Default: 30; 0 is never."""
    none: bool
    """Hand out logins that no check has judged. Their sandboxes' login is unchecked."""
    selector: str
    """A CSS selector that matches only when logged in. Default: what the page is seen to show only
    to the user."""
    url: str
    """The page to load. Default: start_url, or where the login ends."""


class CheckPatch(TypedDict, total=False):
    login_url: str
    max_age_seconds: int
    none: bool
    selector: str
    url: str


class ChooseFilesOptions(TypedDict, total=False):
    ref: str
    """From an accessibility snapshot."""
    selector: str
    """CSS. The call waits for a match."""
    tab: str
    """Default: the current one."""
    timeout_seconds: int
    """Default: 60."""


class ClickOptions(TypedDict, total=False):
    accept_dialogs: bool
    """Answer a confirm with OK. Default: Cancel."""
    ref: str
    """From an accessibility snapshot."""
    tab: str
    """Default: the current one."""
    timeout_seconds: int
    """Default: 60."""


class Code(TypedDict, total=False):
    code: Required[str]
    """Spaces are dropped."""


class CreateOptions(TypedDict, total=False):
    autosave_seconds: int
    """Make a save point this often, and come back from the newest after a crash. Default: never."""
    check_login: bool
    """With profile: trust no check from before this request, unless the profile has another
    max_age_seconds than the default."""
    env: Mapping[str, str]
    """Variables for every command. Never returned."""
    from_snapshot: str
    """A snapshot's id or name. It wins over template, and brings its network policy, proxy and
    secrets, as a fork's parent does."""
    hibernate_after_seconds: int
    """Hibernate after this long unused. Default: never."""
    host: str
    """The one of a fleet to run on. Default: the one that suits it best."""
    locale: str
    """Such as de-DE. Default: en-US."""
    max_lifetime_seconds: int
    """Destroy after this long awake, whatever it is doing. Default: the greater of 3600 and the
    TTL; none if persistent."""
    metadata: Mapping[str, str]
    network: Network
    persistent: bool
    """The TTL does not apply."""
    profile: str
    """Fork this profile's login, checked. It wins over template, and its policy binds the
    sandbox."""
    proxy: str | ProxySettings
    """An HTTP or SOCKS5 proxy: a URL such as http://user:password@proxy.example:3128, or its parts.
    `none` drops an inherited one. Its login is never returned."""
    reason: str
    """Why it outlives a task."""
    record: bool
    """Record its screen and what it does."""
    require_isolation: Literal["kvm", "gvisor"]
    """Refuse anything weaker than this."""
    secrets: list[str]
    """Names of secrets. Each becomes a variable that holds a stand-in. Default: the snapshot's."""
    template: str
    """What to restore. Default: browser."""
    timezone: str
    """Such as Europe/Berlin. Default: UTC."""
    ttl_seconds: int
    """Destroy after this long unused. It does not run while paused or hibernated. Default: 300."""
    viewport: Viewport
    volumes: list[VolumeMount]


class ExecOptions(TypedDict, total=False):
    cwd: str
    """Default: /workspace."""
    env: Mapping[str, str]
    timeout_seconds: int
    """Default: 300; none for a background command."""


class ForkOptions(TypedDict, total=False):
    autosave_seconds: int
    env: Mapping[str, str]
    """Added to the parent's, for new commands."""
    hibernate_after_seconds: int
    host: str
    """The one of a fleet to run on. Default: its parent's, while that has room."""
    max_lifetime_seconds: int
    metadata: Mapping[str, str]
    """Added to the parent's."""
    network: Network
    """Changes what it names of the parent's. Deny entries are added, and the rate can only be
    lowered."""
    persistent: bool
    proxy: str | ProxySettings
    """An HTTP or SOCKS5 proxy: a URL such as http://user:password@proxy.example:3128, or its parts.
    `none` drops an inherited one. Its login is never returned."""
    reason: str
    record: bool
    """Record its screen and what it does."""
    secrets: list[str]
    """Replaces the parent's."""
    ttl_seconds: int


class HibernateOptions(TypedDict, total=False):
    reason: str
    """Why it outlives a task. It replaces the sandbox's reason."""


class InteractiveLoginOptions(TypedDict, total=False):
    passkey: bool
    """The person means to enrol a passkey, so the login does not end by itself before they have."""
    timeout_seconds: int
    """How long the person has. Default: 900."""
    url: str
    """The page to begin at. Default: the profile's form, or else its start page."""


class KeyOptions(TypedDict, total=False):
    admin: bool
    """May manage keys and quotas, and read metrics."""
    label: str
    tenant: str
    """Made if it is new. Default: the caller's."""


class LifecycleChange(TypedDict, total=False):
    autosave_seconds: int
    """0 means never."""
    hibernate_after_seconds: int
    """0 means never."""
    max_lifetime_seconds: int
    """0 restores the default."""
    persistent: bool
    reason: str
    ttl_seconds: int
    """0 restores the default."""


class LiveLinkOptions(TypedDict, total=False):
    expires_seconds: int
    """Default: 3600."""
    view_only: bool
    """Its holder can watch, and not take over."""


class Login(TypedDict, total=False):
    cmd: str
    code_selector: str
    env: Mapping[str, str]
    """Variables that are no secret. Never returned."""
    files: Mapping[str, str]
    """Text by path, which starts from /workspace. Never returned."""
    hosts: list[str]
    """With password: hosts that the form needs beside its own, the start page's and those in
    network.allow."""
    no_password: bool
    """In place of password: the site asks only for a code, or a passkey."""
    password: str
    """Never returned."""
    password_host: str
    """The only host that may be given the password. Default: the first that was."""
    password_secret: str
    """In place of password: a secret stored with login."""
    password_selector: str
    secrets: list[str]
    """For a script: secrets stored with login, whose real values become its variables. It can reach
    only their hosts."""
    submit_selector: str
    timeout_seconds: int
    """Default: 300."""
    totp_secret: str
    """In place of totp_seed: a secret stored with login."""
    totp_seed: str
    """In base32, or an otpauth:// URI. Never returned."""
    url: str
    """The page with the login form, or one that leads to it, or one that asks for HTTP Basic."""
    user: str
    user_selector: str
    """For a field that is not found by itself, as are the next three."""


class Logout(TypedDict, total=False):
    cmd: str
    env: Mapping[str, str]
    """Variables that are no secret. Never returned."""
    files: Mapping[str, str]
    """Text by path, which starts from /workspace. Never returned."""
    selector: str
    """What to click on that page."""
    url: str


class NavigateOptions(TypedDict, total=False):
    new_tab: bool
    tab: str
    """Default: the current one."""
    timeout_seconds: int
    """Default: 60."""


class Network(TypedDict, total=False):
    allow: list[str]
    """Hosts such as shop.example, *.cdn.example or api.example:8443. Without a port: 80 and 443.
    Empty: nothing. Absent: as before; for a new profile or a sandbox that is given cookies, the
    login's own hosts; or else the public internet."""
    allow_also: list[str]
    """Hosts to add to the allow list that there is, or that Cubby learns."""
    deny: list[str]
    """Hosts refused even where allow matches."""
    learnt: bool
    """In a reply: Cubby chose the allow list, from the hosts of the login. In a profile's PUT or
    PATCH, with no allow: go back to that."""
    max_kb_per_second: int
    """KiB in each direction. Default: the server's limit."""
    open: bool
    """Reach the public internet. A login does so only with this."""
    report_only: bool
    """What allow would refuse goes through, and is marked in the egress log. Deny still holds."""


class PressOptions(TypedDict, total=False):
    tab: str
    """Default: the current one."""
    timeout_seconds: int
    """Default: 60."""


class ProfilePatch(TypedDict, total=False):
    check: CheckPatch
    cookies: Literal["guest", "sealed"]
    exclusive: bool
    keep_machine: bool
    locale: str
    """Such as de-DE. Default: en-US."""
    login: Login
    """Its fields that are not empty. Another origin or password_host needs the password again."""
    logout: Logout
    """Its fields that are not empty."""
    network: Network
    """Allow or open replaces the reach. Deny entries are added."""
    order_requests: Literal["auto", "always", "never"]
    proxy: str | ProxySettings
    """An HTTP or SOCKS5 proxy: a URL such as http://user:password@proxy.example:3128, or its parts.
    `none` drops an inherited one. Its login is never returned."""
    reason: str
    refresh_seconds: int
    start_url: str
    template: str
    timezone: str
    """Such as Europe/Berlin. Default: UTC."""
    viewport: Viewport


class ProfileOptions(TypedDict, total=False):
    check: Check
    cookies: Literal["guest", "sealed"]
    """Sealed keeps HttpOnly cookies in the gateway. Default: guest."""
    exclusive: bool
    """One sandbox runs at a time, and its login state is written back."""
    keep_machine: bool
    """Capture the machine that logged in. Its memory may hold the password."""
    locale: str
    """Such as de-DE. Default: en-US."""
    login: Login
    """Required if the profile has one stored. An empty one erases that."""
    logout: Logout
    network: Network
    """Binds the login and every fork. With neither allow nor open: only the hosts that its login
    and its start page have used."""
    order_requests: Literal["auto", "always", "never"]
    """With sealed cookies: send the forks' requests one at a time. Default: auto, once the site has
    been seen to rotate a cookie."""
    proxy: str | ProxySettings
    """An HTTP or SOCKS5 proxy: a URL such as http://user:password@proxy.example:3128, or its parts.
    `none` drops an inherited one. Its login is never returned."""
    reason: Required[str]
    """Why the login is kept."""
    refresh_seconds: int
    """Log in and rebuild this often. Default: only ahead of a cookie's expiry."""
    start_url: str
    """The page that is open in a fork. Default: the check's, or where a form login ends."""
    template: str
    """Default: browser."""
    timezone: str
    """Such as Europe/Berlin. Default: UTC."""
    viewport: Viewport


class PromoteOptions(TypedDict, total=False):
    cleanup_siblings: bool
    """Default: true."""
    tree_id: str
    """If given, it must be the sandbox's."""


class ProxySettings(TypedDict, total=False):
    password: str
    server: Required[str]
    username: str


class Quota(TypedDict, total=False):
    max_disk_mb: int
    """The sum of its sandboxes' disk_mb."""
    max_memory_mb: int
    """The sum of its sandboxes' memory_mb."""
    max_sandboxes: int
    max_storage_mb: int
    """What its snapshots and save points take, plus its volumes' size_mb."""
    max_templates: int


class RegistryAuth(TypedDict, total=False):
    identity_token: str
    password: str
    username: str


class ResetOptions(TypedDict, total=False):
    before_host: str
    """Its newest snapshot whose lineage contacted neither this host nor one under it."""
    snapshot: str
    """A snapshot's id or name."""
    template: str
    """This template as it is now, as after a rebuild. Later resets go there too."""


class RollbackOptions(TypedDict, total=False):
    generation: int
    """Default: the one before the current."""


class SecretOptions(TypedDict, total=False):
    any_header: bool
    """Any header may carry it, even one that sites publish, such as User-Agent. Not with headers.
    Default: as before, or false."""
    headers: list[str]
    """The only headers that may carry it. Empty: those that carry credentials, such as
    Authorization, Cookie and X-API-Key. Default: as before, or empty."""
    hosts: list[str]
    """Who may have it, written as in a network's allow. A new secret needs them."""
    login: bool
    """A profile's login sandbox may be given the value itself. Default: as before, or false."""


class SnapshotChange(TypedDict, total=False):
    name: str
    reason: str
    ttl_seconds: int
    """Counted from now. 0 means never."""


class SnapshotOptions(TypedDict, total=False):
    name: str
    """Usable wherever its id is."""
    reason: str
    """Why it is kept."""
    ttl_seconds: int
    """Delete it after this long. Default: never."""


class TemplateOptions(TypedDict, total=False):
    base: str
    """A template to start from. Default: browser, unless there is an image."""
    browser: Literal["headless-shell", "full", "none"]
    """The resident browser. Default: the base's."""
    cpu: int
    disk_mb: int
    env: Mapping[str, str]
    image: str
    """An OCI image to start from, by reference."""
    memory_mb: int
    network: Network
    """What the set-up may reach. Default: the public internet."""
    packages: list[str]
    """Installed with apt-get, or apk."""
    registry_auth: RegistryAuth
    run: list[str]
    """Shell commands, run in order inside a sandbox."""


class TypeOptions(TypedDict, total=False):
    ref: str
    """From an accessibility snapshot."""
    selector: str
    """CSS. The call waits for a match."""
    submit: bool
    """Then press Enter."""
    tab: str
    """Default: the current one."""
    timeout_seconds: int
    """Default: 60."""


class Viewport(TypedDict, total=False):
    height: Required[int]
    width: Required[int]


class VolumeChange(TypedDict, total=False):
    keep: bool
    """Lets a fork's clone outlive the fork."""
    reason: str
    size_mb: int
    """A volume can only grow."""


class VolumeCloneOptions(TypedDict, total=False):
    reason: str
    """Why it is kept."""


class VolumeMount(TypedDict, total=False):
    mount_path: str
    """Default: /mnt/NAME. At /home/browser it holds the browser's profile, downloads and
    extensions."""
    name: Required[str]
    read_only: bool
    """A volume has one writer, or any number of readers."""


class VolumeOptions(TypedDict, total=False):
    reason: str
    """Why it is kept."""
    size_mb: int
    """From 16 to 65536. Default: 1024."""
