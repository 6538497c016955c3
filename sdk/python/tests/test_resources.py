"""The rest of the API, a call at a time."""

import io
import os
import tarfile

import httpx
import pytest
from faults import until

from cubby import ServerError


def test_snapshots_and_forks(cubby, name, labelled, alive):
    with cubby.sandboxes.create(**labelled) as sandbox:
        sandbox.files.write("state", "saved")
        taken = sandbox.snapshot(reason="a test")
        assert cubby.snapshots.update(taken.id, name=name).name == name
        assert cubby.snapshots.list(sandbox_id=sandbox.id) == [cubby.snapshots.get(name)]
        cubby.snapshots.verify(name)
        assert ("snapshot", name) in [(one.kind, one.name) for one in cubby.persisted()]

        sandbox.files.write("state", "later")
        with sandbox.fork() as fork:
            assert fork.files.read("state") == b"later"
        with sandbox.fork_tree(2) as forks:
            winner, loser = forks
            assert winner.promote().deleted == [loser.id]
        with cubby.snapshots.fork_tree(name, 1, metadata=labelled["metadata"]) as forks:
            assert [one.files.read("state") for one in forks] == [b"saved"]
        assert alive() == [sandbox.id]

        assert sandbox.hibernate(reason="a test").status == "hibernated"
        assert sandbox.wake().status == "running"
        sandbox.reset(snapshot=name)
        assert sandbox.files.read("state") == b"saved"
        assert {"hibernated", "woken", "reset"} <= {event.type for event in sandbox.events()}
    cubby.snapshots.delete(name)


def test_settings_of_a_sandbox(cubby, name, shop):
    assert cubby.secrets.set(name, "hush-hush", hosts=[shop]) == cubby.secrets.get(name)
    assert not cubby.secrets.get(name).any_header
    assert cubby.secrets.set(name, "hush-hush", any_header=True).any_header
    assert [one.name for one in cubby.secrets.list()] == [name]
    cubby.secrets.delete(name)

    with cubby.sandboxes.create(template="base", network={"allow": []}) as sandbox:
        assert sandbox.info.network["allow"] == []
        sandbox.set_lifecycle(ttl_seconds=777)
        assert sandbox.lifecycle().ttl_seconds == 777
        assert sandbox.set_proxy("http://127.0.0.1:1").proxy == "http://127.0.0.1:1"
        assert sandbox.set_proxy(None).proxy in (None, "none")
        assert sandbox.set_network(allow=[shop])["allow"] == [shop]
        sandbox.exec(f"curl -sS {shop}/login", check=True)
        until(lambda: [one for one in sandbox.egress() if one.allowed and one.port])
        assert sandbox.suggest_network()["allow"] == [shop.removeprefix("https://")]


def test_ports_and_their_tokens(sandbox, name):
    sandbox.files.write(f"{name}/file", "served")
    server = sandbox.commands.start("python3 -m http.server 8123", cwd=name)
    until(lambda: 8123 in [one.port for one in sandbox.ports.list()])
    port = sandbox.ports.get(8123)
    assert port.proxy_url not in repr(port)

    def fetch():
        url = httpx.URL(port.proxy_url)
        return httpx.get(url.copy_with(path=url.path.rstrip("/") + "/file"), trust_env=False)

    assert fetch().text == "served"
    sandbox.revoke_tokens()
    assert fetch().status_code == 401
    sandbox.commands.kill(server.id)


def test_volumes(cubby, name, tmp_path):
    cubby.volumes.create(name, size_mb=16)
    with cubby.sandboxes.create(template="base", volumes=[{"name": name, "mount_path": "/v"}]) as s:
        s.files.write("/v/kept", "content")
        assert cubby.volumes.get(name).attached_to == [s.id]
    assert cubby.volumes.update(name, reason="a test").reason == "a test"
    cubby.volumes.clone(name, f"{name}-copy")
    cubby.volumes.reset(name)
    assert b"content" not in b"".join(cubby.volumes.export(name))
    cubby.volumes.download(f"{name}-copy", tmp_path / "tar")
    with tarfile.open(tmp_path / "tar") as archive:
        assert archive.extractfile("./kept").read() == b"content"
    for volume in cubby.volumes.list():
        cubby.volumes.delete(volume.name)
    assert cubby.volumes.list() == []


def test_templates(plain, name):
    packed, entry = io.BytesIO(), tarfile.TarInfo("opt/given")
    with tarfile.open(fileobj=packed, mode="w") as archive:
        entry.size = 6
        archive.addfile(entry, io.BytesIO(b"packed"))
    build = plain.templates.build(
        name, base="base", files_tar=packed.getvalue(), run=["cat /opt/given; exit 7"]
    )
    lines = []
    with pytest.raises(ServerError, match="7") as caught:
        plain.templates.wait_for_build(build.id, lines.append)
    assert caught.value.code == "build_failed" and "  packed" in lines
    assert plain.templates.build_log(build.id) == lines
    assert plain.templates.get_build(build.id) in plain.templates.builds()

    plain.templates.wait_for_build(plain.templates.build(name, base="base").id)
    assert plain.templates.wait_for_build(plain.templates.prepare(name).id).status == "done"
    assert plain.templates.get(name) in plain.templates.list()
    plain.templates.delete(name)
    assert name not in [one.name for one in plain.templates.list()]


def test_the_server_and_its_accounts(connect, new_key):
    key, client = new_key(), connect(api_key=os.environ["CUBBY_API_KEY"])
    assert key.key not in repr(key)
    assert connect(api_key=key.key).me() in client.keys.list()
    changed = client.tenants.set_network(key.tenant, deny=["denied.example"])
    assert changed.network["deny"] == ["denied.example"] and changed in client.tenants.list()
    client.health()
    assert client.ready() and client.host().driver and "cubby_" in client.metrics()
