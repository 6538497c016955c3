"""Attach browser-use to a logged-in sandbox: browser_use_agent.py "What is my newest order?"

It needs `pip install browser-use`, and the variables of agent_loop.py.
Run set_up_shop.py first, and use an agent's key.
"""

import asyncio
import os
import sys

from cubby import AsyncCubby

# browser-use reads these as it is imported. Without them it also calls its makers' servers.
for switch in ("ANONYMIZED_TELEMETRY", "BROWSER_USE_CLOUD_SYNC", "BROWSER_USE_VERSION_CHECK"):
    os.environ.setdefault(switch, "false")

from browser_use import Agent, Browser, ChatOpenAI  # type: ignore[import-not-found]  # noqa: E402


async def main(task: str) -> None:
    model = ChatOpenAI(
        base_url=os.environ["OPENAI_BASE_URL"],
        model=os.environ["OPENAI_MODEL"],
        api_key=os.environ.get("OPENAI_API_KEY", "none"),
    )
    async with AsyncCubby() as cubby, cubby.sandboxes.create(profile="shop") as sandbox:
        agent = Agent(
            task=task,
            llm=model,
            browser=Browser(cdp_url=sandbox.cdp_url),
            use_judge=False,
            # Its own handler of Ctrl-C exits without leaving the block.
            enable_signal_handler=False,
        )
        history = await agent.run(max_steps=20)
    if not history.is_successful():
        raise SystemExit("The agent did not finish its task.")
    print(history.final_result())


if len(sys.argv) != 2 or not {"OPENAI_BASE_URL", "OPENAI_MODEL"} <= os.environ.keys():
    raise SystemExit(__doc__)
asyncio.run(main(sys.argv[1]))
