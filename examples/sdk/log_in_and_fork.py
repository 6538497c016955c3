"""Start a sandbox that is logged in to the demo shop, and fork it.

Run set_up_shop.py first, and use an agent's key.
"""

from cubby import Cubby

# The profile's first use logs in. No sandbox of the profile ever has the password.
with Cubby() as cubby, cubby.sandboxes.create(profile="shop") as sandbox:
    with sandbox.page() as page:
        print("The sandbox:", page.inner_text("h1"))
        page.evaluate("document.querySelector('h1').textContent += ', with a note'")

    # A fork is a copy of the running machine, with its open page.
    with sandbox.fork() as fork:
        print("Its fork:", fork.browser.markdown(selector="h1").text.strip("# \n"))
        # The profile is read-only, so this click changes nothing at the shop.
        for write in fork.browser.click("#sign-out").writes:
            if not write.allowed:
                print("Refused:", write.method, write.url)
