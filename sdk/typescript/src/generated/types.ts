// Written by `npm run generate`, from /openapi.json. Do not edit.

export interface Approval {
  /** The profile's default holds the request, so the decision can be remembered for the profile. */
  askedByProfile?: boolean | undefined;
  bodyBytes: number;
  createdAt: string;
  /** When the request is refused, if nobody has decided. */
  expiresAt: string;
  /** The decoded form or JSON body, with secrets masked. A repeated field has a list of its values. */
  fields: Record<string, unknown>;
  /** The files in the form. */
  files: ApprovalFile[];
  id: string;
  method: string;
  /** It is empty if the sandbox has no profile. */
  profile: string;
  /** A narrow rule that allows this request again, to pass as remember. It is absent if no rule could allow just this request. */
  rule?: WriteRule | undefined;
  sandboxId: string;
  /** The start of a body that has no fields, if it is text. */
  text?: string | undefined;
  /** The URL, with secrets masked. */
  url: string;
  /** Cubby's notes on what the other fields do not show, such as a body that can be read in two ways. */
  warnings: string[];
}

export interface ApprovalFile {
  bytes: number;
  field: string;
  name: string;
}

export interface BucketUse {
  receivedBytes: number;
  /** How many sandboxes the host has, awake or not. */
  sandboxes: number;
  /** The bytes sent to the bucket since the server started. */
  sentBytes: number;
  /** Why uploads are failing. */
  trouble?: string | undefined;
  /** How many snapshots and volumes are waiting to be uploaded. */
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
  /** The server's disk and network rate limits apply to guests. */
  rateLimits: boolean;
  /** The sandboxes of a template share the memory that they have not written. */
  sharedMemory: boolean;
  /** Saved memory can usually be restored by a later version of the driver's program. If false, saved sandboxes boot from their disks after an upgrade. */
  survivesUpgrades: boolean;
}

export interface Capacity {
  diskLeftMb: number;
  diskUsedMb: number;
  machines: number;
  memoryLeftMb: number;
  /** Memory that is reserved for running machines to grow into. */
  memoryPromisedMb: number;
  memoryUsedMb: number;
  /** Machines that are ready in the pool. The other figures do not count them. */
  pooled: number;
  /** Starts and calls that are waiting for capacity. */
  queued: number;
}

export interface Check {
  /** Landing on a URL that starts with this means logged out, as does a 401 or a 403. */
  loginUrl?: string | undefined;
  /** A fork may rely on a check that is younger than this. Default: 30; 0 means never. */
  maxAgeSeconds?: number | undefined;
  /** Use logins without checking them. The login status of their sandboxes is unchecked. */
  none?: boolean | undefined;
  /** A CSS selector that matches only when logged in. Default: what Cubby has seen the page show only to the logged-in user. */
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
  /** Paths in the sandbox, either absolute or relative to /workspace. */
  paths: string[];
  /** The element's ref in an accessibility snapshot. */
  ref?: string | undefined;
  /** A CSS selector. The call waits for a match. */
  selector?: string | undefined;
  /** The tab's id. Default: the current tab. */
  tab?: string | undefined;
  /** Time that is spent waiting for a person's approval does not count. Default: 60. */
  timeoutSeconds?: number | undefined;
}

export interface ClickRequest {
  /** Answer a confirmation dialog with OK. Default: Cancel. */
  acceptDialogs?: boolean | undefined;
  /** The element's ref in an accessibility snapshot. */
  ref?: string | undefined;
  /** A CSS selector. The call waits for a match. */
  selector?: string | undefined;
  /** The tab's id. Default: the current tab. */
  tab?: string | undefined;
  /** Time that is spent waiting for a person's approval does not count. Default: 60. */
  timeoutSeconds?: number | undefined;
}

export interface Code {
  /** The code. Spaces are dropped. */
  code: string;
}

export interface CodeRequest {
  /** When the login gives up. It is unique among a profile's requests. */
  expiresAt: string;
  /** The page's own prompt. */
  prompt?: string | undefined;
  /** The page that asks for the code. */
  url: string;
}

export interface Command {
  /** The first 1024 bytes of the command. */
  cmd: string;
  exit?: Exit | undefined;
  id: string;
  startedAt: string;
  status: "running" | "exited";
}

export interface ConsoleLink {
  expiresAt: string;
  /** The link. It works only once. */
  signInUrl: string;
}

export interface CookieImport {
  /** The format that was detected. */
  format: string;
  /** How many cookies were loaded. */
  loaded: number;
  /** How many origins have storage. */
  origins: number;
  skipped: SkippedCookie[];
}

export interface CreateRequest {
  /** Take a save point this often, and recover from the newest after a crash. Default: never. */
  autosaveSeconds?: number | undefined;
  /** With profile: do not rely on a check from before this request, unless the profile's max_age_seconds differs from the default. */
  checkLogin?: boolean | undefined;
  /** Environment variables for every command. Never returned. */
  env?: Record<string, string> | undefined;
  /** A snapshot's id or name. It overrides template. The sandbox inherits the snapshot's network policy, proxy and secrets, as a fork inherits its parent's. */
  fromSnapshot?: string | undefined;
  /** Hibernate the sandbox after it has been idle for this long. Default: never. */
  hibernateAfterSeconds?: number | undefined;
  /** The host of a fleet to run on. Default: the host that suits the sandbox best. */
  host?: string | undefined;
  /** Such as de-DE. Default: en-US. */
  locale?: string | undefined;
  /** Destroy the sandbox after it has been awake for this long, whatever it is doing. Default: the greater of 3600 and the TTL; no limit if persistent. */
  maxLifetimeSeconds?: number | undefined;
  metadata?: Record<string, string> | undefined;
  network?: Network | undefined;
  /** The TTL does not apply. */
  persistent?: boolean | undefined;
  /** Start from this profile's login, after checking it. It overrides template, and the profile's network policy applies to the sandbox. */
  profile?: string | undefined;
  /** An HTTP or SOCKS5 proxy: a URL such as http://user:password@proxy.example:3128, or its parts. `none` drops an inherited one. Its login is never returned. */
  proxy?: string | { password?: string | undefined; server: string; username?: string | undefined; } | undefined;
  /** Why the sandbox outlives a task. */
  reason?: string | undefined;
  /** Record the sandbox's screen and actions. */
  record?: boolean | undefined;
  /** Refuse any isolation that is weaker than this. */
  requireIsolation?: "kvm" | "gvisor" | undefined;
  /** Names of secrets. Each becomes an environment variable that holds a placeholder. Default: the snapshot's secrets. */
  secrets?: string[] | undefined;
  /** The template to start from. Default: browser. */
  template?: string | undefined;
  /** Such as Europe/Berlin. Default: UTC. */
  timezone?: string | undefined;
  /** Destroy the sandbox after it has been idle for this long. The timer stops while it is paused or hibernated. Default: 300. */
  ttlSeconds?: number | undefined;
  viewport?: Viewport | undefined;
  volumes?: VolumeMount[] | undefined;
  /** Rules on the sandbox's writes. Its profile's and its snapshot's rules apply too. */
  writes?: Writes | undefined;
}

export interface DecidedApproval {
  /** The profile's default holds the request, so the decision can be remembered for the profile. */
  askedByProfile?: boolean | undefined;
  bodyBytes: number;
  createdAt: string;
  decision: "approve" | "deny";
  /** When the request is refused, if nobody has decided. */
  expiresAt: string;
  /** The decoded form or JSON body, with secrets masked. A repeated field has a list of its values. */
  fields: Record<string, unknown>;
  /** The files in the form. */
  files: ApprovalFile[];
  id: string;
  method: string;
  /** It is empty if the sandbox has no profile. */
  profile: string;
  /** A narrow rule that allows this request again, to pass as remember. It is absent if no rule could allow just this request. */
  rule?: WriteRule | undefined;
  sandboxId: string;
  /** The start of a body that has no fields, if it is text. */
  text?: string | undefined;
  /** The URL, with secrets masked. */
  url: string;
  /** Cubby's notes on what the other fields do not show, such as a body that can be read in two ways. */
  warnings: string[];
}

export interface Decision {
  decision: "approve" | "deny";
  /** Give the same answer to later requests that this rule names. It must name this request, with its method, its host and at least the start of its path. */
  remember?: WriteRule | undefined;
  /** With profile, the rule is added to the profile, which needs a key with no role. Default: sandbox. */
  rememberFor?: "sandbox" | "profile" | undefined;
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
  /** The browser's GUID for the download. */
  id: string;
  /** The name that the site suggested, made safe for use as a file name. */
  name: string;
  /** The file's path in the sandbox, once the download is complete. */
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
  /** For a host that is missing from an allow list: the command that allows it. A page may have chosen the host. */
  remedy?: string | undefined;
  time: string;
}

export interface ErrorBody {
  /** With login_required: a stable name for the reason. It has the same values as a profile's cause. */
  cause?: string | undefined;
  /** A stable name for the kind of failure. */
  code: string;
  /** The cause, and what to do. */
  error: string;
  /** With field_mismatch: what the field shows, unless it is a password field. */
  fieldValue?: string | undefined;
  /** With login_required: the route of a screenshot of the page at which the login failed. */
  screenshot?: string | undefined;
}

export interface ExecRequest {
  /** One shell string, run as root. */
  cmd: string;
  /** Default: /workspace. */
  cwd?: string | undefined;
  /** The encoding of stdin and of the output. Only base64 carries bytes that are not UTF-8. */
  encoding?: "utf-8" | "base64" | undefined;
  env?: Record<string, string> | undefined;
  stdin?: string | undefined;
  /** Default: 300; none for a background command. */
  timeoutSeconds?: number | undefined;
}

export interface ExecResult {
  durationMs: number;
  /** 124 after a timeout. After a signal, 128 plus the signal's number. */
  exitCode: number;
  /** A page was sent to the profile's login page while the command ran, so do not trust the command's work, whatever its exit code. */
  loggedOut?: boolean | undefined;
  /** With logged_out, if the caller waited for the command: the status of the sandbox's login now. If it is valid or renewed, the command can be run again. */
  login?: "valid" | "renewed" | "unchecked" | "required" | undefined;
  stderr: string;
  stdout: string;
  timedOut: boolean;
  /** Some output was dropped. */
  truncated: boolean;
}

export interface Exit {
  durationMs: number;
  /** 124 after a timeout. After a signal, 128 plus the signal's number. */
  exitCode: number;
  /** A page was sent to the profile's login page while the command ran, so do not trust the command's work, whatever its exit code. */
  loggedOut?: boolean | undefined;
  /** With logged_out, if the caller waited for the command: the status of the sandbox's login now. If it is valid or renewed, the command can be run again. */
  login?: "valid" | "renewed" | "unchecked" | "required" | undefined;
  timedOut: boolean;
  /** Some output was dropped. */
  truncated: boolean;
}

export interface FileInfo {
  isDir: boolean;
  /** The mode as ls prints it, such as -rw-r--r--. */
  mode: string;
  /** The time of the last change, in seconds since 1970. */
  mtime: number;
  name: string;
  size: number;
  /** Where a symbolic link points. */
  target?: string | undefined;
}

export interface Fork {
  at: string;
  /** A list that holds only the fork's id. */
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
  /** Environment variables for new commands, which are added to the parent's. */
  env?: Record<string, string> | undefined;
  hibernateAfterSeconds?: number | undefined;
  /** The host of a fleet to run on. Default: the parent's host, if that has capacity. */
  host?: string | undefined;
  maxLifetimeSeconds?: number | undefined;
  /** Labels that are added to the parent's. */
  metadata?: Record<string, string> | undefined;
  /** Changes to the parent's policy. Deny entries are added, and the rate can only be lowered. */
  network?: Network | undefined;
  persistent?: boolean | undefined;
  /** An HTTP or SOCKS5 proxy: a URL such as http://user:password@proxy.example:3128, or its parts. `none` drops an inherited one. Its login is never returned. */
  proxy?: string | { password?: string | undefined; server: string; username?: string | undefined; } | undefined;
  reason?: string | undefined;
  /** Record the fork's screen and actions. */
  record?: boolean | undefined;
  /** Replaces the parent's secrets. */
  secrets?: string[] | undefined;
  ttlSeconds?: number | undefined;
  /** Rules on the fork's writes. The parent's rules apply too. */
  writes?: Writes | undefined;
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
  /** Environment variables for new commands, which are added to the parent's. */
  env?: Record<string, string> | undefined;
  hibernateAfterSeconds?: number | undefined;
  /** The host of a fleet to run on. Default: the parent's host, if that has capacity. */
  host?: string | undefined;
  maxLifetimeSeconds?: number | undefined;
  /** Labels that are added to the parent's. */
  metadata?: Record<string, string> | undefined;
  /** Changes to the parent's policy. Deny entries are added, and the rate can only be lowered. */
  network?: Network | undefined;
  persistent?: boolean | undefined;
  /** An HTTP or SOCKS5 proxy: a URL such as http://user:password@proxy.example:3128, or its parts. `none` drops an inherited one. Its login is never returned. */
  proxy?: string | { password?: string | undefined; server: string; username?: string | undefined; } | undefined;
  reason?: string | undefined;
  /** Record the fork's screen and actions. */
  record?: boolean | undefined;
  /** Replaces the parent's secrets. */
  secrets?: string[] | undefined;
  ttlSeconds?: number | undefined;
  /** Rules on the fork's writes. The parent's rules apply too. */
  writes?: Writes | undefined;
}

export interface Generation {
  createdAt: string;
  /** The generation's latest check found it logged out. */
  dead: boolean;
  number: number;
  sizeBytes: number;
  source: "login" | "import" | "interactive" | "rebuild";
}

export interface GetAccessibilityQuery {
  tab?: string | undefined;
  /** Read only the first element that matches this CSS selector. */
  selector?: string | undefined;
  /** Return only the start of the text, up to this size. That is quicker on a long page. Default: 1 MiB. */
  maxBytes?: number | undefined;
}

export interface GetInteractiveLoginQuery {
  /** First wait up to 25 seconds for its end. */
  wait?: boolean | undefined;
}

export interface GetMarkdownQuery {
  tab?: string | undefined;
  /** Read only the first element that matches this CSS selector. */
  selector?: string | undefined;
  /** Return only the start of the text, up to this size. That is quicker on a long page. Default: 1 MiB. */
  maxBytes?: number | undefined;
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
  /** Capture only the first element that matches this CSS selector. */
  selector?: string | undefined;
  /** Default: png. */
  format?: "png" | "jpeg" | undefined;
}

export interface HibernateRequest {
  /** Why the sandbox outlives a task. It replaces the sandbox's current reason. */
  reason?: string | undefined;
}

export interface Host {
  capabilities: Capabilities;
  driver: string;
  isolation: "kvm" | "gvisor" | "emulated";
  /** Why no stronger isolation works on this host. */
  isolationNote?: string | undefined;
  /** The host's kernel release. */
  kernel: string;
  name: string;
  setup?: Setup | undefined;
  storage?: HostStorage | undefined;
  version: string;
}

export interface HostLoad {
  /** How many of the tenant's sandboxes have a machine on the host. */
  awake: number;
  bucket?: BucketUse | undefined;
  capabilities: Capabilities;
  capacity?: Capacity | undefined;
  driver: string;
  hibernated: number;
  isolation: "kvm" | "gvisor" | "emulated";
  /** Why no stronger isolation works on this host. */
  isolationNote?: string | undefined;
  /** The host's kernel release. */
  kernel: string;
  memoryUsedMb: number;
  name: string;
  quota: Quota;
  setup?: Setup | undefined;
  /** The tenant's starts among the host's latest 500 since the server started, oldest first. */
  starts: Start[];
  /** For a host that is unreachable or lost, the other fields are as it last reported them. */
  status: "up" | "draining" | "unreachable" | "lost";
  storage?: HostStorage | undefined;
  version: string;
}

export interface HostStorage {
  dataDir: string;
  /** False if the data folder is in memory, in a temporary folder, or on a container's own layer. */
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
  /** The generation that this login created. */
  generation?: number | undefined;
  id: string;
  /** The page on which the person logs in. It carries a token that is valid only for this login. */
  liveUrl: string;
  /** Why the login, or its latest check, failed. */
  message?: string | undefined;
  profile: string;
  /** The statuses done and failed are final. */
  status: "waiting" | "checking" | "done" | "failed";
}

export interface InteractiveLoginRequest {
  /** The person will enrol a passkey, so the login does not end automatically until they have done so. */
  passkey?: boolean | undefined;
  /** How long the person has to log in. Default: 900. */
  timeoutSeconds?: number | undefined;
  /** The page to start at. Default: the profile's login form, or else its start page. */
  url?: string | undefined;
}

export interface Key {
  admin: boolean;
  createdAt: string;
  id: string;
  /** The key itself. It is returned only once, when the key is created. */
  key?: string | undefined;
  label: string;
  profiles?: string[] | undefined;
  role?: "agent" | "approver" | undefined;
  tenant: string;
}

export interface KeyRequest {
  /** Whether the key may manage keys and quotas, and read metrics. */
  admin?: boolean | undefined;
  label?: string | undefined;
  /** The profiles that an agent's key may fork, or whose requests an approver's key may decide. An approver's default: all. */
  profiles?: string[] | undefined;
  /** An agent's key can only fork the profiles that it names, and drive its own sandboxes. An approver's key can only decide held requests. Default: all that the tenant may do. */
  role?: "agent" | "approver" | undefined;
  /** The key's tenant, which is created if it is new. Default: the caller's tenant. */
  tenant?: string | undefined;
}

export interface Learnt {
  /** The page that the check loads. */
  checkUrl?: string | undefined;
  /** How the check's page differs between the logged-in user and an anonymous visitor, with one sentence for each difference. */
  evidence: string[];
  /** The gateway adds the user and the password to each request. */
  httpBasic?: boolean | undefined;
  /** The hosts of the site's single sign-on. A check that ends on such a host never passes. */
  loginHosts: string[];
  /** Where the site sends an anonymous visitor. */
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

export interface ListWritesQuery {
  /** Begin after the write that has this number. */
  after?: number | undefined;
  /** Return at most so many. Default: all. */
  limit?: number | undefined;
}

export interface LiveLink {
  expiresAt: string;
  /** The link. It carries a token that is valid only for this sandbox. */
  liveUrl: string;
}

export interface LiveLinkRequest {
  /** Default: 3600. */
  expiresSeconds?: number | undefined;
  /** The link's holder can watch, but cannot take control. */
  viewOnly?: boolean | undefined;
}

export interface Login {
  cmd?: string | undefined;
  codeSelector?: string | undefined;
  /** Environment variables that are not secret. Never returned. */
  env?: Record<string, string> | undefined;
  /** Each file's text, by path. A relative path starts from /workspace. Never returned. */
  files?: Record<string, string> | undefined;
  /** With password: hosts that the form needs besides its own host, the start page's host and those in network.allow. */
  hosts?: string[] | undefined;
  /** In place of password: the site asks only for a code, or a passkey. */
  noPassword?: boolean | undefined;
  /** Never returned. */
  password?: string | undefined;
  /** The only host that may be given the password. Default: the first host that was given it. */
  passwordHost?: string | undefined;
  /** In place of password: the name of a secret stored with login. */
  passwordSecret?: string | undefined;
  passwordSelector?: string | undefined;
  /** For a script: the names of secrets stored with login. Their real values become the script's variables, and the script can reach only their hosts. */
  secrets?: string[] | undefined;
  submitSelector?: string | undefined;
  /** Default: 300. */
  timeoutSeconds?: number | undefined;
  /** In place of totp_seed: the name of a secret stored with login. */
  totpSecret?: string | undefined;
  /** The TOTP seed, in base32 or as an otpauth:// URI. Never returned. */
  totpSeed?: string | undefined;
  /** The page with the login form, a page that leads to the form, or a page that asks for HTTP Basic authentication. */
  url?: string | undefined;
  user?: string | undefined;
  /** A CSS selector for the user field, if Cubby does not find it automatically. password_selector, code_selector and submit_selector work in the same way. */
  userSelector?: string | undefined;
}

export interface LoginCheck {
  /** The sandbox has been logged out since it started, or since the previous check, so do not trust its work. */
  loggedOut: boolean;
  /** The status of the sandbox's login now. It is absent for a sandbox with no profile. */
  login?: "valid" | "renewed" | "unchecked" | "required" | undefined;
}

export interface LoginProfileQuery {
  /** Even after a run of failed logins, which may lock the account. */
  force?: boolean | undefined;
}

export interface Logout {
  cmd?: string | undefined;
  /** Environment variables that are not secret. Never returned. */
  env?: Record<string, string> | undefined;
  /** Each file's text, by path. A relative path starts from /workspace. Never returned. */
  files?: Record<string, string> | undefined;
  /** A CSS selector for the element to click on that page. */
  selector?: string | undefined;
  url?: string | undefined;
}

export interface MakeDirQuery {
  /** Absolute, or relative to /workspace. */
  path: string;
}

export interface Moment {
  /** For an event: the event's type. */
  event?: string | undefined;
  exitCode?: number | undefined;
  /** For a frame: the number by which to fetch its image. */
  frame?: number | undefined;
  /** Depending on the type: the command, the error, the file's name, the host with the reason, a write's method with the reason, or the event's reason. */
  text?: string | undefined;
  time: string;
  /** One of frame, navigation, command, exit, console_error, download, blocked, write, refused_write or event. */
  type: string;
  /** The URL, without its query. */
  url?: string | undefined;
}

export interface NavigateRequest {
  newTab?: boolean | undefined;
  /** The tab's id. Default: the current tab. */
  tab?: string | undefined;
  /** Time that is spent waiting for a person's approval does not count. Default: 60. */
  timeoutSeconds?: number | undefined;
  /** An http or https URL. Without a scheme, https is assumed. */
  url: string;
}

export interface Network {
  /** The allowed hosts, such as shop.example, *.cdn.example or api.example:8443. A host without a port allows ports 80 and 443. An empty list allows nothing. If the list is absent, an existing policy keeps its list; a new profile, or a sandbox that is given cookies, may reach the login's own hosts; and any other sandbox may reach the public internet. */
  allow?: string[] | undefined;
  /** Hosts to add to the existing allow list, or to the list that Cubby learns. */
  allowAlso?: string[] | undefined;
  /** Hosts that are refused even if allow matches them. */
  deny?: string[] | undefined;
  /** In a response: Cubby chose the allow list from the hosts of the login. In a profile's PUT or PATCH with no allow: return to the list that Cubby chooses. */
  learnt?: boolean | undefined;
  /** The rate limit in KiB a second, in each direction. Default: the server's limit. */
  maxKbPerSecond?: number | undefined;
  /** Allow the public internet. A login can reach the public internet only if this is set. */
  open?: boolean | undefined;
  /** Let through what allow would refuse, and mark it in the egress log. Deny still applies. */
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
  /** The text of each dialog that appeared during the call. */
  dialogs?: string[] | undefined;
  /** The ids of the downloads that the call started. */
  downloads?: string[] | undefined;
  /** After type: what the field shows, if the page has reformatted the text. */
  fieldValue?: string | undefined;
  /** The tab is on the login page of the sandbox's profile, so do not trust the work done since the last call. */
  loggedOut?: boolean | undefined;
  /** The HTTP status, if the call loaded a document. */
  status?: number | undefined;
  tab: string;
  title: string;
  url: string;
  /** The first 20 writes that the sandbox made or was refused during the call, if it has write rules. */
  writes?: Write[] | undefined;
}

export interface PageText {
  /** The text of each dialog that appeared during the call. */
  dialogs?: string[] | undefined;
  /** The ids of the downloads that the call started. */
  downloads?: string[] | undefined;
  /** After type: what the field shows, if the page has reformatted the text. */
  fieldValue?: string | undefined;
  /** The tab is on the login page of the sandbox's profile, so do not trust the work done since the last call. */
  loggedOut?: boolean | undefined;
  /** The HTTP status, if the call loaded a document. */
  status?: number | undefined;
  tab: string;
  text: string;
  title: string;
  truncated: boolean;
  url: string;
  /** The first 20 writes that the sandbox made or was refused during the call, if it has write rules. */
  writes?: Write[] | undefined;
}

export interface Passkey {
  /** The passkey's relying party. */
  site: string;
}

export interface Persisted {
  createdAt: string;
  kind: "sandbox" | "snapshot" | "volume" | "template" | "secret" | "profile" | "recording";
  lastUsedAt: string;
  name: string;
  reason: string;
  /** The command that clears this item. */
  reset: string;
  /** For a sandbox, the size of its save points. */
  sizeBytes: number;
}

export interface Port {
  listening: boolean;
  port: number;
  /** A URL that reaches the port by HTTP or WebSocket. It carries a token that is valid only for this port. */
  proxyUrl: string;
}

export interface PressRequest {
  /** Such as Enter, PageDown, a or Control+a. */
  key: string;
  /** The tab's id. Default: the current tab. */
  tab?: string | undefined;
  /** Time that is spent waiting for a person's approval does not count. Default: 60. */
  timeoutSeconds?: number | undefined;
}

export interface Profile {
  /** A stable name for the kind of failure: logged_out, wrong_credentials, site_unavailable, host_blocked, step_not_understood, code_not_given, password_host_changed, no_check, script_failed or interrupted. */
  cause?: string | undefined;
  check?: Check | undefined;
  /** When the generation in use last passed its check. */
  checkedAt?: string | undefined;
  /** Set while a login waits for a one-time code. */
  codeRequest?: CodeRequest | undefined;
  /** Where HttpOnly cookies are stored: sealed keeps them in the gateway, outside the guest. Default: guest. */
  cookies?: "guest" | "sealed" | undefined;
  createdAt: string;
  /** Only one sandbox runs at a time, and its login state is written back to the profile. */
  exclusive?: boolean | undefined;
  failedLogins: number;
  /** Why the latest login or check failed. A profile that is ready still serves its older login. */
  failure?: string | undefined;
  /** The number of the generation in use, or 0. */
  generation: number;
  /** Oldest first. */
  generations: Generation[];
  /** Capture the machine that logged in. Its memory may hold the password. */
  keepMachine?: boolean | undefined;
  lastUsedAt?: string | undefined;
  /** What Cubby has learnt about the site from the profile's logins. */
  learnt?: Learnt | undefined;
  /** Such as de-DE. Default: en-US. */
  locale?: string | undefined;
  loginMethod: "script" | "form" | "cookies";
  name: string;
  /** The policy for the login and for every fork. With neither allow nor open, it allows only the hosts that the login and the start page have used. */
  network?: Network | undefined;
  /** With sealed cookies: whether to send the forks' requests one at a time. Default: auto, which does so once the site has been seen to rotate a cookie. */
  orderRequests?: "auto" | "always" | "never" | undefined;
  /** The passkeys that were enrolled during interactive logins. Their keys are never returned. */
  passkeys: Passkey[];
  /** The proxy's URL, without its credentials. */
  proxy?: string | undefined;
  /** Why the login is kept. */
  reason: string;
  refreshAt?: string | undefined;
  /** Log in and rebuild this often. Default: only before a cookie expires. */
  refreshSeconds?: number | undefined;
  /** The profile does not log in automatically before this time. */
  retryAt?: string | undefined;
  /** The route of a screenshot of the failure. */
  screenshot?: string | undefined;
  /** The hosts that the profile is known to use, without ports. A host may start with a wildcard. */
  sites: string[];
  /** The page that is open in a fork. Default: the check's URL, or the page where a form login ends. */
  startUrl?: string | undefined;
  status: "new" | "ready" | "login_required" | "revoked";
  /** Default: browser. */
  template?: string | undefined;
  /** Such as Europe/Berlin. Default: UTC. */
  timezone?: string | undefined;
  /** The user of a form login. */
  user?: string | undefined;
  viewport?: Viewport | undefined;
  /** What Cubby cannot detect for this profile, and which setting would let it do so. */
  warning?: string | undefined;
  /** Rules on the writes of every fork. They do not bind the login itself. A PUT without a default keeps what it leaves out. */
  writes?: Writes | undefined;
}

export interface ProfileOutcome {
  /** A stable name for the kind of failure: logged_out, wrong_credentials, site_unavailable, host_blocked, step_not_understood, code_not_given, password_host_changed, no_check, script_failed or interrupted. */
  cause?: string | undefined;
  check?: Check | undefined;
  /** When the generation in use last passed its check. */
  checkedAt?: string | undefined;
  /** Set while a login waits for a one-time code. */
  codeRequest?: CodeRequest | undefined;
  /** Where HttpOnly cookies are stored: sealed keeps them in the gateway, outside the guest. Default: guest. */
  cookies?: "guest" | "sealed" | undefined;
  createdAt: string;
  /** Only one sandbox runs at a time, and its login state is written back to the profile. */
  exclusive?: boolean | undefined;
  failedLogins: number;
  /** Why the latest login or check failed. A profile that is ready still serves its older login. */
  failure?: string | undefined;
  /** The number of the generation in use, or 0. */
  generation: number;
  /** Oldest first. */
  generations: Generation[];
  /** Capture the machine that logged in. Its memory may hold the password. */
  keepMachine?: boolean | undefined;
  lastUsedAt?: string | undefined;
  /** What Cubby has learnt about the site from the profile's logins. */
  learnt?: Learnt | undefined;
  /** Such as de-DE. Default: en-US. */
  locale?: string | undefined;
  /** After a login or a check: the status of the login. */
  login?: "valid" | "renewed" | "unchecked" | undefined;
  loginMethod: "script" | "form" | "cookies";
  /** After a revoke: why the logout failed. The site may still accept the session. */
  logoutError?: string | undefined;
  name: string;
  /** The policy for the login and for every fork. With neither allow nor open, it allows only the hosts that the login and the start page have used. */
  network?: Network | undefined;
  /** With sealed cookies: whether to send the forks' requests one at a time. Default: auto, which does so once the site has been seen to rotate a cookie. */
  orderRequests?: "auto" | "always" | "never" | undefined;
  /** The passkeys that were enrolled during interactive logins. Their keys are never returned. */
  passkeys: Passkey[];
  /** The proxy's URL, without its credentials. */
  proxy?: string | undefined;
  /** Why the login is kept. */
  reason: string;
  refreshAt?: string | undefined;
  /** Log in and rebuild this often. Default: only before a cookie expires. */
  refreshSeconds?: number | undefined;
  /** The profile does not log in automatically before this time. */
  retryAt?: string | undefined;
  /** The route of a screenshot of the failure. */
  screenshot?: string | undefined;
  /** The hosts that the profile is known to use, without ports. A host may start with a wildcard. */
  sites: string[];
  /** The page that is open in a fork. Default: the check's URL, or the page where a form login ends. */
  startUrl?: string | undefined;
  status: "new" | "ready" | "login_required" | "revoked";
  /** Default: browser. */
  template?: string | undefined;
  /** Such as Europe/Berlin. Default: UTC. */
  timezone?: string | undefined;
  /** The user of a form login. */
  user?: string | undefined;
  viewport?: Viewport | undefined;
  /** What Cubby cannot detect for this profile, and which setting would let it do so. */
  warning?: string | undefined;
  /** Rules on the writes of every fork. They do not bind the login itself. A PUT without a default keeps what it leaves out. */
  writes?: Writes | undefined;
}

export interface ProfilePatch {
  check?: CheckPatch | undefined;
  cookies?: "guest" | "sealed" | undefined;
  exclusive?: boolean | undefined;
  keepMachine?: boolean | undefined;
  /** Such as de-DE. Default: en-US. */
  locale?: string | undefined;
  /** Only the fields that are not empty change. Changing the origin or password_host requires the password again. */
  login?: Login | undefined;
  /** Only the fields that are not empty change. */
  logout?: Logout | undefined;
  /** Allow or open replaces the allowed hosts. Deny entries are added to the existing entries. */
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
  /** Each field that is given replaces the stored one, and an empty list clears its list. */
  writes?: Writes | undefined;
}

export interface ProfileRequest {
  check?: Check | undefined;
  /** Where HttpOnly cookies are stored: sealed keeps them in the gateway, outside the guest. Default: guest. */
  cookies?: "guest" | "sealed" | undefined;
  /** Only one sandbox runs at a time, and its login state is written back to the profile. */
  exclusive?: boolean | undefined;
  /** Capture the machine that logged in. Its memory may hold the password. */
  keepMachine?: boolean | undefined;
  /** Such as de-DE. Default: en-US. */
  locale?: string | undefined;
  /** How to log in. Required if the profile has login settings stored; an empty object erases them. */
  login?: Login | undefined;
  logout?: Logout | undefined;
  /** The policy for the login and for every fork. With neither allow nor open, it allows only the hosts that the login and the start page have used. */
  network?: Network | undefined;
  /** With sealed cookies: whether to send the forks' requests one at a time. Default: auto, which does so once the site has been seen to rotate a cookie. */
  orderRequests?: "auto" | "always" | "never" | undefined;
  /** An HTTP or SOCKS5 proxy: a URL such as http://user:password@proxy.example:3128, or its parts. `none` drops an inherited one. Its login is never returned. */
  proxy?: string | { password?: string | undefined; server: string; username?: string | undefined; } | undefined;
  /** Why the login is kept. */
  reason: string;
  /** Log in and rebuild this often. Default: only before a cookie expires. */
  refreshSeconds?: number | undefined;
  /** The page that is open in a fork. Default: the check's URL, or the page where a form login ends. */
  startUrl?: string | undefined;
  /** Default: browser. */
  template?: string | undefined;
  /** Such as Europe/Berlin. Default: UTC. */
  timezone?: string | undefined;
  viewport?: Viewport | undefined;
  /** Rules on the writes of every fork. They do not bind the login itself. A PUT without a default keeps what it leaves out. */
  writes?: Writes | undefined;
}

export interface PromoteRequest {
  /** Delete the siblings. Default: true. */
  cleanupSiblings?: boolean | undefined;
  /** If given, it must match the sandbox's tree_id. */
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
  /** The limit on the sum of the tenant's sandboxes' disk_mb. */
  maxDiskMb?: number | undefined;
  /** The limit on the sum of the tenant's sandboxes' memory_mb. */
  maxMemoryMb?: number | undefined;
  maxSandboxes?: number | undefined;
  /** The limit on the size of the tenant's snapshots and save points, plus its volumes' size_mb. */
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
  /** Absent while the recording is in progress. */
  endedAt?: string | undefined;
  expiresAt?: string | undefined;
  id: string;
  profile?: string | undefined;
  sandboxId: string;
  sizeBytes: number;
  startedAt: string;
  template: string;
  /** Something was left out of the recording because of a limit. */
  truncated: boolean;
}

export interface RegistryAuth {
  identityToken?: string | undefined;
  password?: string | undefined;
  username?: string | undefined;
}

export interface ResetRequest {
  /** Reset to the sandbox's newest snapshot whose lineage contacted neither this host nor a subdomain of it. */
  beforeHost?: string | undefined;
  /** A snapshot's id or name. */
  snapshot?: string | undefined;
  /** Reset to the current version of this template, as after a rebuild. Later resets also return to it. */
  template?: string | undefined;
}

export interface RollbackRequest {
  /** Default: the generation before the current one. */
  generation?: number | undefined;
}

export interface SandboxEvent {
  /** For recovered: the most running time that may have been lost. */
  lostSeconds?: number | undefined;
  reason: string;
  /** The snapshot or save point that the event concerns. */
  snapshotId?: string | undefined;
  time: string;
  /** created, adopted, paused, resumed, hibernated, woken, snapshotted, forked, reset, network_changed, writes_changed, logged_out, logout_reported, login_renewed, login_required, login_unchecked, taken_over, handed_back, crashed, recovered, damaged, save_failed, hook_failed, deleted, expired, evicted or failed. */
  type: string;
}

export interface SandboxInfo {
  /** 0 means never. */
  autosaveSeconds: number;
  /** How the sandbox last started. Cold means that its memory could not be restored. */
  bootMode: "cold" | "restore" | "pool";
  bootMs: number;
  /** A WebSocket URL for the resident browser. It carries a token that is valid only for this sandbox. */
  cdpUrl?: string | undefined;
  cpu: number;
  createdAt: string;
  diskMb: number;
  driver: string;
  /** The time of the newest save point that is in the bucket, and so would survive the loss of the host. */
  durableAt?: string | undefined;
  /** Why the sandbox failed. */
  failure?: string | undefined;
  /** The snapshot that the sandbox was created from. It is absent if the sandbox was created from its template. */
  fromSnapshot?: string | undefined;
  /** 0 means never. */
  hibernateAfterSeconds: number;
  /** The sandbox's host. In a fleet, it is empty while the sandbox is hibernated and stored only in the bucket. */
  host: string;
  id: string;
  /** The rules of the sandboxes that it descends from, which apply too. */
  inheritedWrites?: Writes[] | undefined;
  isolation: "kvm" | "gvisor" | "emulated";
  /** A page on which a person can watch the sandbox's browsers and take control. It carries a token that is valid only for this sandbox, for at least an hour. */
  liveUrl: string;
  /** Such as de-DE. Default: en-US. */
  locale?: string | undefined;
  /** The result of the latest check of the sandbox's login. */
  login?: "valid" | "renewed" | "unchecked" | "required" | undefined;
  /** 0 means none. */
  maxLifetimeSeconds: number;
  memoryMb: number;
  /** The host memory that the sandbox holds and does not share, as last measured. */
  memoryUsedMb: number;
  metadata: Record<string, string>;
  network: Network;
  persistent: boolean;
  /** The profile whose login the sandbox holds. */
  profile?: string | undefined;
  /** The proxy's URL, without its credentials. */
  proxy?: string | undefined;
  reason?: string | undefined;
  /** The recording that is in progress. */
  recordingId?: string | undefined;
  /** The decisions that were remembered for this sandbox, in allow and deny. */
  rememberedWrites?: Writes | undefined;
  /** The time of the newest save point. */
  savedAt?: string | undefined;
  secrets: string[];
  status: "creating" | "running" | "paused" | "hibernated" | "stopping" | "failed";
  /** A person has control of the browser. */
  takenOver?: boolean | undefined;
  template: string;
  /** Such as Europe/Berlin. Default: UTC. */
  timezone?: string | undefined;
  /** The id that the sandbox shares with its siblings, which promote deletes. */
  treeId?: string | undefined;
  ttlSeconds: number;
  viewport?: Viewport | undefined;
  volumes: VolumeMount[];
  /** The sandbox's own rules on writes. Its profile's rules apply too. */
  writes?: Writes | undefined;
}

export interface Secret {
  anyHeader: boolean;
  createdAt: string;
  /** The only headers that may carry the secret. An empty list means the headers that carry credentials, unless any_header is set. */
  headers: string[];
  hosts: string[];
  login: boolean;
  name: string;
  updatedAt: string;
}

export interface SecretRequest {
  /** Any header may carry the secret, even a header that sites publish, such as User-Agent. It cannot be combined with headers. Default: unchanged, or false for a new secret. */
  anyHeader?: boolean | undefined;
  /** The only headers that may carry the secret. An empty list means the headers that carry credentials, such as Authorization, Cookie and X-API-Key. Default: unchanged, or empty for a new secret. */
  headers?: string[] | undefined;
  /** The hosts that may receive the secret, written as in a network's allow. Required for a new secret. */
  hosts?: string[] | undefined;
  /** A profile's login sandbox may be given the real value. Default: unchanged, or false for a new secret. */
  login?: boolean | undefined;
  /** Never returned. */
  value: string;
}

export interface Setup {
  cgroupV2: boolean;
  /** Whether control groups are mounted with favordynmods, which makes joining a group quick. */
  favordynmods: boolean;
  /** Whether the kernel merges identical pages. */
  ksm: boolean;
  /** Whether KVM allows nested virtualisation. */
  nested: boolean;
  smt: boolean;
  /** The devices and files to which memory can be swapped. */
  swap?: string[] | undefined;
  /** The version of the driver's program. */
  vmm: string;
  /** The processor's vulnerabilities that the kernel reports as not mitigated. */
  vulnerable?: string[] | undefined;
  /** Why the host does not use Firecracker: one line for each cause, followed by a semicolon and its remedy. */
  whyNotFirecracker?: string | undefined;
}

export interface SkippedCookie {
  domain?: string | undefined;
  name: string;
  reason: string;
}

export interface Snapshot {
  /** The SHA-256 of the layer's index, which authenticates every page. */
  checksum: string;
  cpuModel: string;
  createdAt: string;
  driver: string;
  /** The bucket has everything that the snapshot needs. */
  durable: boolean;
  expiresAt?: string | undefined;
  /** Every host that the snapshot's lineage connected to, in order of first contact. A * stands for hosts that were not recorded. */
  hosts: string[];
  id: string;
  /** A manual snapshot is kept until it is deleted. A fork's snapshot is kept while a fork of it exists. A save point is kept for a limited time by its sandbox. */
  kind: "manual" | "fork" | "save_point";
  lastUsedAt: string;
  layers: number;
  name?: string | undefined;
  /** The previous snapshot in the lineage, which may have been deleted. */
  parentId?: string | undefined;
  /** How long the sandbox was paused for the snapshot. */
  pauseMs: number;
  reason?: string | undefined;
  sandboxId: string;
  /** The stored size of the snapshot's own layer. */
  sizeBytes: number;
  template: string;
  /** The size of all the layers that the snapshot needs. Other snapshots may share some of them. */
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
  /** A name that can be used wherever the snapshot's id can. */
  name?: string | undefined;
  /** Why the snapshot is kept. */
  reason?: string | undefined;
  /** Delete the snapshot after this long. Default: never. */
  ttlSeconds?: number | undefined;
}

export interface Start {
  ms: number;
  /** Why the sandbox started: create, fork, wake, reset or recover. */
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
  /** Calls that name no tab use this tab. */
  current: boolean;
  id: string;
  title: string;
  url: string;
}

export interface Template {
  /** The template or image that this template was built from. */
  base?: string | undefined;
  /** The resident browser. */
  browser: "headless-shell" | "full" | "none";
  cpu: number;
  diskMb: number;
  /** The template is built in, and shared by all tenants. */
  isGlobal: boolean;
  memoryMb: number;
  name: string;
  /** The disk space that the template's root image and snapshot use. */
  sizeBytes: number;
  status: "ready" | "building" | "not_built";
}

export interface TemplateSpec {
  /** A template to start from. Default: browser, unless there is an image. */
  base?: string | undefined;
  /** The resident browser. Default: the same as in the base. */
  browser?: "headless-shell" | "full" | "none" | undefined;
  cpu?: number | undefined;
  diskMb?: number | undefined;
  env?: Record<string, string> | undefined;
  /** An OCI image to start from, by reference. */
  image?: string | undefined;
  memoryMb?: number | undefined;
  name: string;
  /** What the build may reach. Default: the public internet. */
  network?: Network | undefined;
  /** Packages to install with apt-get or apk. */
  packages?: string[] | undefined;
  registryAuth?: RegistryAuth | undefined;
  /** Shell commands, run in order inside a sandbox. */
  run?: string[] | undefined;
}

export interface Tenant {
  /** The limit on the sum of the tenant's sandboxes' disk_mb. */
  maxDiskMb?: number | undefined;
  /** The limit on the sum of the tenant's sandboxes' memory_mb. */
  maxMemoryMb?: number | undefined;
  maxSandboxes?: number | undefined;
  /** The limit on the size of the tenant's snapshots and save points, plus its volumes' size_mb. */
  maxStorageMb?: number | undefined;
  maxTemplates?: number | undefined;
  name: string;
  /** The policy that applies to all of the tenant's sandboxes and builds. */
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
  /** The element's ref in an accessibility snapshot. */
  ref?: string | undefined;
  /** A CSS selector. The call waits for a match. */
  selector?: string | undefined;
  /** Press Enter after typing. */
  submit?: boolean | undefined;
  /** The tab's id. Default: the current tab. */
  tab?: string | undefined;
  text: string;
  /** Time that is spent waiting for a person's approval does not count. Default: 60. */
  timeoutSeconds?: number | undefined;
}

export interface Viewport {
  height: number;
  width: number;
}

export interface Volume {
  /** The sandboxes that the volume is attached to, including hibernated sandboxes. */
  attachedTo: string[];
  createdAt: string;
  /** The fork that the volume was cloned for. The volume is deleted with that fork. */
  deletedWith?: string | undefined;
  lastUsedAt: string;
  name: string;
  reason?: string | undefined;
  /** The disk space that the volume uses on the host. */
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
  /** Why the volume is kept. */
  reason?: string | undefined;
}

export interface VolumeMount {
  /** Default: /mnt/NAME. A volume at /home/browser holds the browser's profile, downloads and extensions. */
  mountPath?: string | undefined;
  name: string;
  /** A volume has one writer, or any number of readers. */
  readOnly?: boolean | undefined;
}

export interface VolumeRequest {
  name: string;
  /** Why the volume is kept. */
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
  /** The signing secret. It is returned only once, when the server has generated it. */
  secret?: string | undefined;
  updatedAt: string;
}

export interface WebhookRequest {
  /** The signing secret: whsec_ followed by base64. Default: the current secret, or else a new one. */
  secret?: string | undefined;
  /** The URL to notify. Only its origin is ever returned. */
  url: string;
}

export interface Write {
  /** Whether the request was released to the site. */
  allowed: boolean;
  /** Cubby's check of the login was running in the sandbox, and probably made the request. */
  duringCheck?: boolean | undefined;
  /** TCP stands for a connection that the gateway cannot read. */
  method: string;
  /** It orders a sandbox's writes, from 1. */
  number: number;
  /** The entry stands for this many refused writes that the record had no room for. */
  omitted?: number | undefined;
  reason: string;
  /** For a write that no rule allows: how its owner can allow it. A page may have chosen the request. */
  remedy?: string | undefined;
  /** The rule that allows writes of this kind. It is absent if no rule could without allowing far more, and the suggestion then leaves the write out. */
  rule?: WriteRule | undefined;
  /** The site's HTTP status, or 0 if the request was refused or has had no response. */
  status: number;
  time: string;
  /** The URL, with secrets masked. */
  url: string;
}

export interface WriteFileQuery {
  /** Absolute, or relative to /workspace. */
  path: string;
  /** In octal, such as 0755. Default: the old file's, or 0644. */
  mode?: string | undefined;
}

export interface WriteRule {
  /** The value that each named field of the form or JSON body must have, or a list of the values that it may have. Dots name a field inside another, as in order.qty. The name * lists the only other fields that the body may have. */
  fields?: Record<string, unknown> | undefined;
  /** The GraphQL operations that the rule is for, by their top-level fields, such as addToCart. The name query allows only queries. */
  graphql?: string[] | string | undefined;
  /** How many requests the rule lets through in one sandbox. Default: no limit. */
  max?: number | undefined;
  /** Such as POST. In a deny or ask rule, GET names a read that has effects, and * names reads and writes. Default: every write. */
  method?: string | undefined;
  /** Such as https://shop.example/cart/*, where * stands for any text. A rule needs one, unless it has graphql or is a deny or ask rule with a method or fields. */
  url?: string | undefined;
}

export interface Writes {
  /** Writes that are sent, unless ask or deny names them. */
  allow?: WriteRule[] | undefined;
  /** Requests that are held for a person, unless deny names them. */
  ask?: WriteRule[] | undefined;
  /** How long a request is held before it is refused. Default: 300. */
  askSeconds?: number | undefined;
  /** The verdict for a write that no rule names. Default: deny if there is an allow list, and otherwise allow. */
  default?: "allow" | "ask" | "deny" | undefined;
  /** Requests that are refused. */
  deny?: WriteRule[] | undefined;
  /** In a profile's PUT or PATCH: remove all of its rules, so that its writes are neither judged nor recorded. */
  none?: boolean | undefined;
}

export interface WrittenFile {
  bytes: number;
  path: string;
}
