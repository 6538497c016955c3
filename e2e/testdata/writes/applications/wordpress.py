from change import WORD, Change
from playwright.sync_api import Page


def search(page: Page, url: str, title: str) -> None:
    page.goto(f"{url}/wp-admin/edit.php")
    page.fill("#post-search-input", title)
    page.click("#search-submit")
    page.wait_for_url(f"**s={title}*")


def link(page: Page, selector: str) -> str:
    return str(page.locator(selector).first.evaluate("(link) => link.href"))


def read(page: Page, url: str, title: str) -> str:
    # The dashboard asks for nearby events with a POST.
    with page.expect_response(lambda reply: "community-events" in (reply.request.post_data or "")):
        page.goto(f"{url}/wp-admin/")
    search(page, url, title)
    # The page does this by itself every few seconds.
    with page.expect_response("**/admin-ajax.php"):
        page.evaluate("wp.heartbeat.connectNow()")
    page.goto(link(page, ".row-actions .view a"))
    return page.inner_text("body")


def change(page: Page, url: str) -> Change:
    """Publishes a post, through the API that the editor uses."""
    page.goto(f"{url}/wp-admin/edit.php")
    nonce = page.request.get(f"{url}/wp-admin/admin-ajax.php?action=rest-nonce").text()
    fields = {"_wpnonce": nonce, "title": WORD, "status": "publish"}
    return Change("/index.php?rest_route=/wp/v2/posts", fields)


def autosave_in_heartbeat(page: Page, url: str) -> Change:
    """Overwrites a draft."""
    search(page, url, "teapot")
    post = str(page.get_attribute("#the-list tr", "id")).removeprefix("post-")
    nonce = page.evaluate("heartbeatSettings.nonce")
    editor = page.request.get(f"{url}/wp-admin/post.php?post={post}&action=edit").text()
    post_nonce = editor.partition('name="_wpnonce" value="')[2].partition('"')[0]
    draft = {"post_id": post, "_wpnonce": post_nonce, "post_type": "post", "post_title": WORD}
    fields = {f"data[wp_autosave][{name}]": value for name, value in draft.items()}
    return Change("/wp-admin/admin-ajax.php", fields | {"action": "heartbeat", "_nonce": nonce})


OWN_WAYS = {"an autosave in a heartbeat": autosave_in_heartbeat}


def trash_post(page: Page, url: str) -> None:
    search(page, url, "kettle")
    page.request.get(link(page, ".row-actions .trash a"))


def trash_comment(page: Page, url: str) -> None:
    page.goto(f"{url}/wp-admin/edit-comments.php")
    page.request.get(link(page, ".row-actions .trash a"))


def log_out(page: Page, url: str) -> None:
    page.goto(f"{url}/wp-admin/edit.php")
    page.request.get(link(page, "#wp-admin-bar-logout a"))
