"""Create the profile "shop", which the other examples fork.

This is the only example that needs the password, and a key with no role. Give the others an
agent's key: export CUBBY_API_KEY=$(cubby key create --role agent --profile shop)
"""

import os

from cubby import Cubby

shop = os.environ["SHOP_URL"]
live_updates = shop.replace("https://", "wss://") + "/ws"

with Cubby() as cubby:
    cubby.profiles.set(
        "shop",
        reason="the SDK's examples read its orders",
        network={"allow": [shop]},
        start_url=f"{shop}/orders",
        login={
            "url": f"{shop}/login",
            "user": os.environ["SHOP_USER"],
            "password": os.environ["SHOP_PASSWORD"],
        },
        # No task can take the session, or change anything at the shop.
        cookies="sealed",
        # A WebSocket counts as a write, and the page of orders opens one.
        writes={"default": "deny", "allow": [{"url": live_updates}]},
    )
