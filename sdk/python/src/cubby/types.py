# Code generated from /openapi.json by tools/make_types.py. DO NOT EDIT.
"""The API's results, as dataclasses, and what can be sent to it, as dicts."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, field
from datetime import datetime
from typing import Any, Literal, TypedDict

from typing_extensions import Required


@dataclass(frozen=True, kw_only=True)
class Approval:
    asked_by_profile: bool = False
    """The profile's default holds the request, so the decision can be remembered for the
    profile."""
    body_bytes: int
    created_at: datetime
    expires_at: datetime
    """When the request is refused, if nobody has decided."""
    fields: dict[str, Any]
    """The decoded form or JSON body, with secrets masked. A repeated field has a list of its
    values."""
    files: list[ApprovalFile]
    """The files in the form."""
    id: str
    method: str
    profile: str
    """It is empty if the sandbox has no profile."""
    rule: WriteRule | None = None
    """A narrow rule that allows this request again, to pass as remember. It is absent if no rule
    could allow just this request."""
    sandbox_id: str
    text: str | None = None
    """The start of a body that has no fields, if it is text."""
    url: str
    """The URL, with secrets masked."""
    warnings: list[str]
    """Cubby's notes on what the other fields do not show, such as a body that can be read in two
    ways."""


@dataclass(frozen=True, kw_only=True)
class ApprovalFile:
    bytes: int
    field: str
    name: str


@dataclass(frozen=True, kw_only=True)
class BucketUse:
    received_bytes: int
    sandboxes: int
    """How many sandboxes the host has, awake or not."""
    sent_bytes: int
    """The bytes sent to the bucket since the server started."""
    trouble: str | None = None
    """Why uploads are failing."""
    uploads: int
    """How many snapshots and volumes are waiting to be uploaded."""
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
    """The server's disk and network rate limits apply to guests."""
    shared_memory: bool
    """The sandboxes of a template share the memory that they have not written."""
    survives_upgrades: bool
    """Saved memory can usually be restored by a later version of the driver's program. If false,
    saved sandboxes boot from their disks after an upgrade."""


@dataclass(frozen=True, kw_only=True)
class Capacity:
    disk_left_mb: int
    disk_used_mb: int
    machines: int
    memory_left_mb: int
    memory_promised_mb: int
    """Memory that is reserved for running machines to grow into."""
    memory_used_mb: int
    pooled: int
    """Machines that are ready in the pool. The other figures do not count them."""
    queued: int
    """Starts and calls that are waiting for capacity."""


@dataclass(frozen=True, kw_only=True)
class CodeOptions:
    expires_at: datetime
    """When the login gives up. It is unique among a profile's requests."""
    prompt: str | None = None
    """The page's own prompt."""
    url: str
    """The page that asks for the code."""


@dataclass(frozen=True, kw_only=True)
class Command:
    cmd: str
    """The first 1024 bytes of the command."""
    exit: Exit | None = None
    id: str
    started_at: datetime
    status: Literal["running", "exited"]


@dataclass(frozen=True, kw_only=True)
class ConsoleLink:
    expires_at: datetime
    sign_in_url: str = field(repr=False)
    """The link. It works only once."""


@dataclass(frozen=True, kw_only=True)
class CookieImport:
    format: str
    """The format that was detected."""
    loaded: int
    """How many cookies were loaded."""
    origins: int
    """How many origins have storage."""
    skipped: list[SkippedCookie]


@dataclass(frozen=True, kw_only=True)
class DecidedApproval:
    asked_by_profile: bool = False
    """The profile's default holds the request, so the decision can be remembered for the
    profile."""
    body_bytes: int
    created_at: datetime
    decision: Literal["approve", "deny"]
    expires_at: datetime
    """When the request is refused, if nobody has decided."""
    fields: dict[str, Any]
    """The decoded form or JSON body, with secrets masked. A repeated field has a list of its
    values."""
    files: list[ApprovalFile]
    """The files in the form."""
    id: str
    method: str
    profile: str
    """It is empty if the sandbox has no profile."""
    rule: WriteRule | None = None
    """A narrow rule that allows this request again, to pass as remember. It is absent if no rule
    could allow just this request."""
    sandbox_id: str
    text: str | None = None
    """The start of a body that has no fields, if it is text."""
    url: str
    """The URL, with secrets masked."""
    warnings: list[str]
    """Cubby's notes on what the other fields do not show, such as a body that can be read in two
    ways."""


@dataclass(frozen=True, kw_only=True)
class Directory:
    entries: list[FileInfo]
    path: str


@dataclass(frozen=True, kw_only=True)
class DownloadInfo:
    bytes: int
    id: str
    """The browser's GUID for the download."""
    name: str
    """The name that the site suggested, made safe for use as a file name."""
    path: str | None = None
    """The file's path in the sandbox, once the download is complete."""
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
    """For a host that is missing from an allow list: the command that allows it. A page may have
    chosen the host."""
    time: datetime


@dataclass(frozen=True, kw_only=True)
class SandboxEvent:
    lost_seconds: float | None = None
    """For recovered: the most running time that may have been lost."""
    reason: str
    snapshot_id: str | None = None
    """The snapshot or save point that the event concerns."""
    time: datetime
    type: str
    """created, adopted, paused, resumed, hibernated, woken, snapshotted, forked, reset,
    network_changed, writes_changed, logged_out, logout_reported, login_renewed, login_required,
    login_unchecked, taken_over, handed_back, crashed, recovered, damaged, save_failed, hook_failed,
    deleted, expired, evicted or failed."""


@dataclass(frozen=True, kw_only=True)
class Exit:
    duration_ms: int
    exit_code: int
    """124 after a timeout. After a signal, 128 plus the signal's number."""
    logged_out: bool = False
    """A page was sent to the profile's login page while the command ran, so do not trust the
    command's work, whatever its exit code."""
    login: Literal["valid", "renewed", "unchecked", "required"] | None = None
    """With logged_out, if the caller waited for the command: the status of the sandbox's login now.
    If it is valid or renewed, the command can be run again."""
    timed_out: bool
    truncated: bool
    """Some output was dropped."""


@dataclass(frozen=True, kw_only=True)
class FileInfo:
    is_dir: bool
    mode: str
    """The mode as ls prints it, such as -rw-r--r--."""
    mtime: int
    """The time of the last change, in seconds since 1970."""
    name: str
    size: int
    target: str | None = None
    """Where a symbolic link points."""


@dataclass(frozen=True, kw_only=True)
class Fork:
    at: datetime
    children: list[str]
    """A list that holds only the fork's id."""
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
    """The generation's latest check found it logged out."""
    number: int
    size_bytes: int
    source: Literal["login", "import", "interactive", "rebuild"]


@dataclass(frozen=True, kw_only=True)
class Host:
    capabilities: Capabilities
    driver: str
    isolation: Literal["kvm", "gvisor", "emulated"]
    isolation_note: str | None = None
    """Why no stronger isolation works on this host."""
    kernel: str
    """The host's kernel release."""
    name: str
    setup: Setup | None = None
    storage: HostStorage | None = None
    version: str


@dataclass(frozen=True, kw_only=True)
class HostLoad:
    awake: int
    """How many of the tenant's sandboxes have a machine on the host."""
    bucket: BucketUse | None = None
    capabilities: Capabilities
    capacity: Capacity | None = None
    driver: str
    hibernated: int
    isolation: Literal["kvm", "gvisor", "emulated"]
    isolation_note: str | None = None
    """Why no stronger isolation works on this host."""
    kernel: str
    """The host's kernel release."""
    memory_used_mb: int
    name: str
    quota: Quota
    setup: Setup | None = None
    starts: list[Start]
    """The tenant's starts among the host's latest 500 since the server started, oldest first."""
    status: Literal["up", "draining", "unreachable", "lost"]
    """For a host that is unreachable or lost, the other fields are as it last reported them."""
    storage: HostStorage | None = None
    version: str


@dataclass(frozen=True, kw_only=True)
class InteractiveLogin:
    expires_at: datetime
    generation: int | None = None
    """The generation that this login created."""
    id: str
    live_url: str = field(repr=False)
    """The page on which the person logs in. It carries a token that is valid only for this
    login."""
    message: str | None = None
    """Why the login, or its latest check, failed."""
    profile: str
    status: Literal["waiting", "checking", "done", "failed"]
    """The statuses done and failed are final."""


@dataclass(frozen=True, kw_only=True)
class Key:
    admin: bool
    created_at: datetime
    id: str
    key: str | None = field(default=None, repr=False)
    """The key itself. It is returned only once, when the key is created."""
    label: str
    profiles: list[str] = field(default_factory=list)
    role: Literal["agent", "approver"] | None = None
    tenant: str


@dataclass(frozen=True, kw_only=True)
class Learnt:
    check_url: str | None = None
    """The page that the check loads."""
    evidence: list[str]
    """How the check's page differs between the logged-in user and an anonymous visitor, with one
    sentence for each difference."""
    http_basic: bool = False
    """The gateway adds the user and the password to each request."""
    login_hosts: list[str]
    """The hosts of the site's single sign-on. A check that ends on such a host never passes."""
    login_url: str | None = None
    """Where the site sends an anonymous visitor."""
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
    """The link. It carries a token that is valid only for this sandbox."""


@dataclass(frozen=True, kw_only=True)
class LoginCheck:
    logged_out: bool
    """The sandbox has been logged out since it started, or since the previous check, so do not
    trust its work."""
    login: Literal["valid", "renewed", "unchecked", "required"] | None = None
    """The status of the sandbox's login now. It is absent for a sandbox with no profile."""


@dataclass(frozen=True, kw_only=True)
class Moment:
    event: str | None = None
    """For an event: the event's type."""
    exit_code: int | None = None
    frame: int | None = None
    """For a frame: the number by which to fetch its image."""
    text: str | None = None
    """Depending on the type: the command, the error, the file's name, the host with the reason, a
    write's method with the reason, or the event's reason."""
    time: datetime
    type: str
    """One of frame, navigation, command, exit, console_error, download, blocked, write,
    refused_write or event."""
    url: str | None = None
    """The URL, without its query."""


@dataclass(frozen=True, kw_only=True)
class PageState:
    dialogs: list[str] = field(default_factory=list)
    """The text of each dialog that appeared during the call."""
    downloads: list[str] = field(default_factory=list)
    """The ids of the downloads that the call started."""
    field_value: str | None = None
    """After type: what the field shows, if the page has reformatted the text."""
    logged_out: bool = False
    """The tab is on the login page of the sandbox's profile, so do not trust the work done since
    the last call."""
    status: int | None = None
    """The HTTP status, if the call loaded a document."""
    tab: str
    title: str
    url: str
    writes: list[Write] = field(default_factory=list)
    """The first 20 writes that the sandbox made or was refused during the call, if it has write
    rules."""


@dataclass(frozen=True, kw_only=True)
class PageText:
    dialogs: list[str] = field(default_factory=list)
    """The text of each dialog that appeared during the call."""
    downloads: list[str] = field(default_factory=list)
    """The ids of the downloads that the call started."""
    field_value: str | None = None
    """After type: what the field shows, if the page has reformatted the text."""
    logged_out: bool = False
    """The tab is on the login page of the sandbox's profile, so do not trust the work done since
    the last call."""
    status: int | None = None
    """The HTTP status, if the call loaded a document."""
    tab: str
    text: str
    title: str
    truncated: bool
    url: str
    writes: list[Write] = field(default_factory=list)
    """The first 20 writes that the sandbox made or was refused during the call, if it has write
    rules."""


@dataclass(frozen=True, kw_only=True)
class Passkey:
    site: str
    """The passkey's relying party."""


@dataclass(frozen=True, kw_only=True)
class Persisted:
    created_at: datetime
    kind: Literal["sandbox", "snapshot", "volume", "template", "secret", "profile", "recording"]
    last_used_at: datetime
    name: str
    reason: str
    reset: str
    """The command that clears this item."""
    size_bytes: int
    """For a sandbox, the size of its save points."""


@dataclass(frozen=True, kw_only=True)
class Port:
    listening: bool
    port: int
    proxy_url: str = field(repr=False)
    """A URL that reaches the port by HTTP or WebSocket. It carries a token that is valid only for
    this port."""


@dataclass(frozen=True, kw_only=True)
class Profile:
    cause: str | None = None
    """A stable name for the kind of failure: logged_out, wrong_credentials, site_unavailable,
    host_blocked, step_not_understood, code_not_given, password_host_changed, no_check,
    script_failed or interrupted."""
    check: Check | None = None
    checked_at: datetime | None = None
    """When the generation in use last passed its check."""
    code_request: CodeOptions | None = None
    """Set while a login waits for a one-time code."""
    cookies: Literal["guest", "sealed"] | None = None
    """Where HttpOnly cookies are stored: sealed keeps them in the gateway, outside the guest.
    Default: guest."""
    created_at: datetime
    exclusive: bool = False
    """Only one sandbox runs at a time, and its login state is written back to the profile."""
    failed_logins: int
    failure: str | None = None
    """Why the latest login or check failed. A profile that is ready still serves its older
    login."""
    generation: int
    """The number of the generation in use, or 0."""
    generations: list[Generation]
    """Oldest first."""
    keep_machine: bool = False
    """Capture the machine that logged in. Its memory may hold the password."""
    last_used_at: datetime | None = None
    learnt: Learnt | None = None
    """What Cubby has learnt about the site from the profile's logins."""
    locale: str | None = None
    """Such as de-DE. Default: en-US."""
    login_method: Literal["script", "form", "cookies"]
    name: str
    network: Network | None = None
    """The policy for the login and for every fork. With neither allow nor open, it allows only the
    hosts that the login and the start page have used."""
    order_requests: Literal["auto", "always", "never"] | None = None
    """With sealed cookies: whether to send the forks' requests one at a time. Default: auto, which
    does so once the site has been seen to rotate a cookie."""
    passkeys: list[Passkey]
    """The passkeys that were enrolled during interactive logins. Their keys are never returned."""
    proxy: str | None = None
    """The proxy's URL, without its credentials."""
    reason: str
    """Why the login is kept."""
    refresh_at: datetime | None = None
    refresh_seconds: int | None = None
    """Log in and rebuild this often. Default: only before a cookie expires."""
    retry_at: datetime | None = None
    """The profile does not log in automatically before this time."""
    screenshot: str | None = None
    """The route of a screenshot of the failure."""
    sites: list[str]
    """The hosts that the profile is known to use, without ports. A host may start with a
    wildcard."""
    start_url: str | None = None
    """The page that is open in a fork. Default: the check's URL, or the page where a form login
    ends."""
    status: Literal["new", "ready", "login_required", "revoked"]
    template: str | None = None
    """Default: browser."""
    timezone: str | None = None
    """Such as Europe/Berlin. Default: UTC."""
    user: str | None = None
    """The user of a form login."""
    viewport: Viewport | None = None
    warning: str | None = None
    """What Cubby cannot detect for this profile, and which setting would let it do so."""
    writes: Writes | None = None
    """Rules on the writes of every fork. They do not bind the login itself. A PUT without a default
    keeps what it leaves out."""


@dataclass(frozen=True, kw_only=True)
class ProfileOutcome:
    cause: str | None = None
    """A stable name for the kind of failure: logged_out, wrong_credentials, site_unavailable,
    host_blocked, step_not_understood, code_not_given, password_host_changed, no_check,
    script_failed or interrupted."""
    check: Check | None = None
    checked_at: datetime | None = None
    """When the generation in use last passed its check."""
    code_request: CodeOptions | None = None
    """Set while a login waits for a one-time code."""
    cookies: Literal["guest", "sealed"] | None = None
    """Where HttpOnly cookies are stored: sealed keeps them in the gateway, outside the guest.
    Default: guest."""
    created_at: datetime
    exclusive: bool = False
    """Only one sandbox runs at a time, and its login state is written back to the profile."""
    failed_logins: int
    failure: str | None = None
    """Why the latest login or check failed. A profile that is ready still serves its older
    login."""
    generation: int
    """The number of the generation in use, or 0."""
    generations: list[Generation]
    """Oldest first."""
    keep_machine: bool = False
    """Capture the machine that logged in. Its memory may hold the password."""
    last_used_at: datetime | None = None
    learnt: Learnt | None = None
    """What Cubby has learnt about the site from the profile's logins."""
    locale: str | None = None
    """Such as de-DE. Default: en-US."""
    login: Literal["valid", "renewed", "unchecked"] | None = None
    """After a login or a check: the status of the login."""
    login_method: Literal["script", "form", "cookies"]
    logout_error: str | None = None
    """After a revoke: why the logout failed. The site may still accept the session."""
    name: str
    network: Network | None = None
    """The policy for the login and for every fork. With neither allow nor open, it allows only the
    hosts that the login and the start page have used."""
    order_requests: Literal["auto", "always", "never"] | None = None
    """With sealed cookies: whether to send the forks' requests one at a time. Default: auto, which
    does so once the site has been seen to rotate a cookie."""
    passkeys: list[Passkey]
    """The passkeys that were enrolled during interactive logins. Their keys are never returned."""
    proxy: str | None = None
    """The proxy's URL, without its credentials."""
    reason: str
    """Why the login is kept."""
    refresh_at: datetime | None = None
    refresh_seconds: int | None = None
    """Log in and rebuild this often. Default: only before a cookie expires."""
    retry_at: datetime | None = None
    """The profile does not log in automatically before this time."""
    screenshot: str | None = None
    """The route of a screenshot of the failure."""
    sites: list[str]
    """The hosts that the profile is known to use, without ports. A host may start with a
    wildcard."""
    start_url: str | None = None
    """The page that is open in a fork. Default: the check's URL, or the page where a form login
    ends."""
    status: Literal["new", "ready", "login_required", "revoked"]
    template: str | None = None
    """Default: browser."""
    timezone: str | None = None
    """Such as Europe/Berlin. Default: UTC."""
    user: str | None = None
    """The user of a form login."""
    viewport: Viewport | None = None
    warning: str | None = None
    """What Cubby cannot detect for this profile, and which setting would let it do so."""
    writes: Writes | None = None
    """Rules on the writes of every fork. They do not bind the login itself. A PUT without a default
    keeps what it leaves out."""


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
    """Absent while the recording is in progress."""
    expires_at: datetime | None = None
    id: str
    profile: str | None = None
    sandbox_id: str
    size_bytes: int
    started_at: datetime
    template: str
    truncated: bool
    """Something was left out of the recording because of a limit."""


@dataclass(frozen=True, kw_only=True)
class SandboxInfo:
    autosave_seconds: int
    """0 means never."""
    boot_mode: Literal["cold", "restore", "pool"]
    """How the sandbox last started. Cold means that its memory could not be restored."""
    boot_ms: int
    cdp_url: str | None = field(default=None, repr=False)
    """A WebSocket URL for the resident browser. It carries a token that is valid only for this
    sandbox."""
    cpu: int
    created_at: datetime
    disk_mb: int
    driver: str
    durable_at: datetime | None = None
    """The time of the newest save point that is in the bucket, and so would survive the loss of the
    host."""
    failure: str | None = None
    """Why the sandbox failed."""
    from_snapshot: str | None = None
    """The snapshot that the sandbox was created from. It is absent if the sandbox was created from
    its template."""
    hibernate_after_seconds: int
    """0 means never."""
    host: str
    """The sandbox's host. In a fleet, it is empty while the sandbox is hibernated and stored only
    in the bucket."""
    id: str
    inherited_writes: list[Writes] = field(default_factory=list)
    """The rules of the sandboxes that it descends from, which apply too."""
    isolation: Literal["kvm", "gvisor", "emulated"]
    live_url: str = field(repr=False)
    """A page on which a person can watch the sandbox's browsers and take control. It carries a
    token that is valid only for this sandbox, for at least an hour."""
    locale: str | None = None
    """Such as de-DE. Default: en-US."""
    login: Literal["valid", "renewed", "unchecked", "required"] | None = None
    """The result of the latest check of the sandbox's login."""
    max_lifetime_seconds: int
    """0 means none."""
    memory_mb: int
    memory_used_mb: int
    """The host memory that the sandbox holds and does not share, as last measured."""
    metadata: dict[str, str]
    network: Network
    persistent: bool
    profile: str | None = None
    """The profile whose login the sandbox holds."""
    proxy: str | None = None
    """The proxy's URL, without its credentials."""
    reason: str | None = None
    recording_id: str | None = None
    """The recording that is in progress."""
    remembered_writes: Writes | None = None
    """The decisions that were remembered for this sandbox, in allow and deny."""
    saved_at: datetime | None = None
    """The time of the newest save point."""
    secrets: list[str]
    status: Literal["creating", "running", "paused", "hibernated", "stopping", "failed"]
    taken_over: bool = False
    """A person has control of the browser."""
    template: str
    timezone: str | None = None
    """Such as Europe/Berlin. Default: UTC."""
    tree_id: str | None = None
    """The id that the sandbox shares with its siblings, which promote deletes."""
    ttl_seconds: int
    viewport: Viewport | None = None
    volumes: list[VolumeMount]
    writes: Writes | None = None
    """The sandbox's own rules on writes. Its profile's rules apply too."""


@dataclass(frozen=True, kw_only=True)
class Secret:
    any_header: bool
    created_at: datetime
    headers: list[str]
    """The only headers that may carry the secret. An empty list means the headers that carry
    credentials, unless any_header is set."""
    hosts: list[str]
    login: bool
    name: str
    updated_at: datetime


@dataclass(frozen=True, kw_only=True)
class Setup:
    cgroup_v2: bool
    favordynmods: bool
    """Whether control groups are mounted with favordynmods, which makes joining a group quick."""
    ksm: bool
    """Whether the kernel merges identical pages."""
    nested: bool
    """Whether KVM allows nested virtualisation."""
    smt: bool
    swap: list[str] = field(default_factory=list)
    """The devices and files to which memory can be swapped."""
    vmm: str
    """The version of the driver's program."""
    vulnerable: list[str] = field(default_factory=list)
    """The processor's vulnerabilities that the kernel reports as not mitigated."""
    why_not_firecracker: str | None = None
    """Why the host does not use Firecracker: one line for each cause, followed by a semicolon and
    its remedy."""


@dataclass(frozen=True, kw_only=True)
class SkippedCookie:
    domain: str | None = None
    name: str
    reason: str


@dataclass(frozen=True, kw_only=True)
class Snapshot:
    checksum: str
    """The SHA-256 of the layer's index, which authenticates every page."""
    cpu_model: str
    created_at: datetime
    driver: str
    durable: bool
    """The bucket has everything that the snapshot needs."""
    expires_at: datetime | None = None
    hosts: list[str]
    """Every host that the snapshot's lineage connected to, in order of first contact. A * stands
    for hosts that were not recorded."""
    id: str
    kind: Literal["manual", "fork", "save_point"]
    """A manual snapshot is kept until it is deleted. A fork's snapshot is kept while a fork of it
    exists. A save point is kept for a limited time by its sandbox."""
    last_used_at: datetime
    layers: int
    name: str | None = None
    parent_id: str | None = None
    """The previous snapshot in the lineage, which may have been deleted."""
    pause_ms: int
    """How long the sandbox was paused for the snapshot."""
    reason: str | None = None
    sandbox_id: str
    size_bytes: int
    """The stored size of the snapshot's own layer."""
    template: str
    total_bytes: int
    """The size of all the layers that the snapshot needs. Other snapshots may share some of
    them."""
    vmm_version: str
    volumes: list[VolumeMount]


@dataclass(frozen=True, kw_only=True)
class Start:
    ms: int
    occasion: str
    """Why the sandbox started: create, fork, wake, reset or recover."""
    time: datetime


@dataclass(frozen=True, kw_only=True)
class HostStorage:
    data_dir: str
    durable: bool
    """False if the data folder is in memory, in a temporary folder, or on a container's own
    layer."""
    file_system: str
    free_mb: int


@dataclass(frozen=True, kw_only=True)
class Tab:
    current: bool
    """Calls that name no tab use this tab."""
    id: str
    title: str
    url: str


@dataclass(frozen=True, kw_only=True)
class Template:
    base: str | None = None
    """The template or image that this template was built from."""
    browser: Literal["headless-shell", "full", "none"]
    """The resident browser."""
    cpu: int
    disk_mb: int
    is_global: bool
    """The template is built in, and shared by all tenants."""
    memory_mb: int
    name: str
    size_bytes: int
    """The disk space that the template's root image and snapshot use."""
    status: Literal["ready", "building", "not_built"]


@dataclass(frozen=True, kw_only=True)
class Tenant:
    max_disk_mb: int | None = None
    """The limit on the sum of the tenant's sandboxes' disk_mb."""
    max_memory_mb: int | None = None
    """The limit on the sum of the tenant's sandboxes' memory_mb."""
    max_sandboxes: int | None = None
    max_storage_mb: int | None = None
    """The limit on the size of the tenant's snapshots and save points, plus its volumes'
    size_mb."""
    max_templates: int | None = None
    name: str
    network: Network
    """The policy that applies to all of the tenant's sandboxes and builds."""


@dataclass(frozen=True, kw_only=True)
class Volume:
    attached_to: list[str]
    """The sandboxes that the volume is attached to, including hibernated sandboxes."""
    created_at: datetime
    deleted_with: str | None = None
    """The fork that the volume was cloned for. The volume is deleted with that fork."""
    last_used_at: datetime
    name: str
    reason: str | None = None
    size_bytes: int
    """The disk space that the volume uses on the host."""
    size_mb: int


@dataclass(frozen=True, kw_only=True)
class Webhook:
    attempted_at: datetime | None = None
    failure: str | None = None
    """Why the latest attempt failed, if it did."""
    origin: str
    secret: str | None = field(default=None, repr=False)
    """The signing secret. It is returned only once, when the server has generated it."""
    updated_at: datetime


@dataclass(frozen=True, kw_only=True)
class Write:
    allowed: bool
    """Whether the request was released to the site."""
    during_check: bool = False
    """Cubby's check of the login was running in the sandbox, and probably made the request."""
    method: str
    """TCP stands for a connection that the gateway cannot read."""
    number: int
    """It orders a sandbox's writes, from 1."""
    omitted: int | None = None
    """The entry stands for this many refused writes that the record had no room for."""
    reason: str
    remedy: str | None = None
    """For a write that no rule allows: how its owner can allow it. A page may have chosen the
    request."""
    rule: WriteRule | None = None
    """The rule that allows writes of this kind. It is absent if no rule could without allowing far
    more, and the suggestion then leaves the write out."""
    status: int
    """The site's HTTP status, or 0 if the request was refused or has had no response."""
    time: datetime
    url: str
    """The URL, with secrets masked."""


@dataclass(frozen=True, kw_only=True)
class WrittenFile:
    bytes: int
    path: str


class Check(TypedDict, total=False):
    login_url: str
    """Landing on a URL that starts with this means logged out, as does a 401 or a 403."""
    max_age_seconds: int
    """A fork may rely on a check that is younger than this. Default: 30; 0 means never."""
    none: bool
    """Use logins without checking them. The login status of their sandboxes is unchecked."""
    selector: str
    """A CSS selector that matches only when logged in. Default: what Cubby has seen the page show
    only to the logged-in user."""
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
    """The element's ref in an accessibility snapshot."""
    selector: str
    """A CSS selector. The call waits for a match."""
    tab: str
    """The tab's id. Default: the current tab."""
    timeout_seconds: int
    """Time that is spent waiting for a person's approval does not count. Default: 60."""


class ClickOptions(TypedDict, total=False):
    accept_dialogs: bool
    """Answer a confirmation dialog with OK. Default: Cancel."""
    ref: str
    """The element's ref in an accessibility snapshot."""
    tab: str
    """The tab's id. Default: the current tab."""
    timeout_seconds: int
    """Time that is spent waiting for a person's approval does not count. Default: 60."""


class Code(TypedDict, total=False):
    code: Required[str]
    """The code. Spaces are dropped."""


class CreateOptions(TypedDict, total=False):
    autosave_seconds: int
    """Take a save point this often, and recover from the newest after a crash. Default: never."""
    check_login: bool
    """With profile: do not rely on a check from before this request, unless the profile's
    max_age_seconds differs from the default."""
    env: Mapping[str, str]
    """Environment variables for every command. Never returned."""
    from_snapshot: str
    """A snapshot's id or name. It overrides template. The sandbox inherits the snapshot's network
    policy, proxy and secrets, as a fork inherits its parent's."""
    hibernate_after_seconds: int
    """Hibernate the sandbox after it has been idle for this long. Default: never."""
    host: str
    """The host of a fleet to run on. Default: the host that suits the sandbox best."""
    locale: str
    """Such as de-DE. Default: en-US."""
    max_lifetime_seconds: int
    """Destroy the sandbox after it has been awake for this long, whatever it is doing. Default: the
    greater of 3600 and the TTL; no limit if persistent."""
    metadata: Mapping[str, str]
    network: Network
    persistent: bool
    """The TTL does not apply."""
    profile: str
    """Start from this profile's login, after checking it. It overrides template, and the profile's
    network policy applies to the sandbox."""
    proxy: str | ProxySettings
    """An HTTP or SOCKS5 proxy: a URL such as http://user:password@proxy.example:3128, or its parts.
    `none` drops an inherited one. Its login is never returned."""
    reason: str
    """Why the sandbox outlives a task."""
    record: bool
    """Record the sandbox's screen and actions."""
    require_isolation: Literal["kvm", "gvisor"]
    """Refuse any isolation that is weaker than this."""
    secrets: list[str]
    """Names of secrets. Each becomes an environment variable that holds a placeholder. Default: the
    snapshot's secrets."""
    template: str
    """The template to start from. Default: browser."""
    timezone: str
    """Such as Europe/Berlin. Default: UTC."""
    ttl_seconds: int
    """Destroy the sandbox after it has been idle for this long. The timer stops while it is paused
    or hibernated. Default: 300."""
    viewport: Viewport
    volumes: list[VolumeMount]
    writes: Writes
    """Rules on the sandbox's writes. Its profile's and its snapshot's rules apply too."""


class DecisionOptions(TypedDict, total=False):
    remember: WriteRule
    """Give the same answer to later requests that this rule names. It must name this request, with
    its method, its host and at least the start of its path."""
    remember_for: Literal["sandbox", "profile"]
    """With profile, the rule is added to the profile, which needs a key with no role. Default:
    sandbox."""


class ExecOptions(TypedDict, total=False):
    cwd: str
    """Default: /workspace."""
    env: Mapping[str, str]
    timeout_seconds: int
    """Default: 300; none for a background command."""


class ForkOptions(TypedDict, total=False):
    autosave_seconds: int
    env: Mapping[str, str]
    """Environment variables for new commands, which are added to the parent's."""
    hibernate_after_seconds: int
    host: str
    """The host of a fleet to run on. Default: the parent's host, if that has capacity."""
    max_lifetime_seconds: int
    metadata: Mapping[str, str]
    """Labels that are added to the parent's."""
    network: Network
    """Changes to the parent's policy. Deny entries are added, and the rate can only be lowered."""
    persistent: bool
    proxy: str | ProxySettings
    """An HTTP or SOCKS5 proxy: a URL such as http://user:password@proxy.example:3128, or its parts.
    `none` drops an inherited one. Its login is never returned."""
    reason: str
    record: bool
    """Record the fork's screen and actions."""
    secrets: list[str]
    """Replaces the parent's secrets."""
    ttl_seconds: int
    writes: Writes
    """Rules on the fork's writes. The parent's rules apply too."""


class HibernateOptions(TypedDict, total=False):
    reason: str
    """Why the sandbox outlives a task. It replaces the sandbox's current reason."""


class InteractiveLoginOptions(TypedDict, total=False):
    passkey: bool
    """The person will enrol a passkey, so the login does not end automatically until they have done
    so."""
    timeout_seconds: int
    """How long the person has to log in. Default: 900."""
    url: str
    """The page to start at. Default: the profile's login form, or else its start page."""


class KeyOptions(TypedDict, total=False):
    admin: bool
    """Whether the key may manage keys and quotas, and read metrics."""
    label: str
    profiles: list[str]
    """The profiles that an agent's key may fork, or whose requests an approver's key may decide. An
    approver's default: all."""
    role: Literal["agent", "approver"]
    """An agent's key can only fork the profiles that it names, and drive its own sandboxes. An
    approver's key can only decide held requests. Default: all that the tenant may do."""
    tenant: str
    """The key's tenant, which is created if it is new. Default: the caller's tenant."""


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
    """The link's holder can watch, but cannot take control."""


class Login(TypedDict, total=False):
    cmd: str
    code_selector: str
    env: Mapping[str, str]
    """Environment variables that are not secret. Never returned."""
    files: Mapping[str, str]
    """Each file's text, by path. A relative path starts from /workspace. Never returned."""
    hosts: list[str]
    """With password: hosts that the form needs besides its own host, the start page's host and
    those in network.allow."""
    no_password: bool
    """In place of password: the site asks only for a code, or a passkey."""
    password: str
    """Never returned."""
    password_host: str
    """The only host that may be given the password. Default: the first host that was given it."""
    password_secret: str
    """In place of password: the name of a secret stored with login."""
    password_selector: str
    secrets: list[str]
    """For a script: the names of secrets stored with login. Their real values become the script's
    variables, and the script can reach only their hosts."""
    submit_selector: str
    timeout_seconds: int
    """Default: 300."""
    totp_secret: str
    """In place of totp_seed: the name of a secret stored with login."""
    totp_seed: str
    """The TOTP seed, in base32 or as an otpauth:// URI. Never returned."""
    url: str
    """The page with the login form, a page that leads to the form, or a page that asks for HTTP
    Basic authentication."""
    user: str
    user_selector: str
    """A CSS selector for the user field, if Cubby does not find it automatically.
    password_selector, code_selector and submit_selector work in the same way."""


class Logout(TypedDict, total=False):
    cmd: str
    env: Mapping[str, str]
    """Environment variables that are not secret. Never returned."""
    files: Mapping[str, str]
    """Each file's text, by path. A relative path starts from /workspace. Never returned."""
    selector: str
    """A CSS selector for the element to click on that page."""
    url: str


class NavigateOptions(TypedDict, total=False):
    new_tab: bool
    tab: str
    """The tab's id. Default: the current tab."""
    timeout_seconds: int
    """Time that is spent waiting for a person's approval does not count. Default: 60."""


class Network(TypedDict, total=False):
    allow: list[str]
    """The allowed hosts, such as shop.example, *.cdn.example or api.example:8443. A host without a
    port allows ports 80 and 443. An empty list allows nothing. If the list is absent, an existing
    policy keeps its list; a new profile, or a sandbox that is given cookies, may reach the login's
    own hosts; and any other sandbox may reach the public internet."""
    allow_also: list[str]
    """Hosts to add to the existing allow list, or to the list that Cubby learns."""
    deny: list[str]
    """Hosts that are refused even if allow matches them."""
    learnt: bool
    """In a response: Cubby chose the allow list from the hosts of the login. In a profile's PUT or
    PATCH with no allow: return to the list that Cubby chooses."""
    max_kb_per_second: int
    """The rate limit in KiB a second, in each direction. Default: the server's limit."""
    open: bool
    """Allow the public internet. A login can reach the public internet only if this is set."""
    report_only: bool
    """Let through what allow would refuse, and mark it in the egress log. Deny still applies."""


class PressOptions(TypedDict, total=False):
    tab: str
    """The tab's id. Default: the current tab."""
    timeout_seconds: int
    """Time that is spent waiting for a person's approval does not count. Default: 60."""


class ProfilePatch(TypedDict, total=False):
    check: CheckPatch
    cookies: Literal["guest", "sealed"]
    exclusive: bool
    keep_machine: bool
    locale: str
    """Such as de-DE. Default: en-US."""
    login: Login
    """Only the fields that are not empty change. Changing the origin or password_host requires the
    password again."""
    logout: Logout
    """Only the fields that are not empty change."""
    network: Network
    """Allow or open replaces the allowed hosts. Deny entries are added to the existing entries."""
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
    writes: Writes
    """Each field that is given replaces the stored one, and an empty list clears its list."""


class ProfileOptions(TypedDict, total=False):
    check: Check
    cookies: Literal["guest", "sealed"]
    """Where HttpOnly cookies are stored: sealed keeps them in the gateway, outside the guest.
    Default: guest."""
    exclusive: bool
    """Only one sandbox runs at a time, and its login state is written back to the profile."""
    keep_machine: bool
    """Capture the machine that logged in. Its memory may hold the password."""
    locale: str
    """Such as de-DE. Default: en-US."""
    login: Login
    """How to log in. Required if the profile has login settings stored; an empty object erases
    them."""
    logout: Logout
    network: Network
    """The policy for the login and for every fork. With neither allow nor open, it allows only the
    hosts that the login and the start page have used."""
    order_requests: Literal["auto", "always", "never"]
    """With sealed cookies: whether to send the forks' requests one at a time. Default: auto, which
    does so once the site has been seen to rotate a cookie."""
    proxy: str | ProxySettings
    """An HTTP or SOCKS5 proxy: a URL such as http://user:password@proxy.example:3128, or its parts.
    `none` drops an inherited one. Its login is never returned."""
    reason: Required[str]
    """Why the login is kept."""
    refresh_seconds: int
    """Log in and rebuild this often. Default: only before a cookie expires."""
    start_url: str
    """The page that is open in a fork. Default: the check's URL, or the page where a form login
    ends."""
    template: str
    """Default: browser."""
    timezone: str
    """Such as Europe/Berlin. Default: UTC."""
    viewport: Viewport
    writes: Writes
    """Rules on the writes of every fork. They do not bind the login itself. A PUT without a default
    keeps what it leaves out."""


class PromoteOptions(TypedDict, total=False):
    cleanup_siblings: bool
    """Delete the siblings. Default: true."""
    tree_id: str
    """If given, it must match the sandbox's tree_id."""


class ProxySettings(TypedDict, total=False):
    password: str
    server: Required[str]
    username: str


class Quota(TypedDict, total=False):
    max_disk_mb: int
    """The limit on the sum of the tenant's sandboxes' disk_mb."""
    max_memory_mb: int
    """The limit on the sum of the tenant's sandboxes' memory_mb."""
    max_sandboxes: int
    max_storage_mb: int
    """The limit on the size of the tenant's snapshots and save points, plus its volumes'
    size_mb."""
    max_templates: int


class RegistryAuth(TypedDict, total=False):
    identity_token: str
    password: str
    username: str


class ResetOptions(TypedDict, total=False):
    before_host: str
    """Reset to the sandbox's newest snapshot whose lineage contacted neither this host nor a
    subdomain of it."""
    snapshot: str
    """A snapshot's id or name."""
    template: str
    """Reset to the current version of this template, as after a rebuild. Later resets also return
    to it."""


class RollbackOptions(TypedDict, total=False):
    generation: int
    """Default: the generation before the current one."""


class SecretOptions(TypedDict, total=False):
    any_header: bool
    """Any header may carry the secret, even a header that sites publish, such as User-Agent. It
    cannot be combined with headers. Default: unchanged, or false for a new secret."""
    headers: list[str]
    """The only headers that may carry the secret. An empty list means the headers that carry
    credentials, such as Authorization, Cookie and X-API-Key. Default: unchanged, or empty for a new
    secret."""
    hosts: list[str]
    """The hosts that may receive the secret, written as in a network's allow. Required for a new
    secret."""
    login: bool
    """A profile's login sandbox may be given the real value. Default: unchanged, or false for a new
    secret."""


class SnapshotChange(TypedDict, total=False):
    name: str
    reason: str
    ttl_seconds: int
    """Counted from now. 0 means never."""


class SnapshotOptions(TypedDict, total=False):
    name: str
    """A name that can be used wherever the snapshot's id can."""
    reason: str
    """Why the snapshot is kept."""
    ttl_seconds: int
    """Delete the snapshot after this long. Default: never."""


class TemplateOptions(TypedDict, total=False):
    base: str
    """A template to start from. Default: browser, unless there is an image."""
    browser: Literal["headless-shell", "full", "none"]
    """The resident browser. Default: the same as in the base."""
    cpu: int
    disk_mb: int
    env: Mapping[str, str]
    image: str
    """An OCI image to start from, by reference."""
    memory_mb: int
    network: Network
    """What the build may reach. Default: the public internet."""
    packages: list[str]
    """Packages to install with apt-get or apk."""
    registry_auth: RegistryAuth
    run: list[str]
    """Shell commands, run in order inside a sandbox."""


class TypeOptions(TypedDict, total=False):
    ref: str
    """The element's ref in an accessibility snapshot."""
    selector: str
    """A CSS selector. The call waits for a match."""
    submit: bool
    """Press Enter after typing."""
    tab: str
    """The tab's id. Default: the current tab."""
    timeout_seconds: int
    """Time that is spent waiting for a person's approval does not count. Default: 60."""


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
    """Why the volume is kept."""


class VolumeMount(TypedDict, total=False):
    mount_path: str
    """Default: /mnt/NAME. A volume at /home/browser holds the browser's profile, downloads and
    extensions."""
    name: Required[str]
    read_only: bool
    """A volume has one writer, or any number of readers."""


class VolumeOptions(TypedDict, total=False):
    reason: str
    """Why the volume is kept."""
    size_mb: int
    """From 16 to 65536. Default: 1024."""


class WriteRule(TypedDict, total=False):
    fields: Mapping[str, Any]
    """The value that each named field of the form or JSON body must have, or a list of the values
    that it may have. Dots name a field inside another, as in order.qty. The name * lists the only
    other fields that the body may have."""
    graphql: list[str] | str
    """The GraphQL operations that the rule is for, by their top-level fields, such as addToCart.
    The name query allows only queries."""
    max: int
    """How many requests the rule lets through in one sandbox. Default: no limit."""
    method: str
    """Such as POST. In a deny or ask rule, GET names a read that has effects, and * names reads and
    writes. Default: every write."""
    url: str
    """Such as https://shop.example/cart/*, where * stands for any text. A rule needs one, unless it
    has graphql or is a deny or ask rule with a method or fields."""


class Writes(TypedDict, total=False):
    allow: list[WriteRule]
    """Writes that are sent, unless ask or deny names them."""
    ask: list[WriteRule]
    """Requests that are held for a person, unless deny names them."""
    ask_seconds: int
    """How long a request is held before it is refused. Default: 300."""
    default: Literal["allow", "ask", "deny"]
    """The verdict for a write that no rule names. Default: deny if there is an allow list, and
    otherwise allow."""
    deny: list[WriteRule]
    """Requests that are refused."""
    none: bool
    """In a profile's PUT or PATCH: remove all of its rules, so that its writes are neither judged
    nor recorded."""
