"""Fetch eight pages and invoices into out/, each in a sandbox of its own, four at a time.

Run set_up_shop.py first, and use an agent's key.
"""

import asyncio
import os
from pathlib import Path

from cubby import AsyncCubby, AsyncSandbox, Outcome

PAGES = ["orders", "reviews", "languages", "login"]
INVOICES = [f"invoices/INV-{number}.pdf" for number in (1042, 1037, 1029, 1016)]
OUT = Path("out")


async def fetch(sandbox: AsyncSandbox, path: str) -> Path:
    page = await sandbox.browser.navigate(f"{os.environ['SHOP_URL']}/{path}")
    if page.downloads:
        file = OUT / Path(path).name
        await sandbox.downloads.save(page.downloads[0], file)
    else:
        file = OUT / f"{path}.png"
        file.write_bytes(await sandbox.browser.screenshot())
    return file


def report(outcome: Outcome[str, Path]) -> None:
    print(outcome.sandbox_id, outcome.value if outcome.ok else f"{outcome.item}: {outcome.error}")


async def main() -> None:
    OUT.mkdir(exist_ok=True)
    async with AsyncCubby() as cubby:
        outcomes = await cubby.batch(
            PAGES + INVOICES, fetch, concurrency=4, on_outcome=report, profile="shop"
        )
    if failed := [outcome.item for outcome in outcomes if not outcome.ok]:
        raise SystemExit(f"These failed: {', '.join(failed)}")


asyncio.run(main())
