# Code generated from _async/__init__.py by tools/make_sync.py. DO NOT EDIT.
"""The API's calls. The async and sync packages differ only in their syntax."""
