// Calls the API with both parts of the session: its cookie, and a proof in localStorage that only this origin can read.

const PROOF = "cubby.proof";
const READ_LIMIT = 20_000;

/** Fires `online`, `offline`, `signedout`, and `replaced` when another tab has signed in or out. */
export const connection = new EventTarget();
addEventListener("storage", (event) => event.key === PROOF && connection.dispatchEvent(new Event("replaced")));

export class ApiError extends Error {
  constructor(message, code) {
    super(message);
    this.code = code;
  }

  get isOutage() {
    return this.code === "unreachable" || this.code === "not_ready";
  }
}

let clockOffset = 0;

/** Returns the server's time, to about a second. The clock of a person's device may be wrong. */
export const serverNow = () => Date.now() + clockOffset;

function noteServerTime(response) {
  const offset = Date.parse(response.headers.get("Date")) - Date.now();
  // The header has whole seconds, so following every small difference would make a countdown jump.
  if (Math.abs(offset - clockOffset) > 2000) clockOffset = offset;
}

export const hasSession = () => localStorage.getItem(PROOF) !== null;

/** A template tag that escapes each value in a path, as in path`/v1/profiles/${name}`. */
export const path = (parts, ...values) => String.raw({ raw: parts }, ...values.map(encodeURIComponent));

/** Adds the proof to the URL of a GET that cannot carry a header: an image, a download or a WebSocket. */
export const withProof = (address) => `${address}${address.includes("?") ? "&" : "?"}proof=${localStorage.getItem(PROOF)}`;

export async function send(method, address, body, signal) {
  const headers = { "Cubby-Proof": localStorage.getItem(PROOF) ?? "none" };
  let response;
  try {
    response = await fetch(address, { method, headers, signal, body: body instanceof Blob ? body : JSON.stringify(body) });
  } catch {
    if (signal?.aborted && signal.reason.name !== "TimeoutError") throw signal.reason;
  }
  const refusal = response?.ok ? undefined : await response?.json().catch(() => undefined);
  // A proxy may answer in place of a server that is down.
  if (!response || (!response.ok && !refusal?.code)) {
    connection.dispatchEvent(new Event("offline"));
    throw new ApiError("the server does not answer; check that it is running", "unreachable");
  }
  noteServerTime(response);
  connection.dispatchEvent(new Event("online"));
  if (!refusal) return response;
  if (response.status === 401 && address.startsWith("/v1/")) forget();
  throw new ApiError(refusal.error, refusal.code);
}

export async function call(method, address, body, signal) {
  const response = await send(method, address, body, signal);
  return response.status === 204 ? undefined : response.json();
}

/** Makes a GET with a timeout, because a connection can die silently. */
export const get = (address, signal) => call("GET", address, undefined, AbortSignal.any([AbortSignal.timeout(READ_LIMIT), ...(signal ? [signal] : [])]));

export async function signIn(credential) {
  localStorage.setItem(PROOF, (await call("POST", "/console/session", credential)).proof);
}

export async function signOut() {
  await call("DELETE", "/console/session").catch((error) => {
    if (error.code !== "unauthorized") throw error;
  });
  forget();
}

function forget() {
  localStorage.removeItem(PROOF);
  connection.dispatchEvent(new Event("signedout"));
}
