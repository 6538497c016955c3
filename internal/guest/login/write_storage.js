// Removes some entries from an origin's storage, and puts in others, as read_storage.js or Playwright saved them.
(async ({ dropped, added }) => {
  if (location.origin !== added.origin) throw new Error("the page has left the origin");
  for (const kind of ["localStorage", "sessionStorage"]) {
    for (const { name } of dropped[kind] ?? []) window[kind].removeItem(name);
    for (const { name, value } of added[kind] ?? []) window[kind].setItem(name, value);
  }

  const arrayKinds = {
    i8: Int8Array, ui8: Uint8Array, ui8c: Uint8ClampedArray, i16: Int16Array, ui16: Uint16Array, i32: Int32Array,
    ui32: Uint32Array, f32: Float32Array, f64: Float64Array, bi64: BigInt64Array, bui64: BigUint64Array,
  };
  const bytes = ({ b }) => Uint8Array.fromBase64(b).buffer;

  async function decode(encoded, seen) {
    if (typeof encoded !== "object" || encoded === null) return encoded;
    const { v, ref, d, bi, r, ab, ta, blob, key, a, map, set, o, id } = encoded;
    if (v) return v === "undefined" ? undefined : v === "null" ? null : Number(v);
    if (ref) return seen.get(ref);
    if (d !== undefined) return new Date(d ?? NaN);
    if (bi) return BigInt(bi);
    if (r) return new RegExp(r.p, r.f);
    if (ab) return bytes(ab);
    if (ta) return new (arrayKinds[ta.k] ?? DataView)(bytes(ta));
    if (blob) {
      return blob.name === undefined ? new Blob([bytes(blob)], blob) : new File([bytes(blob)], blob.name, blob);
    }
    if (key) return crypto.subtle.importKey("jwk", key.jwk, await decode(key.algorithm, seen), true, key.usages);
    const value = a ? [] : map ? new Map() : set ? new Set() : {};
    seen.set(id, value);
    for (const item of a ?? []) value.push(await decode(item, seen));
    for (const item of set ?? []) value.add(await decode(item, seen));
    for (let at = 0; at < map?.length; at += 2) {
      value.set(await decode(map[at], seen), await decode(map[at + 1], seen));
    }
    for (const { k, v: item } of o ?? []) {
      Object.defineProperty(value, k, { value: await decode(item, seen), enumerable: true, writable: true });
    }
    return value;
  }

  const keyPathOf = (saved) => saved.keyPathArray ?? saved.keyPath;

  function open({ name, stores }, version) {
    return new Promise((resolve, reject) => {
      const request = indexedDB.open(name, version);
      request.onupgradeneeded = () => {
        for (const saved of stores.filter((each) => !request.result.objectStoreNames.contains(each.name))) {
          const options = { keyPath: keyPathOf(saved), autoIncrement: saved.autoIncrement };
          const store = request.result.createObjectStore(saved.name, options);
          for (const index of saved.indexes ?? []) store.createIndex(index.name, keyPathOf(index), index);
        }
      };
      request.onsuccess = () => resolve(request.result);
      request.onerror = () => reject(request.error);
      request.onblocked = () => reject(new Error("an open page holds an older version of a database"));
    });
  }

  // A database is refilled and not deleted, which would wait for every page that has it open.
  async function refill(database, name, saved) {
    const records = [];
    for (const record of saved) {
      records.push([
        "value" in record ? record.value : await decode(record.valueEncoded, new Map()),
        "key" in record ? record.key : await decode(record.keyEncoded, new Map()),
      ]);
    }
    const transaction = database.transaction(name, "readwrite");
    const store = transaction.objectStore(name);
    store.clear();
    for (const [value, key] of records) store.put(value, store.keyPath === null ? key : undefined);
    await new Promise((resolve, reject) => {
      transaction.oncomplete = resolve;
      transaction.onabort = () => reject(transaction.error);
    });
  }

  const versions = new Map((await indexedDB.databases()).map(({ name, version }) => [name, version]));
  const emptied = (dropped.indexedDB ?? [])
    .filter(({ name }) => versions.has(name))
    .map(({ name }) => ({ name, version: 1, stores: [] }));
  for (const saved of [...emptied, ...(added.indexedDB ?? [])]) {
    const database = await open(saved, Math.max(saved.version, versions.get(saved.name) ?? 1));
    try {
      for (const name of database.objectStoreNames) {
        await refill(database, name, saved.stores.find((store) => store.name === name)?.records ?? []);
      }
    } finally {
      database.close();
    }
  }
})
