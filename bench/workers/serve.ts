// The protocol between the benchmark and a worker: a line of JSON for each request, and one for its result.
// A worker first prints an empty result, to say that it has started.
import { createInterface } from "node:readline";

export interface Request {
  action: string;
  url: string;
  selector: string;
}

/** An action returns a text, a picture or nothing. */
export type Action = (request: Request) => Promise<string | Buffer | void>;

/** Times and answers each request until the input ends. A failed action ends the process. */
export async function serve(actions: Record<string, Action>): Promise<void> {
  console.log("{}");
  for await (const line of createInterface({ input: process.stdin })) {
    const request = JSON.parse(line) as Request;
    const action = actions[request.action];
    if (!action) throw new Error(`there is no action ${request.action}`);
    const start = performance.now();
    const value = await action(request);
    const milliseconds = performance.now() - start;
    const content = Buffer.isBuffer(value) ? { picture: value.toString("base64") } : { text: value };
    console.log(JSON.stringify({ milliseconds, ...content }));
  }
  // An open browser or connection would keep the process alive.
  process.exit();
}
