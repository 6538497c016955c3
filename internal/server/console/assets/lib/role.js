// The key that the session signed in with. Pages offer only what its role allows; the server enforces that.

let key;

export const currentKey = () => key;

export function setCurrentKey(given) {
  key = given;
}

/** Reports whether the key has no role, and so may do all that its tenant may. */
export const isOwner = () => key !== undefined && !key.role;

/** Reports whether the key may see and decide the requests that wait for approval. */
export const mayDecide = () => isOwner() || key?.role === "approver";
