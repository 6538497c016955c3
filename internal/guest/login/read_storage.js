// Returns an origin's storage in the form of Playwright's storageState.
// Cubby extends Playwright's encoding of values with maps, sets, blobs and keys.
(async ({ origin, databases }) => {
  if (location.origin !== origin) throw new Error("the page has left the origin");
  // A larger database is a cache, and no part of a login.
  const maxDatabaseLength = 4 << 20;
  const maxRecords = 20_000;
  const leftOut = new Set();
  const leaveOut = (database, why) =>
    leftOut.add(`IndexedDB ${JSON.stringify(database.name)} of ${origin}: ${why}`);

  const done = (request) =>
    new Promise((resolve, reject) => {
      request.onsuccess = () => resolve(request.result);
      request.onerror = () => reject(request.error);
    });
  const base64 = (buffer, offset, length) => new Uint8Array(buffer, offset, length).toBase64();
  const arrayKinds = {
    Int8Array: "i8", Uint8Array: "ui8", Uint8ClampedArray: "ui8c", Int16Array: "i16", Uint16Array: "ui16",
    Int32Array: "i32", Uint32Array: "ui32", Float32Array: "f32", Float64Array: "f64",
    BigInt64Array: "bi64", BigUint64Array: "bui64",
  };

  async function encode(value, seen) {
    const each = async (list) => {
      const encoded = [];
      for (const item of list) encoded.push(await encode(item, seen));
      return encoded;
    };
    if (Object.is(value, -0)) return { v: "-0" };
    const isNonFinite = typeof value === "number" && !Number.isFinite(value);
    if (value === undefined || value === null || isNonFinite) return { v: String(value) };
    if (typeof value === "bigint") return { bi: String(value) };
    if (typeof value !== "object") return value;
    if (seen.has(value)) return { ref: seen.get(value) };
    const kind = value.constructor?.name;
    if (value instanceof Date) return { d: value.toJSON() };
    if (value instanceof RegExp) return { r: { p: value.source, f: value.flags } };
    if (value instanceof ArrayBuffer) return { ab: { b: base64(value) } };
    if (ArrayBuffer.isView(value)) {
      return { ta: { b: base64(value.buffer, value.byteOffset, value.byteLength), k: arrayKinds[kind] } };
    }
    if (value instanceof Blob) {
      return { blob: { b: base64(await value.arrayBuffer()), type: value.type, name: value.name } };
    }
    if (globalThis.CryptoKey && value instanceof CryptoKey) {
      // This throws for a key that was made never to leave its browser.
      const jwk = await crypto.subtle.exportKey("jwk", value);
      return { key: { jwk, algorithm: await encode(value.algorithm, seen), usages: value.usages } };
    }
    const id = seen.size + 1;
    seen.set(value, id);
    if (Array.isArray(value)) return { a: await each(value), id };
    if (value instanceof Map) return { map: await each([...value].flat()), id };
    if (value instanceof Set) return { set: await each(value), id };
    const values = await each(Object.values(value));
    return { o: Object.keys(value).map((k, index) => ({ k, v: values[index] })), id };
  }

  const keyPathOf = ({ keyPath }) =>
    Array.isArray(keyPath) ? { keyPathArray: keyPath } : { keyPath: keyPath ?? undefined };

  async function readStore(database, name) {
    const store = database.transaction(name).objectStore(name);
    const indexes = [...store.indexNames].map((each) => store.index(each));
    const [keys, values] = await Promise.all([
      done(store.getAllKeys(null, maxRecords + 1)),
      done(store.getAll(null, maxRecords + 1)),
    ]);
    if (keys.length > maxRecords) return null;
    const records = [];
    for (const [index, key] of keys.entries()) {
      try {
        const record = { valueEncoded: await encode(values[index], new Map()) };
        if (store.keyPath === null) record.keyEncoded = await encode(key, new Map());
        records.push(record);
      } catch {
        leaveOut(database, "a record with a key that cannot be exported");
      }
    }
    return {
      name, autoIncrement: store.autoIncrement, ...keyPathOf(store), records,
      indexes: indexes.map((index) => ({
        name: index.name, ...keyPathOf(index), multiEntry: index.multiEntry, unique: index.unique,
      })),
    };
  }

  const saved = [];
  for (const { name } of await indexedDB.databases()) {
    if (databases && !databases.includes(name)) continue;
    const database = await done(indexedDB.open(name));
    try {
      const stores = await Promise.all([...database.objectStoreNames].map((store) => readStore(database, store)));
      const text = JSON.stringify(stores);
      if (stores.includes(null)) leaveOut(database, `it has a store of over ${maxRecords} records`);
      else if (text.length > maxDatabaseLength) leaveOut(database, `it is over ${maxDatabaseLength >> 20} MiB`);
      else saved.push({ name, version: database.version, stores: JSON.parse(text) });
    } finally {
      database.close();
    }
  }
  const items = (storage) =>
    Array.from({ length: storage.length }, (_, index) => storage.key(index))
      .map((name) => ({ name, value: storage.getItem(name) }));
  return {
    origin,
    localStorage: items(localStorage),
    sessionStorage: items(sessionStorage),
    indexedDB: saved,
    leftOut: [...leftOut],
  };
})
