// Compiles src into dist. npm runs this when it installs or packs the folder, and does not fetch the compiler first.
import { execFileSync } from "node:child_process";
import { existsSync, rmSync } from "node:fs";
import { join } from "node:path";
import { fileURLToPath } from "node:url";

const folder = fileURLToPath(new URL("..", import.meta.url));
const compiler = join(folder, "node_modules/typescript/bin/tsc");
// Keep standard output free for npm: `npm pack` prints the tarball's name there.
const run = (...args) => execFileSync(process.execPath, args, { cwd: folder, stdio: ["ignore", 2, 2] });

if (!existsSync(compiler)) {
  if (!process.env.npm_execpath) throw new Error("run this as: npm run prepare");
  // The outer npm passes its own settings down, and they must not apply here.
  const own = ["--global=false", "--dry-run=false", "--include=dev", "--no-save", "--no-package-lock"];
  run(process.env.npm_execpath, "install", "--prefix", folder, ...own, "--ignore-scripts", "--no-audit", "--no-fund");
}
rmSync(join(folder, "dist"), { recursive: true, force: true });
// Skip the type check, which would triple the time of an install. `make lint` runs it.
run(compiler, "--noCheck");
