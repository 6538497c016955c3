// The console's page for an interactive login.
import { call, get, path } from "../lib/api.js";
import { crumb, go, heading } from "../lib/page.js";
import { button, toast } from "../lib/parts.js";
import { createViewer } from "../viewer/viewer.js";

export function loginPage(root, signal, id) {
  const route = path`/v1/interactive-logins/${id}`;
  const cancel = async () => {
    await call("DELETE", route).catch((error) => error.code === "not_found" || Promise.reject(error));
    go("/console/profiles");
  };
  const onState = ({ login, profile }) => {
    if (login.status !== "done") return;
    toast(`Profile ${profile} is logged in.`, "good");
    go(path`/console/profiles/${profile}`);
  };
  const link = async () => (await get(route, signal)).live_url;
  root.append(crumb("Profiles", "/console/profiles"), heading("Log in by hand", "", button("Cancel", cancel)), createViewer({ link, signal, onState }));
}
