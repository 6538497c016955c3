// Makes browser calls through the TypeScript SDK, in the sandbox whose id is the argument.
import { Cubby } from "../../sdk/typescript/src/index.js";
import { serve } from "./serve.js";

async function main(sandboxId: string): Promise<void> {
  const { browser } = await new Cubby().sandboxes.get(sandboxId);
  await serve({
    navigate: async ({ url }) => (await browser.navigate(url)).url,
    click: async ({ selector }) => (await browser.click(selector)).url,
    screenshot: () => browser.screenshot(),
  });
}

void main(process.argv[2]!);
