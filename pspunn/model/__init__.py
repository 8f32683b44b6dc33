"""One fitted model: its encoding, its network and its link."""
