"""The modules of the Python worker. They use only the standard library, and import slow modules lazily."""
