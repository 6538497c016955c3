"""The API's calls. The async and sync packages differ only in their syntax."""
