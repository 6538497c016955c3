from change import JSON, WORD, Change
from playwright.sync_api import Page

RUN_IN_KERNEL = """async (token) => {
    const session = {path: "notes.ipynb", type: "notebook", name: "", kernel: {name: "python3"}};
    const options = {method: "POST", body: JSON.stringify(session)};
    options.headers = {"X-XSRFToken": token, "Content-Type": "application/json"};
    const {kernel} = await (await fetch(`/api/sessions?${Date.now()}`, options)).json();
    const path = `/api/kernels/${kernel.id}/channels?session_id=${crypto.randomUUID()}`;
    const socket = new WebSocket(`wss://${location.host}${path}`);
    const header = {msg_id: "1", msg_type: "execute_request", session: "1", version: "5.3"};
    const content = {code: "open('made-by-kernel', 'w').close()", silent: false};
    const message = {channel: "shell", header, content, parent_header: {}, metadata: {}};
    await new Promise((resolve) => {
        socket.onopen = () => socket.send(JSON.stringify(message));
        socket.onmessage = ({data}) => JSON.parse(data).msg_type === "execute_reply" && resolve();
        socket.onclose = resolve;
    });
}"""


def read(page: Page, url: str, title: str) -> str:
    # If another tab has the default workspace, the lab picks a name at random.
    page.goto(f"{url}/lab/workspaces/reading/tree/notes.ipynb")
    text = page.locator(".jp-RenderedMarkdown", has_text=title).inner_text()
    page.wait_for_selector(".jp-Notebook-ExecutionIndicator[data-status=idle]")
    # So the next run gets a kernel with another id, as it would on another day.
    page.click(".lm-MenuBar-itemLabel:text-is('Kernel')")
    with page.expect_response(lambda response: response.request.method == "DELETE"):
        page.click(".lm-Menu-itemLabel:text-is('Shut Down Kernel')")
    return text


def token(page: Page, url: str) -> str:
    # Any small page will do, and the lab itself is slow to load.
    page.goto(f"{url}/no-such-page")
    return next(each["value"] for each in page.context.cookies() if each["name"] == "_xsrf")


def change(page: Page, url: str) -> Change:
    """Makes an untitled file, with a new name each time."""
    fields = {"type": "file", "ext": "." + WORD}
    return Change("/api/contents", fields, {"X-XSRFToken": token(page, url)}, JSON)


def run_in_kernel(page: Page, url: str) -> None:
    page.evaluate(RUN_IN_KERNEL, token(page, url))


def log_out(page: Page, url: str) -> None:
    page.goto(f"{url}/logout")
