"""Hibernate a sandbox in the middle of its work, and carry on from another client.

Run set_up_shop.py first, and use an agent's key.
"""

from cubby import Cubby

with Cubby() as cubby, cubby.sandboxes.create(profile="shop") as sandbox:
    with sandbox.page() as page:
        page.evaluate("window.draft = 'only in memory'")
    print("It is", sandbox.hibernate(reason="waiting for an approval").status)

    # Days later, another program needs only its id. Any use wakes it.
    with Cubby() as later, later.sandboxes.get(sandbox.id).page() as page:
        print("It is", sandbox.refresh().status)
        print(f"{page.inner_text('h1')}: the draft is {page.evaluate('draft')}")
