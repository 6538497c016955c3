"""Run one script in a sandbox of its own, and bring back what it makes, into out/.

Run set_up_shop.py first, and use an agent's key.
"""

import os
from pathlib import Path

from cubby import Cubby

SCRIPT = Path(__file__).with_name("one_task_script.py")
env = {"SHOP_URL": os.environ["SHOP_URL"]}

with Cubby() as cubby, cubby.sandboxes.create(profile="shop") as sandbox:
    sandbox.files.upload(SCRIPT, "task.py")
    with sandbox.stream("python3 task.py", env=env, timeout_seconds=900, check=True) as output:
        for chunk in output:
            print(chunk.text, end="", flush=True)
    for entry in sandbox.files.list("out"):
        # The guest has chosen the name, so it must not choose the folder too.
        local = Path("out", Path(entry.name).name)
        print(local, sandbox.files.download(f"out/{entry.name}", local), "bytes")
