"""What the tests share: a project on disk, agents, operators and stub servers."""
