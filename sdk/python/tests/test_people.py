"""What a person sees or is asked for: live links, recordings, logins by hand and the webhook."""

import json
import os
import zipfile

import pytest

from cubby import ConflictError, LoginRequiredError, NotFoundError


def test_a_recording_outlives_its_sandbox(cubby, shop, tmp_path):
    with cubby.sandboxes.create(network={"allow": [shop]}, record=True) as sandbox:
        recording = sandbox.record()
        assert recording.id == sandbox.info.recording_id
        sandbox.browser.navigate(f"{shop}/login?secret=1")
        assert sandbox.thumbnail().startswith(b"\xff\xd8")
        link = sandbox.live_link(view_only=True, expires_seconds=60)
        assert sandbox.id in link.live_url and "#" not in repr(link)
        assert sandbox.live_url.split("#")[0] == link.live_url.split("#")[0]
        assert cubby.hosts()[0].awake >= 1
        assert cubby.recordings.stop(recording.id).ended_at

    moments = cubby.recordings.timeline(recording.id)
    assert f"{shop}/login" in [moment.url for moment in moments]
    frame = next(moment.frame for moment in moments if moment.type == "frame")
    cubby.recordings.download(recording.id, tmp_path / "all.zip")
    with zipfile.ZipFile(tmp_path / "all.zip") as archive:
        assert archive.read(f"frames/{frame}.jpg") == cubby.recordings.frame(recording.id, frame)
        assert json.loads(archive.read("recording.json"))["recording"]["sandbox_id"] == sandbox.id
    assert [each.id for each in cubby.recordings.list(sandbox_id=sandbox.id)] == [recording.id]
    cubby.recordings.delete(recording.id)
    with pytest.raises(NotFoundError):
        cubby.recordings.get(recording.id)


def test_a_login_by_hand_that_is_cancelled(cubby, shop):
    cubby.profiles.set("by-hand", reason="a test", start_url=shop)
    assert cubby.profiles.set_network("by-hand", allow=[shop]).network["allow"] == [shop]
    updated = cubby.profiles.update("by-hand", reason="another")
    assert (updated.reason, updated.network["allow"]) == ("another", [shop])
    login = cubby.interactive_logins.begin("by-hand", timeout_seconds=60)
    assert cubby.interactive_logins.get(login.id).status == "waiting"
    cubby.interactive_logins.cancel(login.id)
    with pytest.raises(LoginRequiredError, match="cancelled"):
        cubby.interactive_logins.wait(login.id)
    cubby.profiles.delete("by-hand")


def test_the_webhook_and_a_link_to_the_console(cubby, shop):
    made = cubby.webhook.set(f"{shop}/no-such-page")
    assert made.secret.startswith("whsec_") and "whsec_" not in repr(made)
    assert cubby.webhook.get().secret is None
    assert "404" in cubby.webhook.test().failure
    cubby.webhook.delete()
    with pytest.raises(NotFoundError):
        cubby.webhook.get()
    assert cubby.console_link().sign_in_url.startswith(f"{cubby.url}/console/")


def test_a_server_that_is_by_itself_has_no_hosts_to_manage(connect, admin):
    cubby = connect(api_key=os.environ["CUBBY_API_KEY"])
    for call in (cubby.drain_host, cubby.undrain_host, cubby.forget_host):
        with pytest.raises(ConflictError, match="by itself"):
            call(admin.hosts()[0].name)
