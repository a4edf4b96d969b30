"""The crash storm and its checker. Not part of the installed package: see docs/topics/promises.md."""
