// Browses a sandbox's folders. Each read resets the sandbox's idle timer, so this pane does not poll.
import { call, get, path, withProof } from "../lib/api.js";
import { h, patch } from "../lib/dom.js";
import { bytes, count, foreign, when } from "../lib/format.js";
import { icon } from "../lib/icons.js";
import { failure, sieve } from "../lib/page.js";
import { button, confirmThen, loading, notice, table, toast } from "../lib/parts.js";

export function filesPane(root, signal, id) {
  const fs = (file, route = "") => path`/v1/sandboxes/${id}/fs` + route + path`?path=${file}`;
  const join = (folder, name) => `${folder.replace(/\/$/, "")}/${name}`;
  let latest;

  const open = async (folder) => {
    latest = folder;
    const entries = await call("GET", fs(folder, "/dir"), undefined, signal).then((listing) => listing.entries, (error) => error);
    if (latest !== folder || signal.aborted) return;
    const filter = sieve("Filter files", () => draw());
    const draw = () => patch(root, h("div.row.apart", trail(folder), h("div.row", tools(folder, entries))), content(folder, entries, filter));
    draw();
  };

  const trail = (folder) => {
    const names = folder.split("/").filter(Boolean);
    const step = (name, at) => h("button.quiet", { onclick: () => open(`/${names.slice(0, at).join("/")}`) }, foreign(name));
    return h("nav.trail", { "aria-label": "Folder" }, ["/", ...names].map(step));
  };

  const tools = (folder, entries) => {
    const onchange = async ({ target }) => {
      const files = [...target.files];
      target.value = "";
      const put = async () => {
        for (const file of files) await call("PUT", fs(join(folder, file.name)), file);
        toast(`Uploaded ${count(files.length, "file")}.`);
      };
      const taken = files.filter((file) => entries.some?.((entry) => entry.name === file.name));
      if (taken.length > 0) await confirmThen("Replace?", [foreign(taken.map((file) => file.name).join(", ")), " is there already."], "Replace", put);
      else await put().catch((error) => toast(error.message, "bad"));
      await open(folder);
    };
    return [
      button("Downloads", () => open("/downloads"), { kind: "quiet" }),
      button("Reload", () => open(folder), { picture: "reload", bare: true }),
      h("label.button", icon("upload"), "Upload", h("input.unseen", { type: "file", multiple: true, onchange })),
    ];
  };

  const content = (folder, entries, filter) => {
    if (entries instanceof Error) return h("div.card", entries.code === "file_not_found" ? notice("folder", "There is no such folder", "Go up, or upload a file to make it.") : failure(entries));
    if (entries.length === 0) return h("div.card", notice("folder", "This folder is empty", "Upload a file, or go up."));
    const name = (entry) => {
      const file = join(folder, entry.name);
      if (entry.is_dir) return h("button.entry", { onclick: () => open(file) }, icon("folder"), foreign(entry.name));
      if (entry.target) return h("span.entry", icon("link"), foreign(`${entry.name} → ${entry.target}`));
      return h("a.entry", { href: withProof(fs(file)), download: entry.name }, icon("file"), foreign(entry.name));
    };
    const remove = (entry) => async () => {
      const destroy = () => call("DELETE", `${fs(join(folder, entry.name))}&recursive=true`);
      if (await confirmThen("Delete it?", [foreign(entry.name), entry.is_dir ? " goes, with all that is in it." : " goes for good."], "Delete", destroy)) await open(folder);
    };
    const columns = [
      ["Name", name],
      ["Size", (entry) => !entry.is_dir && bytes(entry.size)],
      ["Changed", (entry) => Math.abs(entry.mtime) < 1e11 && when(entry.mtime * 1000, "")],
      ["", (entry) => button("Delete", remove(entry), { kind: "quiet", picture: "trash", bare: true, about: entry.name })],
    ];
    const sorted = entries.toSorted((a, b) => b.is_dir - a.is_dir);
    return filter.show(sorted, (entry) => [entry.name], (shown) => table("Files", columns, shown, (entry) => entry.name));
  };

  patch(root, loading());
  get(path`/v1/sandboxes/${id}`, signal).then(
    (box) => {
      if (box.status !== "hibernated") return open("/workspace");
      patch(root, h("div.card", notice("moon", "It is asleep", "Its files can be read only while it runs.", button("Wake it and show them", () => open("/workspace")))));
    },
    (error) => patch(root, failure(error), h("div.row.centre", button("Try again", () => open("/workspace")))),
  );
}
