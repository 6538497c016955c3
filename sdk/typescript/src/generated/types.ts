// Written by `npm run generate`, from /openapi.json. Do not edit.

export interface BucketUse {
  receivedBytes: number;
  /** Those that it has, awake or not. */
  sandboxes: number;
  /** Since it started. */
  sentBytes: number;
  /** Why uploads are failing. */
  trouble?: string | undefined;
  /** Snapshots and volumes that the bucket has yet to get. */
  uploads: number;
  volumes: number;
}

export interface Build {
  endedAt?: string | undefined;
  error?: string | undefined;
  id: string;
  /** The template's name. */
  name: string;
  startedAt: string;
  status: "queued" | "running" | "done" | "failed";
}

export interface BuildLine {
  line: string;
}

export interface Capabilities {
  /** A guest has a Linux kernel of its own, with modules, routing tables and drives. False on gVisor, which implements Linux's system calls. */
  linux: boolean;
  /** Guests are held to the server's disk and network rates. */
  rateLimits: boolean;
  /** The sandboxes of a template share the memory that they have not written. */
  sharedMemory: boolean;
  /** Saved memory can usually be restored by a later version of the driver's program. If not, an upgrade has saved sandboxes boot from their disks. */
  survivesUpgrades: boolean;
}

export interface Capacity {
  diskLeftMb: number;
  diskUsedMb: number;
  machines: number;
  memoryLeftMb: number;
  /** Kept for running machines to grow into. */
  memoryPromisedMb: number;
  memoryUsedMb: number;
  /** Machines that are ready in the pool. No other figure here counts them. */
  pooled: number;
  /** Starts that are waiting for room. */
  queued: number;
}

export interface Check {
  /** Landing on a URL that starts with this means logged out, as does a 401 or a 403. */
  loginUrl?: string | undefined;
  /** A fork may trust a check that is younger. Default: 30; 0 is never. */
  maxAgeSeconds?: number | undefined;
  /** Hand out logins that no check has judged. Their sandboxes' login is unchecked. */
  none?: boolean | undefined;
  /** A CSS selector that matches only when logged in. Default: what the page is seen to show only to the user. */
  selector?: string | undefined;
  /** The page to load. Default: start_url, or where the login ends. */
  url?: string | undefined;
}

export interface CheckPatch {
  loginUrl?: string | undefined;
  maxAgeSeconds?: number | undefined;
  none?: boolean | undefined;
  selector?: string | undefined;
  url?: string | undefined;
}

export interface ChooseFilesRequest {
  /** Absolute, or relative to /workspace. */
  paths: string[];
  /** From an accessibility snapshot. */
  ref?: string | undefined;
  /** CSS. The call waits for a match. */
  selector?: string | undefined;
  /** Default: the current one. */
  tab?: string | undefined;
  /** Default: 60. */
  timeoutSeconds?: number | undefined;
}

export interface ClickRequest {
  /** Answer a confirm with OK. Default: Cancel. */
  acceptDialogs?: boolean | undefined;
  /** From an accessibility snapshot. */
  ref?: string | undefined;
  /** CSS. The call waits for a match. */
  selector?: string | undefined;
  /** Default: the current one. */
  tab?: string | undefined;
  /** Default: 60. */
  timeoutSeconds?: number | undefined;
}

export interface Code {
  /** Spaces are dropped. */
  code: string;
}

export interface CodeRequest {
  /** When the login gives up. No two requests of a profile have the same. */
  expiresAt: string;
  /** The page's own words. */
  prompt?: string | undefined;
  /** The page that asks. */
  url: string;
}

export interface Command {
  /** Its first 1024 bytes. */
  cmd: string;
  exit?: Exit | undefined;
  id: string;
  startedAt: string;
  status: "running" | "exited";
}

export interface ConsoleLink {
  expiresAt: string;
  /** It works once. */
  signInUrl: string;
}

export interface CookieImport {
  /** What the file was taken for. */
  format: string;
  /** Cookies. */
  loaded: number;
  /** Origins with storage. */
  origins: number;
  skipped: SkippedCookie[];
}

export interface CreateRequest {
  /** Make a save point this often, and come back from the newest after a crash. Default: never. */
  autosaveSeconds?: number | undefined;
  /** With profile: trust no check from before this request, unless the profile has another max_age_seconds than the default. */
  checkLogin?: boolean | undefined;
  /** Variables for every command. Never returned. */
  env?: Record<string, string> | undefined;
  /** A snapshot's id or name. It wins over template, and brings its network policy, proxy and secrets, as a fork's parent does. */
  fromSnapshot?: string | undefined;
  /** Hibernate after this long unused. Default: never. */
  hibernateAfterSeconds?: number | undefined;
  /** The one of a fleet to run on. Default: the one that suits it best. */
  host?: string | undefined;
  /** Such as de-DE. Default: en-US. */
  locale?: string | undefined;
  /** Destroy after this long awake, whatever it is doing. Default: the greater of 3600 and the TTL; none if persistent. */
  maxLifetimeSeconds?: number | undefined;
  metadata?: Record<string, string> | undefined;
  network?: Network | undefined;
  /** The TTL does not apply. */
  persistent?: boolean | undefined;
  /** Fork this profile's login, checked. It wins over template, and its policy binds the sandbox. */
  profile?: string | undefined;
  /** An HTTP or SOCKS5 proxy: a URL such as http://user:password@proxy.example:3128, or its parts. `none` drops an inherited one. Its login is never returned. */
  proxy?: string | { password?: string | undefined; server: string; username?: string | undefined; } | undefined;
  /** Why it outlives a task. */
  reason?: string | undefined;
  /** Record its screen and what it does. */
  record?: boolean | undefined;
  /** Refuse anything weaker than this. */
  requireIsolation?: "kvm" | "gvisor" | undefined;
  /** Names of secrets. Each becomes a variable that holds a stand-in. Default: the snapshot's. */
  secrets?: string[] | undefined;
  /** What to restore. Default: browser. */
  template?: string | undefined;
  /** Such as Europe/Berlin. Default: UTC. */
  timezone?: string | undefined;
  /** Destroy after this long unused. It does not run while paused or hibernated. Default: 300. */
  ttlSeconds?: number | undefined;
  viewport?: Viewport | undefined;
  volumes?: VolumeMount[] | undefined;
}

export interface DeleteFileQuery {
  /** Absolute, or relative to /workspace. */
  path: string;
  /** Also remove a folder that is not empty. */
  recursive?: boolean | undefined;
}

export interface Directory {
  entries: FileInfo[];
  path: string;
}

export interface DownloadInfo {
  bytes: number;
  /** The browser's guid for it. */
  id: string;
  /** As the site suggests it, made safe as a file's name. */
  name: string;
  /** Where it is in the sandbox, once it is completed. */
  path?: string | undefined;
  state: "in_progress" | "completed" | "failed";
  url: string;
}

export interface Egress {
  allowed: boolean;
  bytesIn: number;
  bytesOut: number;
  host: string;
  /** 0 for a name lookup. */
  port: number;
  reason: string;
  /** For a host that an allow list lacks: the command that allows it. A page may have chosen the host. */
  remedy?: string | undefined;
  time: string;
}

export interface ErrorBody {
  /** With login_required: a stable name for why, as a profile's cause. */
  cause?: string | undefined;
  /** A stable name for the kind of failure. */
  code: string;
  /** The cause, and what to do. */
  error: string;
  /** With field_mismatch: what the field shows, unless it is a password field. */
  fieldValue?: string | undefined;
  /** With login_required: the route of a picture of the page at which it failed. */
  screenshot?: string | undefined;
}

export interface ExecRequest {
  /** One shell string, run as root. */
  cmd: string;
  /** Default: /workspace. */
  cwd?: string | undefined;
  /** Of stdin and the output. Only base64 carries bytes that are not UTF-8. */
  encoding?: "utf-8" | "base64" | undefined;
  env?: Record<string, string> | undefined;
  stdin?: string | undefined;
  /** Default: 300; none for a background command. */
  timeoutSeconds?: number | undefined;
}

export interface ExecResult {
  durationMs: number;
  /** 124 after a timeout; 128 plus the number after a signal. */
  exitCode: number;
  /** A page was sent to the profile's login page while it ran, so do not trust its work, whatever its exit code. */
  loggedOut?: boolean | undefined;
  /** With logged_out, for a caller that waited: the sandbox's login now. If it is valid or renewed, the command can be run again. */
  login?: "valid" | "renewed" | "unchecked" | "required" | undefined;
  stderr: string;
  stdout: string;
  timedOut: boolean;
  /** Some output was dropped. */
  truncated: boolean;
}

export interface Exit {
  durationMs: number;
  /** 124 after a timeout; 128 plus the number after a signal. */
  exitCode: number;
  /** A page was sent to the profile's login page while it ran, so do not trust its work, whatever its exit code. */
  loggedOut?: boolean | undefined;
  /** With logged_out, for a caller that waited: the sandbox's login now. If it is valid or renewed, the command can be run again. */
  login?: "valid" | "renewed" | "unchecked" | "required" | undefined;
  timedOut: boolean;
  /** Some output was dropped. */
  truncated: boolean;
}

export interface FileInfo {
  isDir: boolean;
  /** As ls prints it, such as -rw-r--r--. */
  mode: string;
  /** Seconds since 1970. */
  mtime: number;
  name: string;
  size: number;
  /** Where a symbolic link points. */
  target?: string | undefined;
}

export interface Fork {
  at: string;
  /** The fork's id, alone. */
  children: string[];
  parentId: string;
  sandbox: SandboxInfo;
  snapshotId: string;
}

export interface ForkError {
  code: string;
  err: string;
  index: number;
}

export interface ForkRequest {
  autosaveSeconds?: number | undefined;
  /** Added to the parent's, for new commands. */
  env?: Record<string, string> | undefined;
  hibernateAfterSeconds?: number | undefined;
  /** The one of a fleet to run on. Default: its parent's, while that has room. */
  host?: string | undefined;
  maxLifetimeSeconds?: number | undefined;
  /** Added to the parent's. */
  metadata?: Record<string, string> | undefined;
  /** Changes what it names of the parent's. Deny entries are added, and the rate can only be lowered. */
  network?: Network | undefined;
  persistent?: boolean | undefined;
  /** An HTTP or SOCKS5 proxy: a URL such as http://user:password@proxy.example:3128, or its parts. `none` drops an inherited one. Its login is never returned. */
  proxy?: string | { password?: string | undefined; server: string; username?: string | undefined; } | undefined;
  reason?: string | undefined;
  /** Record its screen and what it does. */
  record?: boolean | undefined;
  /** Replaces the parent's. */
  secrets?: string[] | undefined;
  ttlSeconds?: number | undefined;
}

export interface ForkTree {
  at: string;
  children: SandboxInfo[];
  /** The forks that did not start. */
  errors?: ForkError[] | undefined;
  parentId: string;
  snapshotId: string;
  treeId: string;
}

export interface ForkTreeRequest {
  autosaveSeconds?: number | undefined;
  count: number;
  /** Added to the parent's, for new commands. */
  env?: Record<string, string> | undefined;
  hibernateAfterSeconds?: number | undefined;
  /** The one of a fleet to run on. Default: its parent's, while that has room. */
  host?: string | undefined;
  maxLifetimeSeconds?: number | undefined;
  /** Added to the parent's. */
  metadata?: Record<string, string> | undefined;
  /** Changes what it names of the parent's. Deny entries are added, and the rate can only be lowered. */
  network?: Network | undefined;
  persistent?: boolean | undefined;
  /** An HTTP or SOCKS5 proxy: a URL such as http://user:password@proxy.example:3128, or its parts. `none` drops an inherited one. Its login is never returned. */
  proxy?: string | { password?: string | undefined; server: string; username?: string | undefined; } | undefined;
  reason?: string | undefined;
  /** Record its screen and what it does. */
  record?: boolean | undefined;
  /** Replaces the parent's. */
  secrets?: string[] | undefined;
  ttlSeconds?: number | undefined;
}

export interface Generation {
  createdAt: string;
  /** Its latest check found it logged out. */
  dead: boolean;
  number: number;
  sizeBytes: number;
  source: "login" | "import" | "interactive" | "rebuild";
}

export interface GetAccessibilityQuery {
  tab?: string | undefined;
  /** Only the first element that matches this CSS. */
  selector?: string | undefined;
}

export interface GetInteractiveLoginQuery {
  /** First wait up to 25 seconds for its end. */
  wait?: boolean | undefined;
}

export interface GetMarkdownQuery {
  tab?: string | undefined;
  /** Only the first element that matches this CSS. */
  selector?: string | undefined;
}

export interface GetPDFQuery {
  tab?: string | undefined;
  /** Default: a4. */
  paper?: "a4" | "letter" | undefined;
  landscape?: boolean | undefined;
}

export interface GetScreenshotQuery {
  tab?: string | undefined;
  fullPage?: boolean | undefined;
  /** Only the first element that matches this CSS. */
  selector?: string | undefined;
  /** Default: png. */
  format?: "png" | "jpeg" | undefined;
}

export interface HibernateRequest {
  /** Why it outlives a task. It replaces the sandbox's reason. */
  reason?: string | undefined;
}

export interface Host {
  capabilities: Capabilities;
  driver: string;
  isolation: "kvm" | "gvisor" | "emulated";
  /** Why nothing stronger works here. */
  isolationNote?: string | undefined;
  /** The host's kernel release. */
  kernel: string;
  name: string;
  setup?: Setup | undefined;
  storage?: HostStorage | undefined;
  version: string;
}

export interface HostLoad {
  /** The tenant's sandboxes that have a machine. */
  awake: number;
  bucket?: BucketUse | undefined;
  capabilities: Capabilities;
  capacity?: Capacity | undefined;
  driver: string;
  hibernated: number;
  isolation: "kvm" | "gvisor" | "emulated";
  /** Why nothing stronger works here. */
  isolationNote?: string | undefined;
  /** The host's kernel release. */
  kernel: string;
  memoryUsedMb: number;
  name: string;
  quota: Quota;
  setup?: Setup | undefined;
  /** The tenant's among the host's latest 500 since the server started, oldest first. */
  starts: Start[];
  /** Of the last two, only what they last reported is known. */
  status: "up" | "draining" | "unreachable" | "lost";
  storage?: HostStorage | undefined;
  version: string;
}

export interface HostStorage {
  dataDir: string;
  /** False in memory, in a temporary folder, or on a container's own layer. */
  durable: boolean;
  fileSystem: string;
  freeMb: number;
}

export interface ImportCookiesQuery {
  /** For cookies that have no domain, as in a pasted header. */
  url?: string | undefined;
}

export interface ImportProfileCookiesQuery {
  /** For cookies that have no domain, as in a pasted header. */
  url?: string | undefined;
}

export interface InteractiveLogin {
  expiresAt: string;
  /** The one that it has made. */
  generation?: number | undefined;
  id: string;
  /** The page on which the person logs in. It carries a token that is good for this login alone. */
  liveUrl: string;
  /** Why it has failed, or why its latest check has. */
  message?: string | undefined;
  profile: string;
  /** The last two are final. */
  status: "waiting" | "checking" | "done" | "failed";
}

export interface InteractiveLoginRequest {
  /** The person means to enrol a passkey, so the login does not end by itself before they have. */
  passkey?: boolean | undefined;
  /** How long the person has. Default: 900. */
  timeoutSeconds?: number | undefined;
  /** The page to begin at. Default: the profile's form, or else its start page. */
  url?: string | undefined;
}

export interface Key {
  admin: boolean;
  createdAt: string;
  id: string;
  /** Returned once, when the key is made. */
  key?: string | undefined;
  label: string;
  tenant: string;
}

export interface KeyRequest {
  /** May manage keys and quotas, and read metrics. */
  admin?: boolean | undefined;
  label?: string | undefined;
  /** Made if it is new. Default: the caller's. */
  tenant?: string | undefined;
}

export interface Learnt {
  /** The page that the check loads. */
  checkUrl?: string | undefined;
  /** How that page differs for the user and for a stranger, a sentence for each way. */
  evidence: string[];
  /** The gateway adds the user and the password to each request. */
  httpBasic?: boolean | undefined;
  /** The hosts of the site's single sign-on. A check that ends on one never passes. */
  loginHosts: string[];
  /** Where the site sends a stranger. */
  loginUrl?: string | undefined;
  /** The only host that is given the password. */
  passwordHost?: string | undefined;
  /** The page that is open in a fork. */
  startUrl?: string | undefined;
}

export interface Lifecycle {
  /** 0 means never. */
  autosaveSeconds: number;
  /** 0 means never. */
  hibernateAfterSeconds: number;
  idleSeconds: number;
  /** 0 means none. */
  maxLifetimeSeconds: number;
  persistent: boolean;
  ttlSeconds: number;
}

export interface LifecycleChange {
  /** 0 means never. */
  autosaveSeconds?: number | undefined;
  /** 0 means never. */
  hibernateAfterSeconds?: number | undefined;
  /** 0 restores the default. */
  maxLifetimeSeconds?: number | undefined;
  persistent?: boolean | undefined;
  reason?: string | undefined;
  /** 0 restores the default. */
  ttlSeconds?: number | undefined;
}

export interface ListDirQuery {
  /** Absolute, or relative to /workspace. */
  path: string;
}

export interface ListEventsQuery {
  follow?: boolean | undefined;
}

export interface ListRecordingsQuery {
  sandboxId?: string | undefined;
}

export interface ListSandboxesQuery {
  /** Return at most so many. Default: all. */
  limit?: number | undefined;
  /** Begin after the one with this id, the last of the page before. */
  after?: string | undefined;
}

export interface ListSnapshotsQuery {
  /** Only those that were taken of this sandbox. */
  sandboxId?: string | undefined;
  /** Only those whose lineage contacted neither this host nor one under it. */
  beforeHost?: string | undefined;
}

export interface LiveLink {
  expiresAt: string;
  /** It carries a token that is good for this sandbox alone. */
  liveUrl: string;
}

export interface LiveLinkRequest {
  /** Default: 3600. */
  expiresSeconds?: number | undefined;
  /** Its holder can watch, and not take over. */
  viewOnly?: boolean | undefined;
}

export interface Login {
  cmd?: string | undefined;
  codeSelector?: string | undefined;
  /** Variables that are no secret. Never returned. */
  env?: Record<string, string> | undefined;
  /** Text by path, which starts from /workspace. Never returned. */
  files?: Record<string, string> | undefined;
  /** With password: hosts that the form needs beside its own, the start page's and those in network.allow. */
  hosts?: string[] | undefined;
  /** In place of password: the site asks only for a code, or a passkey. */
  noPassword?: boolean | undefined;
  /** Never returned. */
  password?: string | undefined;
  /** The only host that may be given the password. Default: the first that was. */
  passwordHost?: string | undefined;
  /** In place of password: a secret stored with login. */
  passwordSecret?: string | undefined;
  passwordSelector?: string | undefined;
  /** For a script: secrets stored with login, whose real values become its variables. It can reach only their hosts. */
  secrets?: string[] | undefined;
  submitSelector?: string | undefined;
  /** Default: 300. */
  timeoutSeconds?: number | undefined;
  /** In place of totp_seed: a secret stored with login. */
  totpSecret?: string | undefined;
  /** In base32, or an otpauth:// URI. Never returned. */
  totpSeed?: string | undefined;
  /** The page with the login form, or one that leads to it, or one that asks for HTTP Basic. */
  url?: string | undefined;
  user?: string | undefined;
  /** For a field that is not found by itself, as are the next three. */
  userSelector?: string | undefined;
}

export interface LoginCheck {
  /** It has lost its login since it started, or since the last such check, so do not trust its work. */
  loggedOut: boolean;
  /** Its login now. A sandbox with no profile has none. */
  login?: "valid" | "renewed" | "unchecked" | "required" | undefined;
}

export interface LoginProfileQuery {
  /** Even after a run of failed logins, which may lock the account. */
  force?: boolean | undefined;
}

export interface Logout {
  cmd?: string | undefined;
  /** Variables that are no secret. Never returned. */
  env?: Record<string, string> | undefined;
  /** Text by path, which starts from /workspace. Never returned. */
  files?: Record<string, string> | undefined;
  /** What to click on that page. */
  selector?: string | undefined;
  url?: string | undefined;
}

export interface MakeDirQuery {
  /** Absolute, or relative to /workspace. */
  path: string;
}

export interface Moment {
  /** An event's type. */
  event?: string | undefined;
  exitCode?: number | undefined;
  /** Names a frame's picture. */
  frame?: number | undefined;
  /** The command, the error, the file's name, the host with the reason, or the event's reason. */
  text?: string | undefined;
  time: string;
  /** frame, navigation, command, exit, console_error, download, blocked or event. */
  type: string;
  /** Without its query. */
  url?: string | undefined;
}

export interface NavigateRequest {
  newTab?: boolean | undefined;
  /** Default: the current one. */
  tab?: string | undefined;
  /** Default: 60. */
  timeoutSeconds?: number | undefined;
  /** http or https, which is the default. */
  url: string;
}

export interface Network {
  /** Hosts such as shop.example, *.cdn.example or api.example:8443. Without a port: 80 and 443. Empty: nothing. Absent: as before; for a new profile or a sandbox that is given cookies, the login's own hosts; or else the public internet. */
  allow?: string[] | undefined;
  /** Hosts to add to the allow list that there is, or that Cubby learns. */
  allowAlso?: string[] | undefined;
  /** Hosts refused even where allow matches. */
  deny?: string[] | undefined;
  /** In a reply: Cubby chose the allow list, from the hosts of the login. In a profile's PUT or PATCH, with no allow: go back to that. */
  learnt?: boolean | undefined;
  /** KiB in each direction. Default: the server's limit. */
  maxKbPerSecond?: number | undefined;
  /** Reach the public internet. A login does so only with this. */
  open?: boolean | undefined;
  /** What allow would refuse goes through, and is marked in the egress log. Deny still holds. */
  reportOnly?: boolean | undefined;
}

export interface OpenTerminalQuery {
  rows?: number | undefined;
  cols?: number | undefined;
  term?: string | undefined;
  /** Default: a login shell. */
  cmd?: string | undefined;
}

export interface PageState {
  /** What the dialogs that the call met have said. */
  dialogs?: string[] | undefined;
  /** The ids of the downloads that the call began. */
  downloads?: string[] | undefined;
  /** After type: what the field shows, if the page has reformatted the text. */
  fieldValue?: string | undefined;
  /** It is the login page of the sandbox's profile, so do not trust the work since the last call. */
  loggedOut?: boolean | undefined;
  /** The HTTP status, if the call loaded a document. */
  status?: number | undefined;
  tab: string;
  title: string;
  url: string;
}

export interface PageText {
  /** What the dialogs that the call met have said. */
  dialogs?: string[] | undefined;
  /** The ids of the downloads that the call began. */
  downloads?: string[] | undefined;
  /** After type: what the field shows, if the page has reformatted the text. */
  fieldValue?: string | undefined;
  /** It is the login page of the sandbox's profile, so do not trust the work since the last call. */
  loggedOut?: boolean | undefined;
  /** The HTTP status, if the call loaded a document. */
  status?: number | undefined;
  tab: string;
  text: string;
  title: string;
  truncated: boolean;
  url: string;
}

export interface Passkey {
  /** Its relying party. */
  site: string;
}

export interface Persisted {
  createdAt: string;
  kind: "sandbox" | "snapshot" | "volume" | "template" | "secret" | "profile" | "recording";
  lastUsedAt: string;
  name: string;
  reason: string;
  /** The command that clears it. */
  reset: string;
  /** For a sandbox, its save points. */
  sizeBytes: number;
}

export interface Port {
  listening: boolean;
  port: number;
  /** Reaches it by HTTP or WebSocket. It carries a token that is good for this port alone. */
  proxyUrl: string;
}

export interface PressRequest {
  /** Such as Enter, PageDown, a or Control+a. */
  key: string;
  /** Default: the current one. */
  tab?: string | undefined;
  /** Default: 60. */
  timeoutSeconds?: number | undefined;
}

export interface Profile {
  /** A stable name for the kind of that failure: logged_out, wrong_credentials, site_unavailable, host_blocked, step_not_understood, code_not_given, password_host_changed, no_check, script_failed or interrupted. */
  cause?: string | undefined;
  check?: Check | undefined;
  /** When the one in service last passed its check. */
  checkedAt?: string | undefined;
  /** Set while a login waits for a one-time code. */
  codeRequest?: CodeRequest | undefined;
  /** Sealed keeps HttpOnly cookies in the gateway. Default: guest. */
  cookies?: "guest" | "sealed" | undefined;
  createdAt: string;
  /** One sandbox runs at a time, and its login state is written back. */
  exclusive?: boolean | undefined;
  failedLogins: number;
  /** Why the latest login or check failed. A profile that is ready still serves its older login. */
  failure?: string | undefined;
  /** The one in service, or 0. */
  generation: number;
  /** Oldest first. */
  generations: Generation[];
  /** Capture the machine that logged in. Its memory may hold the password. */
  keepMachine?: boolean | undefined;
  lastUsedAt?: string | undefined;
  /** What its logins have shown of the site. */
  learnt?: Learnt | undefined;
  /** Such as de-DE. Default: en-US. */
  locale?: string | undefined;
  loginMethod: "script" | "form" | "cookies";
  name: string;
  /** Binds the login and every fork. With neither allow nor open: only the hosts that its login and its start page have used. */
  network?: Network | undefined;
  /** With sealed cookies: send the forks' requests one at a time. Default: auto, once the site has been seen to rotate a cookie. */
  orderRequests?: "auto" | "always" | "never" | undefined;
  /** Enrolled during logins by hand. Their keys are never returned. */
  passkeys: Passkey[];
  /** Without its login. */
  proxy?: string | undefined;
  /** Why the login is kept. */
  reason: string;
  refreshAt?: string | undefined;
  /** Log in and rebuild this often. Default: only ahead of a cookie's expiry. */
  refreshSeconds?: number | undefined;
  /** It does not log in by itself before this. */
  retryAt?: string | undefined;
  /** The route of a picture of that failure. */
  screenshot?: string | undefined;
  /** The hosts that it is known to use, without ports. One may start with *. */
  sites: string[];
  /** The page that is open in a fork. Default: the check's, or where a form login ends. */
  startUrl?: string | undefined;
  status: "new" | "ready" | "login_required" | "revoked";
  /** Default: browser. */
  template?: string | undefined;
  /** Such as Europe/Berlin. Default: UTC. */
  timezone?: string | undefined;
  /** Of a form login. */
  user?: string | undefined;
  viewport?: Viewport | undefined;
  /** What Cubby cannot notice for this profile, and what to set so that it can. */
  warning?: string | undefined;
}

export interface ProfileOutcome {
  /** A stable name for the kind of that failure: logged_out, wrong_credentials, site_unavailable, host_blocked, step_not_understood, code_not_given, password_host_changed, no_check, script_failed or interrupted. */
  cause?: string | undefined;
  check?: Check | undefined;
  /** When the one in service last passed its check. */
  checkedAt?: string | undefined;
  /** Set while a login waits for a one-time code. */
  codeRequest?: CodeRequest | undefined;
  /** Sealed keeps HttpOnly cookies in the gateway. Default: guest. */
  cookies?: "guest" | "sealed" | undefined;
  createdAt: string;
  /** One sandbox runs at a time, and its login state is written back. */
  exclusive?: boolean | undefined;
  failedLogins: number;
  /** Why the latest login or check failed. A profile that is ready still serves its older login. */
  failure?: string | undefined;
  /** The one in service, or 0. */
  generation: number;
  /** Oldest first. */
  generations: Generation[];
  /** Capture the machine that logged in. Its memory may hold the password. */
  keepMachine?: boolean | undefined;
  lastUsedAt?: string | undefined;
  /** What its logins have shown of the site. */
  learnt?: Learnt | undefined;
  /** Such as de-DE. Default: en-US. */
  locale?: string | undefined;
  /** After a login or a check. */
  login?: "valid" | "renewed" | "unchecked" | undefined;
  loginMethod: "script" | "form" | "cookies";
  /** After a revoke: the site may still honour the session, for this reason. */
  logoutError?: string | undefined;
  name: string;
  /** Binds the login and every fork. With neither allow nor open: only the hosts that its login and its start page have used. */
  network?: Network | undefined;
  /** With sealed cookies: send the forks' requests one at a time. Default: auto, once the site has been seen to rotate a cookie. */
  orderRequests?: "auto" | "always" | "never" | undefined;
  /** Enrolled during logins by hand. Their keys are never returned. */
  passkeys: Passkey[];
  /** Without its login. */
  proxy?: string | undefined;
  /** Why the login is kept. */
  reason: string;
  refreshAt?: string | undefined;
  /** Log in and rebuild this often. Default: only ahead of a cookie's expiry. */
  refreshSeconds?: number | undefined;
  /** It does not log in by itself before this. */
  retryAt?: string | undefined;
  /** The route of a picture of that failure. */
  screenshot?: string | undefined;
  /** The hosts that it is known to use, without ports. One may start with *. */
  sites: string[];
  /** The page that is open in a fork. Default: the check's, or where a form login ends. */
  startUrl?: string | undefined;
  status: "new" | "ready" | "login_required" | "revoked";
  /** Default: browser. */
  template?: string | undefined;
  /** Such as Europe/Berlin. Default: UTC. */
  timezone?: string | undefined;
  /** Of a form login. */
  user?: string | undefined;
  viewport?: Viewport | undefined;
  /** What Cubby cannot notice for this profile, and what to set so that it can. */
  warning?: string | undefined;
}

export interface ProfilePatch {
  check?: CheckPatch | undefined;
  cookies?: "guest" | "sealed" | undefined;
  exclusive?: boolean | undefined;
  keepMachine?: boolean | undefined;
  /** Such as de-DE. Default: en-US. */
  locale?: string | undefined;
  /** Its fields that are not empty. Another origin or password_host needs the password again. */
  login?: Login | undefined;
  /** Its fields that are not empty. */
  logout?: Logout | undefined;
  /** Allow or open replaces the reach. Deny entries are added. */
  network?: Network | undefined;
  orderRequests?: "auto" | "always" | "never" | undefined;
  /** An HTTP or SOCKS5 proxy: a URL such as http://user:password@proxy.example:3128, or its parts. `none` drops an inherited one. Its login is never returned. */
  proxy?: string | { password?: string | undefined; server: string; username?: string | undefined; } | undefined;
  reason?: string | undefined;
  refreshSeconds?: number | undefined;
  startUrl?: string | undefined;
  template?: string | undefined;
  /** Such as Europe/Berlin. Default: UTC. */
  timezone?: string | undefined;
  viewport?: Viewport | undefined;
}

export interface ProfileRequest {
  check?: Check | undefined;
  /** Sealed keeps HttpOnly cookies in the gateway. Default: guest. */
  cookies?: "guest" | "sealed" | undefined;
  /** One sandbox runs at a time, and its login state is written back. */
  exclusive?: boolean | undefined;
  /** Capture the machine that logged in. Its memory may hold the password. */
  keepMachine?: boolean | undefined;
  /** Such as de-DE. Default: en-US. */
  locale?: string | undefined;
  /** Required if the profile has one stored. An empty one erases that. */
  login?: Login | undefined;
  logout?: Logout | undefined;
  /** Binds the login and every fork. With neither allow nor open: only the hosts that its login and its start page have used. */
  network?: Network | undefined;
  /** With sealed cookies: send the forks' requests one at a time. Default: auto, once the site has been seen to rotate a cookie. */
  orderRequests?: "auto" | "always" | "never" | undefined;
  /** An HTTP or SOCKS5 proxy: a URL such as http://user:password@proxy.example:3128, or its parts. `none` drops an inherited one. Its login is never returned. */
  proxy?: string | { password?: string | undefined; server: string; username?: string | undefined; } | undefined;
  /** Why the login is kept. */
  reason: string;
  /** Log in and rebuild this often. Default: only ahead of a cookie's expiry. */
  refreshSeconds?: number | undefined;
  /** The page that is open in a fork. Default: the check's, or where a form login ends. */
  startUrl?: string | undefined;
  /** Default: browser. */
  template?: string | undefined;
  /** Such as Europe/Berlin. Default: UTC. */
  timezone?: string | undefined;
  viewport?: Viewport | undefined;
}

export interface PromoteRequest {
  /** Default: true. */
  cleanupSiblings?: boolean | undefined;
  /** If given, it must be the sandbox's. */
  treeId?: string | undefined;
}

export interface Promotion {
  deleted: string[];
  /** Why a sibling could not be deleted, by id. */
  failures?: Record<string, string> | undefined;
  treeId: string;
  winner: string;
}

export interface Quota {
  /** The sum of its sandboxes' disk_mb. */
  maxDiskMb?: number | undefined;
  /** The sum of its sandboxes' memory_mb. */
  maxMemoryMb?: number | undefined;
  maxSandboxes?: number | undefined;
  /** What its snapshots and save points take, plus its volumes' size_mb. */
  maxStorageMb?: number | undefined;
  maxTemplates?: number | undefined;
}

export interface ReadBuildLogQuery {
  /** Wait for the build to end. */
  follow?: boolean | undefined;
}

export interface ReadFileQuery {
  /** Absolute, or relative to /workspace. */
  path: string;
}

export interface ReadOutputQuery {
  /** From an earlier chunk. */
  offset?: number | undefined;
  /** Wait for the command to end. */
  follow?: boolean | undefined;
  encoding?: "utf-8" | "base64" | undefined;
}

export interface Recording {
  /** Absent while it is being made. */
  endedAt?: string | undefined;
  expiresAt?: string | undefined;
  id: string;
  profile?: string | undefined;
  sandboxId: string;
  sizeBytes: number;
  startedAt: string;
  template: string;
  /** A limit has kept something out of it. */
  truncated: boolean;
}

export interface RegistryAuth {
  identityToken?: string | undefined;
  password?: string | undefined;
  username?: string | undefined;
}

export interface ResetRequest {
  /** Its newest snapshot whose lineage contacted neither this host nor one under it. */
  beforeHost?: string | undefined;
  /** A snapshot's id or name. */
  snapshot?: string | undefined;
  /** This template as it is now, as after a rebuild. Later resets go there too. */
  template?: string | undefined;
}

export interface RollbackRequest {
  /** Default: the one before the current. */
  generation?: number | undefined;
}

export interface SandboxEvent {
  /** For recovered: how much of its life was lost, at most. */
  lostSeconds?: number | undefined;
  reason: string;
  /** The snapshot or save point that it is about. */
  snapshotId?: string | undefined;
  time: string;
  /** created, adopted, paused, resumed, hibernated, woken, snapshotted, forked, reset, network_changed, logged_out, logout_reported, login_renewed, login_required, login_unchecked, taken_over, handed_back, crashed, recovered, damaged, save_failed, hook_failed, deleted, expired, evicted or failed. */
  type: string;
}

export interface SandboxInfo {
  /** 0 means never. */
  autosaveSeconds: number;
  /** How it last started. Cold means that its memory could not be restored. */
  bootMode: "cold" | "restore" | "pool";
  bootMs: number;
  /** A WebSocket to its resident browser. It carries a token that is good for this sandbox alone. */
  cdpUrl?: string | undefined;
  cpu: number;
  createdAt: string;
  diskMb: number;
  driver: string;
  /** The time of its newest save point that is in the bucket, and would outlast its host. */
  durableAt?: string | undefined;
  /** Why it failed. */
  failure?: string | undefined;
  /** What it was created from, unless that was its template. */
  fromSnapshot?: string | undefined;
  /** 0 means never. */
  hibernateAfterSeconds: number;
  /** In a fleet, empty while it sleeps in the bucket alone. */
  host: string;
  id: string;
  isolation: "kvm" | "gvisor" | "emulated";
  /** A page on which a person can watch its browsers, and take over. It carries a token that is good for this sandbox alone, for at least an hour. */
  liveUrl: string;
  /** Such as de-DE. Default: en-US. */
  locale?: string | undefined;
  /** What the latest look at that login found. */
  login?: "valid" | "renewed" | "unchecked" | "required" | undefined;
  /** 0 means none. */
  maxLifetimeSeconds: number;
  memoryMb: number;
  /** What it holds on the host and does not share, as last measured. */
  memoryUsedMb: number;
  metadata: Record<string, string>;
  network: Network;
  persistent: boolean;
  /** The profile whose login it holds. */
  profile?: string | undefined;
  /** Without its login. */
  proxy?: string | undefined;
  reason?: string | undefined;
  /** The recording that is being made of it. */
  recordingId?: string | undefined;
  /** The time of its newest save point. */
  savedAt?: string | undefined;
  secrets: string[];
  status: "creating" | "running" | "paused" | "hibernated" | "stopping" | "failed";
  /** A person has its browser. */
  takenOver?: boolean | undefined;
  template: string;
  /** Such as Europe/Berlin. Default: UTC. */
  timezone?: string | undefined;
  /** Shared with the siblings that promote would drop. */
  treeId?: string | undefined;
  ttlSeconds: number;
  viewport?: Viewport | undefined;
  volumes: VolumeMount[];
}

export interface Secret {
  anyHeader: boolean;
  createdAt: string;
  /** The only headers that may carry it. Empty: those that carry credentials, unless any_header is set. */
  headers: string[];
  hosts: string[];
  login: boolean;
  name: string;
  updatedAt: string;
}

export interface SecretRequest {
  /** Any header may carry it, even one that sites publish, such as User-Agent. Not with headers. Default: as before, or false. */
  anyHeader?: boolean | undefined;
  /** The only headers that may carry it. Empty: those that carry credentials, such as Authorization, Cookie and X-API-Key. Default: as before, or empty. */
  headers?: string[] | undefined;
  /** Who may have it, written as in a network's allow. A new secret needs them. */
  hosts?: string[] | undefined;
  /** A profile's login sandbox may be given the value itself. Default: as before, or false. */
  login?: boolean | undefined;
  /** Never returned. */
  value: string;
}

export interface Setup {
  cgroupV2: boolean;
  /** Control groups are mounted with that option, which makes joining one quick. */
  favordynmods: boolean;
  /** The kernel merges pages that are alike. */
  ksm: boolean;
  /** KVM allows nested virtualisation. */
  nested: boolean;
  smt: boolean;
  /** Where memory can be swapped to a disk. */
  swap?: string[] | undefined;
  /** The version of the driver's program. */
  vmm: string;
  /** The processor's flaws that the kernel reports as not mitigated. */
  vulnerable?: string[] | undefined;
  /** A line for each cause, with a semicolon and its remedy. */
  whyNotFirecracker?: string | undefined;
}

export interface SkippedCookie {
  domain?: string | undefined;
  name: string;
  reason: string;
}

export interface Snapshot {
  /** SHA-256 of its layer's index, which authenticates every page. */
  checksum: string;
  cpuModel: string;
  createdAt: string;
  driver: string;
  /** The bucket has all that it needs. */
  durable: boolean;
  expiresAt?: string | undefined;
  /** All that its lineage connected to, in order of first contact. A * stands for others that were not recorded. */
  hosts: string[];
  id: string;
  /** A manual one is kept until it is deleted; a fork's, while a fork of it lives; a save point, for a while by its sandbox. */
  kind: "manual" | "fork" | "save_point";
  lastUsedAt: string;
  layers: number;
  name?: string | undefined;
  /** The snapshot before it in its lineage, which may be gone. */
  parentId?: string | undefined;
  /** How long the sandbox stood still for it. */
  pauseMs: number;
  reason?: string | undefined;
  sandboxId: string;
  /** Its own layer, as stored. */
  sizeBytes: number;
  template: string;
  /** All the layers that it needs, some of which others share. */
  totalBytes: number;
  vmmVersion: string;
  volumes: VolumeMount[];
}

export interface SnapshotChange {
  name?: string | undefined;
  reason?: string | undefined;
  /** Counted from now. 0 means never. */
  ttlSeconds?: number | undefined;
}

export interface SnapshotRequest {
  /** Usable wherever its id is. */
  name?: string | undefined;
  /** Why it is kept. */
  reason?: string | undefined;
  /** Delete it after this long. Default: never. */
  ttlSeconds?: number | undefined;
}

export interface Start {
  ms: number;
  /** create, fork, wake, reset or recover. */
  occasion: string;
  time: string;
}

export interface StatFileQuery {
  /** Absolute, or relative to /workspace. */
  path: string;
}

export interface Status {
  status: "ok";
}

export interface StreamChunk {
  chunk: string;
  /** Pass it as offset to resume after this chunk. */
  offset: number;
}

export interface StreamStart {
  /** The command's id. */
  id: string;
}

export interface Tab {
  /** Calls that name no tab go to this one. */
  current: boolean;
  id: string;
  title: string;
  url: string;
}

export interface Template {
  /** The template or image that it was built from. */
  base?: string | undefined;
  /** The resident browser. */
  browser: "headless-shell" | "full" | "none";
  cpu: number;
  diskMb: number;
  /** Built in, and shared by all tenants. */
  isGlobal: boolean;
  memoryMb: number;
  name: string;
  /** Disk used by its root image and snapshot. */
  sizeBytes: number;
  status: "ready" | "building" | "not_built";
}

export interface TemplateSpec {
  /** A template to start from. Default: browser, unless there is an image. */
  base?: string | undefined;
  /** The resident browser. Default: the base's. */
  browser?: "headless-shell" | "full" | "none" | undefined;
  cpu?: number | undefined;
  diskMb?: number | undefined;
  env?: Record<string, string> | undefined;
  /** An OCI image to start from, by reference. */
  image?: string | undefined;
  memoryMb?: number | undefined;
  name: string;
  /** What the set-up may reach. Default: the public internet. */
  network?: Network | undefined;
  /** Installed with apt-get, or apk. */
  packages?: string[] | undefined;
  registryAuth?: RegistryAuth | undefined;
  /** Shell commands, run in order inside a sandbox. */
  run?: string[] | undefined;
}

export interface Tenant {
  /** The sum of its sandboxes' disk_mb. */
  maxDiskMb?: number | undefined;
  /** The sum of its sandboxes' memory_mb. */
  maxMemoryMb?: number | undefined;
  maxSandboxes?: number | undefined;
  /** What its snapshots and save points take, plus its volumes' size_mb. */
  maxStorageMb?: number | undefined;
  maxTemplates?: number | undefined;
  name: string;
  /** It binds all of the tenant's sandboxes and builds. */
  network: Network;
}

export interface TerminalMessage {
  error?: ErrorBody | undefined;
  exit?: Exit | undefined;
  resize?: TerminalSize | undefined;
}

export interface TerminalSize {
  cols: number;
  rows: number;
}

export interface TypeRequest {
  /** From an accessibility snapshot. */
  ref?: string | undefined;
  /** CSS. The call waits for a match. */
  selector?: string | undefined;
  /** Then press Enter. */
  submit?: boolean | undefined;
  /** Default: the current one. */
  tab?: string | undefined;
  text: string;
  /** Default: 60. */
  timeoutSeconds?: number | undefined;
}

export interface Viewport {
  height: number;
  width: number;
}

export interface Volume {
  /** The sandboxes that hold it, hibernated ones too. */
  attachedTo: string[];
  createdAt: string;
  /** The fork that it was cloned for, and ends with. */
  deletedWith?: string | undefined;
  lastUsedAt: string;
  name: string;
  reason?: string | undefined;
  /** What it takes on the host. */
  sizeBytes: number;
  sizeMb: number;
}

export interface VolumeChange {
  /** Lets a fork's clone outlive the fork. */
  keep?: boolean | undefined;
  reason?: string | undefined;
  /** A volume can only grow. */
  sizeMb?: number | undefined;
}

export interface VolumeCloneRequest {
  name: string;
  /** Why it is kept. */
  reason?: string | undefined;
}

export interface VolumeMount {
  /** Default: /mnt/NAME. At /home/browser it holds the browser's profile, downloads and extensions. */
  mountPath?: string | undefined;
  name: string;
  /** A volume has one writer, or any number of readers. */
  readOnly?: boolean | undefined;
}

export interface VolumeRequest {
  name: string;
  /** Why it is kept. */
  reason?: string | undefined;
  /** From 16 to 65536. Default: 1024. */
  sizeMb?: number | undefined;
}

export interface WakeQuery {
  /** Do not check its profile's login, as to get at its files when that cannot be renewed. */
  skipLogin?: boolean | undefined;
  /** The one of a fleet to wake it on. One that is awake stays where it is. */
  host?: string | undefined;
}

export interface Webhook {
  attemptedAt?: string | undefined;
  /** Why the latest attempt failed, if it did. */
  failure?: string | undefined;
  origin: string;
  /** Returned once, when the server has made it. */
  secret?: string | undefined;
  updatedAt: string;
}

export interface WebhookRequest {
  /** whsec_ and then base64. Default: the one that it has, or else a new one. */
  secret?: string | undefined;
  /** Only its origin is ever returned. */
  url: string;
}

export interface WriteFileQuery {
  /** Absolute, or relative to /workspace. */
  path: string;
  /** In octal, such as 0755. Default: the old file's, or 0644. */
  mode?: string | undefined;
}

export interface WrittenFile {
  bytes: number;
  path: string;
}
