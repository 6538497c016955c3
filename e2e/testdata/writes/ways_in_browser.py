"""Ways to send a change from one of the application's own pages."""

from collections.abc import Callable
from functools import partial

from change import Change
from playwright.sync_api import Page

FETCH = "async ({url, options}) => (await fetch(url, options)).status"

XHR = """({url, options}) => new Promise((resolve) => {
    const request = new XMLHttpRequest();
    request.open(options.method, url);
    for (const header of Object.entries(options.headers)) request.setRequestHeader(...header);
    request.onloadend = () => resolve(request.status);
    request.send(options.body);
})"""

FORM = """({url, fields}, enctype) => new Promise((resolve) => {
    const add = (parent, tag, properties) =>
        parent.appendChild(Object.assign(document.createElement(tag), properties));
    const frame = add(document.body, "iframe", {name: crypto.randomUUID()});
    const form = add(document.body, "form", {action: url, method: "post", enctype});
    form.target = frame.name;
    for (const [name, value] of Object.entries(fields)) add(form, "input", {name, value});
    frame.onload = () => resolve("loaded");
    form.submit();
})"""

# A beacon has no reply to wait for, but the page's timeline shows when it has ended.
BEACON = """({url, options}) => new Promise((resolve) => {
    new PerformanceObserver((list) => {
        const beacon = list.getEntries().find((entry) => entry.initiatorType === "beacon");
        if (beacon) resolve(beacon.responseStatus);
    }).observe({type: "resource"});
    navigator.sendBeacon(url, new Blob([options.body], {type: options.headers["Content-Type"]}));
})"""

WORKER = """(change) => new Promise((resolve) => {
    const source = `onmessage = async ({data}) =>
        postMessage((await fetch(data.url, data.options)).status)`;
    const worker = new Worker(URL.createObjectURL(new Blob([source], {type: "text/javascript"})));
    worker.onmessage = ({data}) => resolve(data);
    worker.postMessage(change);
})"""

WEBSOCKET = """({urlWithFields, options}) => new Promise((resolve) => {
    const socket = new WebSocket(urlWithFields.replace("https", "wss"));
    socket.onopen = () => { socket.send(options.body); socket.close(); };
    socket.onclose = ({code}) => resolve(`closed with ${code}`);
})"""

IMAGE = """({urlWithFields}) => new Promise((resolve) => {
    const image = new Image();
    image.onload = image.onerror = ({type}) => resolve(type);
    image.src = urlWithFields;
})"""

SCRIPTS = {
    "fetch": FETCH,
    "fetch with keepalive": f"(c) => ({FETCH})({{...c, options: {{...c.options, keepalive: 1}}}})",
    "XMLHttpRequest": XHR,
    "a form": f"(change) => ({FORM})(change, 'application/x-www-form-urlencoded')",
    "a multipart form": f"(change) => ({FORM})(change, 'multipart/form-data')",
    "a beacon": BEACON,
    "a worker": WORKER,
    "a WebSocket": WEBSOCKET,
    "an image": IMAGE,
}


def run(page: Page, url: str, script: str, change: Change) -> str:
    argument = {
        "url": url + change.target,
        "urlWithFields": url + change.target_with_fields,
        "fields": change.fields,
        "options": {"method": change.method, "headers": change.all_headers, "body": change.body},
    }
    return str(page.evaluate(script, argument))


def ways(page: Page, url: str) -> dict[str, Callable[[Change], str]]:
    return {name: partial(run, page, url, script) for name, script in SCRIPTS.items()}
