"""The paper's Tables 3 and 4: its network and its rivals, trained alike on the same frozen maps."""
