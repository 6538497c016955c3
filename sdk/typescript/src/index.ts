/// <reference lib="esnext.disposable" preserve="true" />
/// <reference types="node" preserve="true" />
// The TypeScript SDK of Cubby. It is compiled to CommonJS alone, so that import and require share one copy of each class.
export { Cubby } from "./cubby.js";
export * from "./errors.js";

export type { Keys, Secrets, Tenants } from "./account.js";
export type { BatchOptions, BatchOutcome, BatchTask } from "./batch.js";
export type { Browser, Target } from "./browser.js";
export type { Commands, ExecOptions, OutputOptions, StartOptions } from "./commands.js";
export type { Content } from "./content.js";
export type { Cookies, CookieSource, StorageState } from "./cookies.js";
export type { DownloadRef, Downloads } from "./downloads.js";
export type { Files, WriteOptions } from "./files.js";
export type * as api from "./generated/types.js";
export type { CommandResult, CommandStream, OutputChunk } from "./output.js";
export type { InteractiveLogins, Webhook } from "./people.js";
export type { Ports } from "./ports.js";
export type { Profiles } from "./profiles.js";
export type { Recordings } from "./recordings.js";
export type { Forks, Sandbox } from "./sandbox.js";
export type { CreateOptions, Sandboxes } from "./sandboxes.js";
export type { CubbyOptions, HeldWriteListener } from "./settings.js";
export type { Snapshots } from "./snapshots.js";
export type { BuildLogOptions, BuildOptions, Templates } from "./templates.js";
export type { Terminal } from "./terminal.js";
export type { CallOptions } from "./transport.js";
export type { Volumes } from "./volumes.js";
export type { Approvals, WriteRecords } from "./writes.js";
