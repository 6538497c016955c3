// Written by `npm run generate`, from /openapi.json. Do not edit.
import type * as api from "./types.js";

export const MAP_FIELDS: ReadonlySet<string> = new Set(["env", "failures", "fields", "files", "metadata"]);

export const ROUTES = {
  abandonCall: { method: "DELETE", path: "/v1/calls/{key}", query: [], json: false },
  beginInteractiveLogin: { method: "POST", path: "/v1/profiles/{profile}/interactive-login", query: [], json: true },
  buildTemplate: { method: "POST", path: "/v1/templates/build", query: [], json: false },
  cancelInteractiveLogin: { method: "DELETE", path: "/v1/interactive-logins/{login}", query: [], json: false },
  changeLifecycle: { method: "PATCH", path: "/v1/sandboxes/{id}/lifecycle", query: [], json: true },
  changeSnapshot: { method: "PATCH", path: "/v1/snapshots/{snapshot}", query: [], json: true },
  changeVolume: { method: "PATCH", path: "/v1/volumes/{volume}", query: [], json: true },
  checkLogin: { method: "POST", path: "/v1/sandboxes/{id}/check-login", query: [], json: false },
  checkProfile: { method: "POST", path: "/v1/profiles/{profile}/check", query: [], json: false },
  chooseFiles: { method: "POST", path: "/v1/sandboxes/{id}/browser/choose-files", query: [], json: true },
  click: { method: "POST", path: "/v1/sandboxes/{id}/browser/click", query: [], json: true },
  cloneVolume: { method: "POST", path: "/v1/volumes/{volume}/clone", query: [], json: true },
  closeTab: { method: "DELETE", path: "/v1/sandboxes/{id}/browser/tabs/{tab}", query: [], json: false },
  createConsoleLink: { method: "POST", path: "/v1/console-links", query: [], json: false },
  createKey: { method: "POST", path: "/v1/keys", query: [], json: true },
  createLiveLink: { method: "POST", path: "/v1/sandboxes/{id}/live-links", query: [], json: true },
  createSandbox: { method: "POST", path: "/v1/sandboxes", query: [], json: true },
  createSnapshot: { method: "POST", path: "/v1/sandboxes/{id}/snapshots", query: [], json: true },
  createVolume: { method: "POST", path: "/v1/volumes", query: [], json: true },
  decideApproval: { method: "POST", path: "/v1/approvals/{approval}", query: [], json: true },
  deleteFile: { method: "DELETE", path: "/v1/sandboxes/{id}/fs", query: ["path", "recursive"], json: false },
  deleteKey: { method: "DELETE", path: "/v1/keys/{key}", query: [], json: false },
  deleteProfile: { method: "DELETE", path: "/v1/profiles/{profile}", query: [], json: false },
  deleteRecording: { method: "DELETE", path: "/v1/recordings/{recording}", query: [], json: false },
  deleteSandbox: { method: "DELETE", path: "/v1/sandboxes/{id}", query: [], json: false },
  deleteSecret: { method: "DELETE", path: "/v1/secrets/{secret}", query: [], json: false },
  deleteSnapshot: { method: "DELETE", path: "/v1/snapshots/{snapshot}", query: [], json: false },
  deleteTemplate: { method: "DELETE", path: "/v1/templates/{name}", query: [], json: false },
  deleteVolume: { method: "DELETE", path: "/v1/volumes/{volume}", query: [], json: false },
  deleteWebhook: { method: "DELETE", path: "/v1/webhook", query: [], json: false },
  drainHost: { method: "PUT", path: "/v1/hosts/{host}/drain", query: [], json: false },
  exec: { method: "POST", path: "/v1/sandboxes/{id}/exec", query: [], json: true },
  execStream: { method: "POST", path: "/v1/sandboxes/{id}/exec/stream", query: [], json: true },
  exportCookies: { method: "GET", path: "/v1/sandboxes/{id}/cookies", query: [], json: false },
  exportProfileCookies: { method: "GET", path: "/v1/profiles/{profile}/cookies", query: [], json: false },
  exportRecording: { method: "GET", path: "/v1/recordings/{recording}/export", query: [], json: false },
  exportVolume: { method: "GET", path: "/v1/volumes/{volume}/export", query: [], json: false },
  forgetHost: { method: "DELETE", path: "/v1/hosts/{host}", query: [], json: false },
  forgetPasskeys: { method: "DELETE", path: "/v1/profiles/{profile}/passkeys", query: [], json: false },
  fork: { method: "POST", path: "/v1/sandboxes/{id}/fork", query: [], json: true },
  forkSnapshot: { method: "POST", path: "/v1/snapshots/{snapshot}/fork-tree", query: [], json: true },
  forkTree: { method: "POST", path: "/v1/sandboxes/{id}/fork-tree", query: [], json: true },
  getAccessibility: { method: "GET", path: "/v1/sandboxes/{id}/browser/accessibility", query: ["tab", "selector", "max_bytes"], json: false },
  getApproval: { method: "GET", path: "/v1/approvals/{approval}", query: [], json: false },
  getApprovalPicture: { method: "GET", path: "/v1/approvals/{approval}/picture", query: [], json: false },
  getBuild: { method: "GET", path: "/v1/templates/builds/{build}", query: [], json: false },
  getCommand: { method: "GET", path: "/v1/sandboxes/{id}/commands/{command}", query: [], json: false },
  getFrame: { method: "GET", path: "/v1/recordings/{recording}/frames/{frame}", query: [], json: false },
  getHealth: { method: "GET", path: "/healthz", query: [], json: false },
  getHost: { method: "GET", path: "/v1/host", query: [], json: false },
  getInteractiveLogin: { method: "GET", path: "/v1/interactive-logins/{login}", query: ["wait"], json: false },
  getLifecycle: { method: "GET", path: "/v1/sandboxes/{id}/lifecycle", query: [], json: false },
  getMarkdown: { method: "GET", path: "/v1/sandboxes/{id}/browser/markdown", query: ["tab", "selector", "max_bytes"], json: false },
  getMe: { method: "GET", path: "/v1/me", query: [], json: false },
  getMetrics: { method: "GET", path: "/metrics", query: [], json: false },
  getPDF: { method: "GET", path: "/v1/sandboxes/{id}/browser/pdf", query: ["tab", "paper", "landscape"], json: false },
  getPort: { method: "GET", path: "/v1/sandboxes/{id}/ports/{port}", query: [], json: false },
  getProfile: { method: "GET", path: "/v1/profiles/{profile}", query: [], json: false },
  getProfileScreenshot: { method: "GET", path: "/v1/profiles/{profile}/screenshot", query: [], json: false },
  getReadiness: { method: "GET", path: "/readyz", query: [], json: false },
  getRecording: { method: "GET", path: "/v1/recordings/{recording}", query: [], json: false },
  getSandbox: { method: "GET", path: "/v1/sandboxes/{id}", query: [], json: false },
  getScreenshot: { method: "GET", path: "/v1/sandboxes/{id}/browser/screenshot", query: ["tab", "full_page", "selector", "format"], json: false },
  getSecret: { method: "GET", path: "/v1/secrets/{secret}", query: [], json: false },
  getSnapshot: { method: "GET", path: "/v1/snapshots/{snapshot}", query: [], json: false },
  getTemplate: { method: "GET", path: "/v1/templates/{name}", query: [], json: false },
  getThumbnail: { method: "GET", path: "/v1/sandboxes/{id}/thumbnail", query: [], json: false },
  getTimeline: { method: "GET", path: "/v1/recordings/{recording}/timeline", query: [], json: false },
  getVolume: { method: "GET", path: "/v1/volumes/{volume}", query: [], json: false },
  getWebhook: { method: "GET", path: "/v1/webhook", query: [], json: false },
  giveCode: { method: "POST", path: "/v1/profiles/{profile}/code", query: [], json: true },
  hibernate: { method: "POST", path: "/v1/sandboxes/{id}/hibernate", query: [], json: true },
  importCookies: { method: "PUT", path: "/v1/sandboxes/{id}/cookies", query: ["url"], json: false },
  importProfileCookies: { method: "PUT", path: "/v1/profiles/{profile}/cookies", query: ["url"], json: false },
  killCommand: { method: "DELETE", path: "/v1/sandboxes/{id}/commands/{command}", query: [], json: false },
  listApprovals: { method: "GET", path: "/v1/approvals", query: [], json: false },
  listBuilds: { method: "GET", path: "/v1/templates/builds", query: [], json: false },
  listCommands: { method: "GET", path: "/v1/sandboxes/{id}/commands", query: [], json: false },
  listDir: { method: "GET", path: "/v1/sandboxes/{id}/fs/dir", query: ["path"], json: false },
  listDownloads: { method: "GET", path: "/v1/sandboxes/{id}/browser/downloads", query: [], json: false },
  listEgress: { method: "GET", path: "/v1/sandboxes/{id}/egress", query: [], json: false },
  listEvents: { method: "GET", path: "/v1/sandboxes/{id}/events", query: ["follow"], json: false },
  listHosts: { method: "GET", path: "/v1/hosts", query: [], json: false },
  listKeys: { method: "GET", path: "/v1/keys", query: [], json: false },
  listPersisted: { method: "GET", path: "/v1/persisted", query: [], json: false },
  listPorts: { method: "GET", path: "/v1/sandboxes/{id}/ports", query: [], json: false },
  listProfiles: { method: "GET", path: "/v1/profiles", query: [], json: false },
  listRecordings: { method: "GET", path: "/v1/recordings", query: ["sandbox_id"], json: false },
  listSandboxApprovals: { method: "GET", path: "/v1/sandboxes/{id}/approvals", query: [], json: false },
  listSandboxes: { method: "GET", path: "/v1/sandboxes", query: ["limit", "after"], json: false },
  listSecrets: { method: "GET", path: "/v1/secrets", query: [], json: false },
  listSnapshots: { method: "GET", path: "/v1/snapshots", query: ["sandbox_id", "before_host"], json: false },
  listTabs: { method: "GET", path: "/v1/sandboxes/{id}/browser/tabs", query: [], json: false },
  listTemplates: { method: "GET", path: "/v1/templates", query: [], json: false },
  listTenants: { method: "GET", path: "/v1/tenants", query: [], json: false },
  listVolumes: { method: "GET", path: "/v1/volumes", query: [], json: false },
  listWrites: { method: "GET", path: "/v1/sandboxes/{id}/writes", query: ["after", "limit"], json: false },
  loginProfile: { method: "POST", path: "/v1/profiles/{profile}/login", query: ["force"], json: false },
  makeDir: { method: "POST", path: "/v1/sandboxes/{id}/fs/dir", query: ["path"], json: false },
  navigate: { method: "POST", path: "/v1/sandboxes/{id}/browser/navigate", query: [], json: true },
  openTerminal: { method: "GET", path: "/v1/sandboxes/{id}/terminal", query: ["rows", "cols", "term", "cmd"], json: false },
  openTunnel: { method: "GET", path: "/v1/sandboxes/{id}/tunnel/{port}", query: [], json: false },
  pause: { method: "POST", path: "/v1/sandboxes/{id}/pause", query: [], json: false },
  prepareTemplate: { method: "POST", path: "/v1/templates/{name}/prepare", query: [], json: false },
  press: { method: "POST", path: "/v1/sandboxes/{id}/browser/press", query: [], json: true },
  promote: { method: "POST", path: "/v1/sandboxes/{id}/promote", query: [], json: true },
  putProfile: { method: "PUT", path: "/v1/profiles/{profile}", query: [], json: true },
  putSecret: { method: "PUT", path: "/v1/secrets/{secret}", query: [], json: true },
  putWebhook: { method: "PUT", path: "/v1/webhook", query: [], json: true },
  readBuildLog: { method: "GET", path: "/v1/templates/builds/{build}/logs", query: ["follow"], json: false },
  readDownload: { method: "GET", path: "/v1/sandboxes/{id}/browser/downloads/{download}", query: [], json: false },
  readFile: { method: "GET", path: "/v1/sandboxes/{id}/fs", query: ["path"], json: false },
  readOutput: { method: "GET", path: "/v1/sandboxes/{id}/commands/{command}/output", query: ["offset", "follow", "encoding"], json: false },
  reset: { method: "POST", path: "/v1/sandboxes/{id}/reset", query: [], json: true },
  resetProfile: { method: "POST", path: "/v1/profiles/{profile}/reset", query: [], json: false },
  resetVolume: { method: "POST", path: "/v1/volumes/{volume}/reset", query: [], json: false },
  resume: { method: "POST", path: "/v1/sandboxes/{id}/resume", query: [], json: false },
  revokeProfile: { method: "POST", path: "/v1/profiles/{profile}/revoke", query: [], json: false },
  revokeTokens: { method: "POST", path: "/v1/sandboxes/{id}/revoke-tokens", query: [], json: false },
  rollbackProfile: { method: "POST", path: "/v1/profiles/{profile}/rollback", query: [], json: true },
  setNetwork: { method: "PUT", path: "/v1/sandboxes/{id}/network", query: [], json: true },
  setProfileNetwork: { method: "PUT", path: "/v1/profiles/{profile}/network", query: [], json: true },
  setProxy: { method: "PUT", path: "/v1/sandboxes/{id}/proxy", query: [], json: true },
  setQuota: { method: "PUT", path: "/v1/tenants/{name}", query: [], json: true },
  setTenantNetwork: { method: "PUT", path: "/v1/tenants/{name}/network", query: [], json: true },
  startCommand: { method: "POST", path: "/v1/sandboxes/{id}/commands", query: [], json: true },
  startRecording: { method: "POST", path: "/v1/sandboxes/{id}/recordings", query: [], json: false },
  statFile: { method: "GET", path: "/v1/sandboxes/{id}/fs/stat", query: ["path"], json: false },
  stopRecording: { method: "POST", path: "/v1/recordings/{recording}/stop", query: [], json: false },
  suggestNetwork: { method: "GET", path: "/v1/sandboxes/{id}/egress/suggestion", query: [], json: false },
  suggestWrites: { method: "GET", path: "/v1/sandboxes/{id}/writes/suggestion", query: [], json: false },
  testWebhook: { method: "POST", path: "/v1/webhook/test", query: [], json: false },
  type: { method: "POST", path: "/v1/sandboxes/{id}/browser/type", query: [], json: true },
  undrainHost: { method: "DELETE", path: "/v1/hosts/{host}/drain", query: [], json: false },
  updateProfile: { method: "PATCH", path: "/v1/profiles/{profile}", query: [], json: true },
  verifySnapshot: { method: "POST", path: "/v1/snapshots/{snapshot}/verify", query: [], json: false },
  wake: { method: "POST", path: "/v1/sandboxes/{id}/wake", query: ["skip_login", "host"], json: false },
  writeFile: { method: "PUT", path: "/v1/sandboxes/{id}/fs", query: ["path", "mode"], json: false },
} as const;

export interface Operations {
  abandonCall: { input: object; reply: undefined };
  beginInteractiveLogin: { input: api.InteractiveLoginRequest; reply: api.InteractiveLogin };
  buildTemplate: { input: object; reply: api.Build };
  cancelInteractiveLogin: { input: object; reply: undefined };
  changeLifecycle: { input: api.LifecycleChange; reply: api.Lifecycle };
  changeSnapshot: { input: api.SnapshotChange; reply: api.Snapshot };
  changeVolume: { input: api.VolumeChange; reply: api.Volume };
  checkLogin: { input: object; reply: api.LoginCheck };
  checkProfile: { input: object; reply: api.ProfileOutcome };
  chooseFiles: { input: api.ChooseFilesRequest; reply: api.PageState };
  click: { input: api.ClickRequest; reply: api.PageState };
  cloneVolume: { input: api.VolumeCloneRequest; reply: api.Volume };
  closeTab: { input: object; reply: undefined };
  createConsoleLink: { input: object; reply: api.ConsoleLink };
  createKey: { input: api.KeyRequest; reply: api.Key };
  createLiveLink: { input: api.LiveLinkRequest; reply: api.LiveLink };
  createSandbox: { input: api.CreateRequest; reply: api.SandboxInfo };
  createSnapshot: { input: api.SnapshotRequest; reply: api.Snapshot };
  createVolume: { input: api.VolumeRequest; reply: api.Volume };
  decideApproval: { input: api.Decision; reply: api.DecidedApproval };
  deleteFile: { input: api.DeleteFileQuery; reply: undefined };
  deleteKey: { input: object; reply: undefined };
  deleteProfile: { input: object; reply: api.ProfileOutcome };
  deleteRecording: { input: object; reply: undefined };
  deleteSandbox: { input: object; reply: undefined };
  deleteSecret: { input: object; reply: undefined };
  deleteSnapshot: { input: object; reply: undefined };
  deleteTemplate: { input: object; reply: undefined };
  deleteVolume: { input: object; reply: undefined };
  deleteWebhook: { input: object; reply: undefined };
  drainHost: { input: object; reply: undefined };
  exec: { input: api.ExecRequest; reply: api.ExecResult };
  execStream: { input: api.ExecRequest; reply: undefined };
  exportCookies: { input: object; reply: { cookies: object[]; omitted?: string[] | undefined; origins: object[]; } };
  exportProfileCookies: { input: object; reply: { cookies: object[]; omitted?: string[] | undefined; origins: object[]; } };
  exportRecording: { input: object; reply: undefined };
  exportVolume: { input: object; reply: undefined };
  forgetHost: { input: object; reply: undefined };
  forgetPasskeys: { input: object; reply: api.Profile };
  fork: { input: api.ForkRequest; reply: api.Fork };
  forkSnapshot: { input: api.ForkTreeRequest; reply: api.ForkTree };
  forkTree: { input: api.ForkTreeRequest; reply: api.ForkTree };
  getAccessibility: { input: api.GetAccessibilityQuery; reply: api.PageText };
  getApproval: { input: object; reply: api.Approval };
  getApprovalPicture: { input: object; reply: undefined };
  getBuild: { input: object; reply: api.Build };
  getCommand: { input: object; reply: api.Command };
  getFrame: { input: object; reply: undefined };
  getHealth: { input: object; reply: api.Status };
  getHost: { input: object; reply: api.Host };
  getInteractiveLogin: { input: api.GetInteractiveLoginQuery; reply: api.InteractiveLogin };
  getLifecycle: { input: object; reply: api.Lifecycle };
  getMarkdown: { input: api.GetMarkdownQuery; reply: api.PageText };
  getMe: { input: object; reply: api.Key };
  getMetrics: { input: object; reply: undefined };
  getPDF: { input: api.GetPDFQuery; reply: undefined };
  getPort: { input: object; reply: api.Port };
  getProfile: { input: object; reply: api.Profile };
  getProfileScreenshot: { input: object; reply: undefined };
  getReadiness: { input: object; reply: api.Status };
  getRecording: { input: object; reply: api.Recording };
  getSandbox: { input: object; reply: api.SandboxInfo };
  getScreenshot: { input: api.GetScreenshotQuery; reply: undefined };
  getSecret: { input: object; reply: api.Secret };
  getSnapshot: { input: object; reply: api.Snapshot };
  getTemplate: { input: object; reply: api.Template };
  getThumbnail: { input: object; reply: undefined };
  getTimeline: { input: object; reply: api.Moment[] };
  getVolume: { input: object; reply: api.Volume };
  getWebhook: { input: object; reply: api.Webhook };
  giveCode: { input: api.Code; reply: api.Profile };
  hibernate: { input: api.HibernateRequest; reply: api.SandboxInfo };
  importCookies: { input: api.ImportCookiesQuery; reply: api.CookieImport };
  importProfileCookies: { input: api.ImportProfileCookiesQuery; reply: api.CookieImport };
  killCommand: { input: object; reply: undefined };
  listApprovals: { input: object; reply: api.Approval[] };
  listBuilds: { input: object; reply: api.Build[] };
  listCommands: { input: object; reply: api.Command[] };
  listDir: { input: api.ListDirQuery; reply: api.Directory };
  listDownloads: { input: object; reply: api.DownloadInfo[] };
  listEgress: { input: object; reply: api.Egress[] };
  listEvents: { input: api.ListEventsQuery; reply: api.SandboxEvent[] };
  listHosts: { input: object; reply: api.HostLoad[] };
  listKeys: { input: object; reply: api.Key[] };
  listPersisted: { input: object; reply: api.Persisted[] };
  listPorts: { input: object; reply: api.Port[] };
  listProfiles: { input: object; reply: api.Profile[] };
  listRecordings: { input: api.ListRecordingsQuery; reply: api.Recording[] };
  listSandboxApprovals: { input: object; reply: api.Approval[] };
  listSandboxes: { input: api.ListSandboxesQuery; reply: api.SandboxInfo[] };
  listSecrets: { input: object; reply: api.Secret[] };
  listSnapshots: { input: api.ListSnapshotsQuery; reply: api.Snapshot[] };
  listTabs: { input: object; reply: api.Tab[] };
  listTemplates: { input: object; reply: api.Template[] };
  listTenants: { input: object; reply: api.Tenant[] };
  listVolumes: { input: object; reply: api.Volume[] };
  listWrites: { input: api.ListWritesQuery; reply: api.Write[] };
  loginProfile: { input: api.LoginProfileQuery; reply: api.ProfileOutcome };
  makeDir: { input: api.MakeDirQuery; reply: api.FileInfo };
  navigate: { input: api.NavigateRequest; reply: api.PageState };
  openTerminal: { input: api.OpenTerminalQuery; reply: api.TerminalMessage };
  openTunnel: { input: object; reply: undefined };
  pause: { input: object; reply: undefined };
  prepareTemplate: { input: object; reply: api.Build };
  press: { input: api.PressRequest; reply: api.PageState };
  promote: { input: api.PromoteRequest; reply: api.Promotion };
  putProfile: { input: api.ProfileRequest; reply: api.Profile };
  putSecret: { input: api.SecretRequest; reply: api.Secret };
  putWebhook: { input: api.WebhookRequest; reply: api.Webhook };
  readBuildLog: { input: api.ReadBuildLogQuery; reply: undefined };
  readDownload: { input: object; reply: undefined };
  readFile: { input: api.ReadFileQuery; reply: undefined };
  readOutput: { input: api.ReadOutputQuery; reply: undefined };
  reset: { input: api.ResetRequest; reply: api.SandboxInfo };
  resetProfile: { input: object; reply: api.ProfileOutcome };
  resetVolume: { input: object; reply: api.Volume };
  resume: { input: object; reply: undefined };
  revokeProfile: { input: object; reply: api.ProfileOutcome };
  revokeTokens: { input: object; reply: api.SandboxInfo };
  rollbackProfile: { input: api.RollbackRequest; reply: api.ProfileOutcome };
  setNetwork: { input: api.Network; reply: api.Network };
  setProfileNetwork: { input: api.Network; reply: api.Profile };
  setProxy: { input: string | { password?: string | undefined; server: string; username?: string | undefined; }; reply: api.SandboxInfo };
  setQuota: { input: api.Quota; reply: api.Tenant };
  setTenantNetwork: { input: api.Network; reply: api.Tenant };
  startCommand: { input: api.ExecRequest; reply: api.Command };
  startRecording: { input: object; reply: api.Recording };
  statFile: { input: api.StatFileQuery; reply: api.FileInfo };
  stopRecording: { input: object; reply: api.Recording };
  suggestNetwork: { input: object; reply: api.Network };
  suggestWrites: { input: object; reply: api.Writes };
  testWebhook: { input: object; reply: api.Webhook };
  type: { input: api.TypeRequest; reply: api.PageState };
  undrainHost: { input: object; reply: undefined };
  updateProfile: { input: api.ProfilePatch; reply: api.Profile };
  verifySnapshot: { input: object; reply: undefined };
  wake: { input: api.WakeQuery; reply: api.SandboxInfo };
  writeFile: { input: api.WriteFileQuery; reply: api.WrittenFile };
}
