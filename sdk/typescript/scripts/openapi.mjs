// Turns Cubby's OpenAPI document into TypeScript.

/** Playwright and Puppeteer call these operations through a URL, so the SDK has no call for them. */
const LEFT_OUT = ["connectCDP", "launchCDP"];

/** These names are taken, by the SDK's classes, by Playwright or by JavaScript. */
const RENAMED = { Sandbox: "SandboxInfo", Page: "PageState", Download: "DownloadInfo", Event: "SandboxEvent", Storage: "HostStorage" };

const HEADER = "// Written by `npm run generate`, from /openapi.json. Do not edit.\n";

export async function fetchDocument() {
  const { CUBBY_API, CUBBY_API_KEY } = process.env;
  if (!CUBBY_API || !CUBBY_API_KEY) throw new Error("set CUBBY_API and CUBBY_API_KEY");
  const reply = await fetch(`${CUBBY_API}/openapi.json`, { headers: { authorization: `Bearer ${CUBBY_API_KEY}` }, redirect: "error" });
  if (!reply.ok) throw new Error(`/openapi.json answered ${reply.status}`);
  return reply.json();
}

function operationsOf(document) {
  return Object.entries(document.paths)
    .flatMap(([path, item]) => Object.entries(item).map(([method, operation]) => ({ ...operation, path, method: method.toUpperCase() })))
    .filter((operation) => !LEFT_OUT.includes(operation.operationId) && !operation.tags?.includes("pandastack"))
    .sort((a, b) => (a.operationId < b.operationId ? -1 : 1));
}

function camelCase(name) {
  if (!/^[a-z][a-z0-9]*(_[a-z][a-z0-9]*)*$/.test(name)) throw new Error(`the field ${name} would not come back from camelCase`);
  return name.replace(/_([a-z])/g, (_, letter) => letter.toUpperCase());
}

/** Collects the named types that the operations lead to. */
class Types {
  declared = new Map();
  /** Whether each field is a map, whose keys are the user's. */
  isMap = new Map();

  constructor(schemas) {
    this.schemas = schemas;
  }

  of(schema, prefix = "") {
    if (schema.$ref) return prefix + this.declare(schema.$ref.split("/").at(-1));
    const choices = schema.oneOf ?? schema.anyOf;
    if (choices) return choices.map((choice) => this.of(choice, prefix)).join(" | ");
    if (schema.enum) return schema.enum.map((value) => JSON.stringify(value)).join(" | ");
    const type = [schema.type].flat().find((name) => name !== "null");
    if (type === "array") return this.of(schema.items, prefix).replace(/^.* \| .*$/, "($&)") + "[]";
    if (type === "object" && schema.additionalProperties) return `Record<string, ${this.of(schema.additionalProperties, prefix)}>`;
    if (type === "object" && !schema.properties) return "object";
    if (type === "object") return `{ ${this.fields(schema, prefix).map((field) => field.code).join(" ")} }`;
    return { integer: "number", number: "number", string: "string", boolean: "boolean" }[type] ?? "unknown";
  }

  fields({ properties = {}, required = [] }, prefix) {
    return Object.entries(properties).map(([name, schema]) => {
      // src/names.ts tells a list from a map of the same name by its value.
      if (schema.type !== "array") this.noteMap(name, Boolean(schema.additionalProperties));
      const type = this.of(schema, prefix);
      return { doc: schema.description, code: camelCase(name) + (required.includes(name) ? `: ${type};` : `?: ${type} | undefined;`) };
    });
  }

  noteMap(name, map) {
    if (this.isMap.get(name) === !map) throw new Error(`${name} is a map in one place and not in another, which src/names.ts cannot tell apart`);
    this.isMap.set(name, map);
  }

  declare(original, schema = this.schemas[original]) {
    const name = RENAMED[original] ?? original;
    if (this.declared.has(name)) return name;
    this.declared.set(name, "");
    const lines = this.fields(schema).map(({ doc, code }) => `${doc ? `  /** ${doc.replaceAll("*/", "*\\/")} */\n` : ""}  ${code}\n`);
    this.declared.set(name, lines.length ? `export interface ${name} {\n${lines.join("")}}\n` : `export type ${name} = ${this.of(schema)};\n`);
    return name;
  }
}

function describe(operation, types) {
  const { operationId: id, method, path } = operation;
  const query = (operation.parameters ?? []).filter((parameter) => parameter.in === "query");
  const body = operation.requestBody?.content["application/json"]?.schema;
  const replies = Object.entries(operation.responses).find(([status]) => status.startsWith("2"))?.[1].content ?? {};
  const reply = replies["application/json"]?.schema;
  // The contents of streams and forms need types too.
  const parts = Object.values(operation.requestBody?.content["multipart/form-data"]?.schema.properties ?? {});
  const events = (replies["text/event-stream"]?.schema.oneOf ?? []).map((event) => event.properties.data.contentSchema);
  for (const schema of [...parts, ...events]) types.of(schema);

  const inputs = body ? [types.of(body, "api.")] : [];
  if (query.length) {
    const properties = Object.fromEntries(query.map(({ name, schema }) => [name, schema]));
    const required = query.filter((parameter) => parameter.required).map(({ name }) => name);
    inputs.push(`api.${types.declare(`${id[0].toUpperCase()}${id.slice(1)}Query`, { properties, required })}`);
  }
  return {
    route: `  ${id}: { method: "${method}", path: "${path}", query: [${query.map(({ name }) => `"${name}"`).join(", ")}], json: ${Boolean(body)} },\n`,
    shape: `  ${id}: { input: ${inputs.join(" & ") || "object"}; reply: ${reply ? types.of(reply, "api.") : "undefined"} };\n`,
  };
}

/** Returns the text of each file of src/generated. */
export function render(document) {
  const types = new Types(document.components.schemas);
  const operations = operationsOf(document).map((operation) => describe(operation, types));
  const maps = [...types.isMap].filter(([, map]) => map).map(([name]) => `"${name}"`).sort();
  return {
    "types.ts": [HEADER, ...[...types.declared.keys()].sort().map((name) => types.declared.get(name))].join("\n"),
    "operations.ts": [
      `${HEADER}import type * as api from "./types.js";\n`,
      `export const MAP_FIELDS: ReadonlySet<string> = new Set([${maps.join(", ")}]);\n`,
      `export const ROUTES = {\n${operations.map(({ route }) => route).join("")}} as const;\n`,
      `export interface Operations {\n${operations.map(({ shape }) => shape).join("")}}\n`,
    ].join("\n"),
  };
}
