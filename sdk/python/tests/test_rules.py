"""The parts of write rules and roles that need no sandbox."""

import pytest

from cubby import InvalidRequestError

FIELDS = {"itemId": "7", "gift_note": "hi"}


def test_a_profile_keeps_its_rules_exactly(plain):
    rule = {"url": "/cart", "fields": {**FIELDS, "coupon": None}, "graphql": "addToCart"}
    plain.profiles.set("rules", reason="a test", writes={"default": "ask", "allow": [rule]})
    assert plain.profiles.get("rules").writes["allow"] == [{**rule, "graphql": ["addToCart"]}]
    cleared = plain.profiles.update("rules", writes={"allow": []})
    assert cleared.writes == {"default": "ask", "allow": []}
    plain.profiles.delete("rules")


@pytest.mark.parametrize(
    ("writes", "words"),
    [
        ({}, "writes is empty"),
        ({"allow": None}, r"writes\.allow is None"),
        ({"allow": [{"url": "/cart", "max": None}]}, r"writes\.allow\[0\]\.max is None"),
        ({"allow": [{"url": "/cart", "max": 0}]}, r"allow\[0\]\.max"),
        ({"allow": [{"url": "/cart", "field": FIELDS}]}, r"allow\[0\]\.field"),
        ({"allow": [{"url": "/graphql", "graphql": []}]}, "graphql is empty"),
    ],
)
def test_a_mistake_in_the_rules_is_refused(plain, writes, words):
    with pytest.raises(InvalidRequestError, match=words):
        plain.sandboxes.create(template="base", writes=writes)


def test_an_empty_list_of_profiles_is_not_all_of_them(admin):
    with pytest.raises(InvalidRequestError, match="profiles is empty"):
        admin.keys.create(role="approver", profiles=[])
